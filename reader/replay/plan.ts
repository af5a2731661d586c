import { UsageError } from "../../common/errors.ts";
import { isList, isObject, type JsonObject, mapValues } from "../../common/json.ts";
import type { Call, TabEvent } from "../../protocol/lines.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import { neverRan } from "../analysis/conduct.ts";
import type { ReadOptions } from "../log/entries.ts";
import { candidatesOf, isStandIn } from "../log/model.ts";
import { readSteps } from "../analysis/read.ts";
import { redactedParts } from "./same.ts";

/** An argument that was withheld, redacted or cut in the log, so the user has to supply it. */
export interface Need {
  entry: number;
  /** Names it among all of the replay's: the entry, and its place in the call if that has several, as in `56_2`. */
  id: string;
  tool: string;
  /** Such as `fields[1].value`. */
  path: string;
  why: "withheld" | "cut" | "redacted";
  /** The value as the log has it. */
  recorded: unknown;
}

export interface PlannedCall {
  entry: number;
  call: Call;
  tabEvents: (TabEvent & { seq: number })[];
  /** Some of what it caused may have been another call's doing. */
  overlapped: boolean;
  needs: Need[];
}

function whyNotWhole(value: unknown): Need["why"] | undefined {
  if (typeof value === "string") return value.includes(REDACTED) ? "redacted" : undefined;
  if (!isStandIn(value)) return undefined;
  return "cut" in value ? "cut" : "withheld";
}

function mapHoles(args: JsonObject, fill: (value: unknown, path: string, why: Need["why"]) => unknown): JsonObject {
  const visit = (value: unknown, path: string): unknown => {
    const why = whyNotWhole(value);
    if (why) return fill(value, path, why);
    if (isList(value)) return value.map((item, index) => visit(item, `${path}[${index}]`));
    return isObject(value) ? mapValues(value, (child, key) => visit(child, `${path}.${key}`)) : value;
  };
  // `element` is only a description for people, and does not affect the call.
  return mapValues(args, (value, key) => (key === "element" && typeof value === "string" ? value : visit(value, key)));
}

function needsOf(entry: number, { tool, args }: Call): Need[] {
  const holes: Omit<Need, "id">[] = [];
  mapHoles(isObject(args) ? args : {}, (recorded, path, why) => holes.push({ entry, tool, path, why, recorded }));
  return holes.map((hole, index) => ({ ...hole, id: holes.length > 1 ? `${entry}_${index + 1}` : `${entry}` }));
}

/** The calls of a log that ran, in order. */
export async function planReplay(path: string, options: ReadOptions = {}): Promise<PlannedCall[]> {
  const plan: PlannedCall[] = [];
  let hasBeenReset = false;
  for await (const step of readSteps(path, options)) {
    if (step.line.reset) hasBeenReset = plan.length > 0;
    if (step.kind === "call" && hasBeenReset)
      throw new UsageError(`${path} has calls in several episodes; choose one with --episode`);
    if (step.kind !== "call" || neverRan(step.line.action)) continue;
    const { seq: entry, action: call } = step.line;
    plan.push({
      entry,
      call,
      tabEvents: step.tabEvents.map(({ seq, tab }) => ({ ...tab, seq })),
      overlapped: step.commands.some((command) => candidatesOf(command).length > 1),
      needs: needsOf(entry, call),
    });
  }
  return plan;
}

/** A call's arguments made whole from `texts`, which is by the ids of its needs. */
export function wholeArgs({ call, needs }: PlannedCall, texts: ReadonlyMap<string, string>): JsonObject {
  let index = 0;
  return mapHoles(isObject(call.args) ? call.args : {}, () => texts.get(needs[index++]?.id ?? ""));
}

/** The texts that the recorded log kept out. The new log must keep them out too. */
export function secretsIn(needs: readonly Need[], texts: ReadonlyMap<string, string>): string[] {
  return needs.flatMap(({ id, why, recorded }) => {
    const text = texts.get(id) ?? "";
    if (why === "redacted") return redactedParts(String(recorded), text) ?? [text];
    return why === "withheld" ? [text] : [];
  });
}

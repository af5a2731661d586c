import type { MissingPicture } from "../../../protocol/frames.ts";
import type { Line } from "../../../protocol/lines.ts";
import { wentWrong } from "../../analysis/filter.ts";
import { isTabEvent, showText } from "../../log/model.ts";
import { linesOf, type Step } from "../../analysis/steps.ts";
import { count, describeCall, describeLine, describeTabEvent, shortTab } from "../../log/words.ts";

export type Tone = "ok" | "bad" | "warn" | "running" | "quiet";

export function toneOf({ kind, line }: Step): Tone {
  if (kind === "commands") return "quiet";
  if (line.action?.unfinished) return "running";
  if (line.action?.reason === "refused" || line.action?.reason === "cancelled") return "warn";
  return wentWrong(line) ? "bad" : kind === "call" ? "ok" : "quiet";
}

export function titleOf(step: Step): string {
  const { line } = step;
  if (step.kind === "call") return describeCall(step.line.action);
  if (step.kind === "commands") return `${count(step.commands.length, "command")} outside any call`;
  return isTabEvent(line) ? `Tab ${shortTab(line.tab.id)} ${describeTabEvent(line.tab)}` : (describeLine(line) ?? "");
}

export function clock(ms: number): string {
  if (!Number.isFinite(ms)) return "";
  const tenths = Math.max(0, Math.round(ms / 100));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const timeOf = ({ at }: Line): number => Date.parse(showText(at));

const textsByStep = new WeakMap<Step, string>();

/** Every word of a query must be somewhere in the step, its commands included. */
export function fitsSearch(step: Step, words: string[]): boolean {
  const text = textsByStep.get(step) ?? `${titleOf(step)} ${JSON.stringify(linesOf(step))}`.toLowerCase();
  textsByStep.set(step, text);
  return words.every((word) => text.includes(word) || text.includes(JSON.stringify(word).slice(1, -1)));
}

const WHY_MISSING: Record<MissingPicture, [label: string, why: string]> = {
  secret_field: ["Withheld", "a secret field was unmasked and had a value"],
  secret_text: ["Withheld", "a known secret was in the page's text"],
  dialog: ["No picture", "a dialog was open"],
  no_tab: ["No picture", "the call had no tab of its own, or its tab had closed"],
  overtaken: ["No picture", "the next call had left the page before it was taken"],
  unreadable: ["No picture", "the page could not be checked for secrets in time"],
  disk_cap: ["No picture", "the cap on disk use had been reached"],
  write_failed: ["No picture", "it could not be written to disk"],
};

/** A reason that this version does not know is shown as it is. */
export function whyMissing(missing: MissingPicture | undefined): [label: string, why: string] {
  return missing && Object.hasOwn(WHY_MISSING, missing)
    ? WHY_MISSING[missing]
    : ["No picture", missing ?? "its file is gone"];
}

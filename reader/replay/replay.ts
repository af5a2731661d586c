import { setTimeout as sleep } from "node:timers/promises";
import { type JsonObject, mapStrings } from "../../common/json.ts";
import type { Call, Line, TabEvent } from "../../protocol/lines.ts";
import { type ElementNote, elementsOf, mapTargets, Snapshot } from "../../protocol/snapshot.ts";
import { factsOf, snapshotToolFor } from "../../protocol/tools.ts";
import { isCall } from "../log/model.ts";
import { compare, type Difference, isCutOff, type Side, sideOf } from "./compare.ts";
import { type PlannedCall, wholeArgs } from "./plan.ts";
import { rebaser, sameText } from "./same.ts";

/** What a replay needs of a page driver and its relay. */
export interface CallRunner {
  /** Gives the result's text. `id` must become the `call` of the new entry. */
  call(request: { role: string; tool: string; args: JsonObject; id: string }): Promise<string>;
  /** The new log's lines since the last time. */
  newLines(): Promise<Line[]>;
}

export interface ReplayOptions {
  /** By the ids of the plan's needs. */
  texts?: ReadonlyMap<string, string>;
  /** New origins by old. */
  rebase?: ReadonlyMap<string, string>;
  /** How long a page may lag behind the record: in showing an element, or in navigating. */
  patienceMs?: number;
  onCall?: (planned: PlannedCall, status: "same" | "skipped" | "diverged") => void;
  signal?: AbortSignal;
}

export interface Divergence {
  entry: number;
  tool: string;
  difference: Difference;
  recorded: Side;
  replayed: Side;
  /** Its entry in the new log, if it was run. */
  newEntry?: number | undefined;
}

const POLL_MS = 100;

/** A reading call has no arguments on record. One that needs none is run as it is, and a wait takes as long. */
function readingArgs({ tool, ms = 0, ok }: Call): JsonObject | undefined {
  const { reads } = factsOf(tool);
  if (!ok || !reads) return undefined;
  return reads === "wait" ? { time: Math.max(ms, 1) / 1000 } : {};
}

class Replay {
  readonly #runner: CallRunner;
  readonly #options: ReplayOptions;
  readonly #rebase: (text: string) => string;
  readonly #patienceMs: number;
  /** What each role was last shown of its page, as its agent was. */
  readonly #snapshotsByRole = new Map<string, Snapshot>();
  readonly #linesByCallId = new Map<string, { seq: number; action: Call }>();
  readonly #eventsByEntry = new Map<number, TabEvent[]>();
  #lookUps = 0;

  constructor(runner: CallRunner, options: ReplayOptions) {
    this.#runner = runner;
    this.#options = options;
    this.#rebase = rebaser(options.rebase ?? new Map());
    this.#patienceMs = options.patienceMs ?? 5000;
  }

  async run(plan: readonly PlannedCall[]): Promise<Divergence | undefined> {
    const { texts = new Map<string, string>(), onCall, signal } = this.#options;
    /** Calls that may yet cause something. */
    let recent: PlannedCall[] = [];
    for (const [index, planned] of plan.entries()) {
      signal?.throwIfAborted();
      const next = plan[index + 1]?.entry ?? Number.POSITIVE_INFINITY;
      const args = planned.call.acts === false ? readingArgs(planned.call) : wholeArgs(planned, texts);
      const own = args && (await this.#step(planned, mapStrings(args, this.#rebase), next));
      // Earlier calls are checked first, because a late effect of theirs may be why this call differs.
      const divergence = (await this.#checkAll(recent, own ? planned.entry : next)) ?? own;
      onCall?.(planned, divergence ? "diverged" : args ? "same" : "skipped");
      if (divergence) return divergence;
      if (args) recent = [...recent.filter(({ tabEvents }) => tabEvents.some(({ seq }) => seq > next)), planned];
    }
    await sleep(3 * POLL_MS);
    return this.#checkAll(recent, Number.POSITIVE_INFINITY);
  }

  async #checkAll(calls: PlannedCall[], horizon: number): Promise<Divergence | undefined> {
    for (const planned of calls) {
      const divergence = await this.#check(planned, horizon);
      if (divergence) return divergence;
    }
    return undefined;
  }

  async #step(planned: PlannedCall, args: JsonObject, next: number): Promise<Divergence | undefined> {
    const { entry, call } = planned;
    const targets = new Map<string, string>();
    for (const note of elementsOf(call.meta)) {
      const found = await this.#find(call, note);
      if (found.length === 1) targets.set(this.#rebase(note.target), found[0] ?? "");
      else if (call.ok) return this.#lost(planned, note, found.length);
    }
    const text = await this.#send(
      call,
      call.tool,
      mapTargets(args, (target) => targets.get(target) ?? target),
      `replay-${entry}`,
    );
    // The page has changed under the last snapshot, and this result brought no new one.
    if (planned.tabEvents.length > 0 && !Snapshot.isIn(text)) this.#snapshotsByRole.delete(call.who);
    return this.#check(planned, next);
  }

  async #send({ who: role }: Call, tool: string, args: JsonObject, id: string): Promise<string> {
    const text = await this.#runner.call({ role, tool, args, id });
    if (Snapshot.isIn(text)) this.#snapshotsByRole.set(role, new Snapshot(text));
    return text;
  }

  /** The targets that fit a note: one when its element is found. */
  async #find(call: Call, note: ElementNote): Promise<string[]> {
    if (note.locator !== undefined) return [note.locator];
    const tool = snapshotToolFor(call.tool);
    const deadline = performance.now() + (call.ok ? this.#patienceMs : 0);
    for (let looks = 0; ; looks++) {
      const found = this.#snapshotsByRole.get(call.who)?.find(note, sameText) ?? [];
      if (found.length === 1 || (looks > 0 && performance.now() > deadline)) return found;
      await sleep(looks * POLL_MS);
      await this.#send(call, tool, {}, `replay-look-up-${++this.#lookUps}`);
    }
  }

  #lost({ entry, call, tabEvents }: PlannedCall, { role, name, near }: ElementNote, found: number): Divergence {
    const element = `${role} ${JSON.stringify(name)}${near ? ` near ${JSON.stringify(near)}` : ""}`;
    const error =
      found === 0 ? `the page has no ${element}` : `the page has ${found} of ${element}, and nothing tells them apart`;
    const url = this.#linesByCallId.get(`replay-look-up-${this.#lookUps}`)?.action.url;
    const replayed = { outcome: "not run", error, url: typeof url === "string" ? url : undefined, tabEvents: [] };
    return { entry, tool: call.tool, difference: "element", recorded: sideOf(call, tabEvents, this.#rebase), replayed };
  }

  /** Compares one call with its replay, waiting for the tab events that were recorded before the seq `horizon`. */
  async #check(planned: PlannedCall, horizon: number): Promise<Divergence | undefined> {
    const { entry, call, tabEvents } = planned;
    const due = tabEvents.filter(({ seq }) => seq < horizon).length;
    for (const deadline = performance.now() + this.#patienceMs; ; await sleep(POLL_MS)) {
      await this.#readLog();
      const line = this.#linesByCallId.get(`replay-${entry}`);
      const events = (line && this.#eventsByEntry.get(line.seq)) ?? [];
      const difference = line
        ? compare(planned, line.action, events, due, this.#rebase)
        : isCutOff(call)
          ? undefined
          : "outcome";
      if (!difference) return undefined;
      const mayYetAgree = !line || (difference === "tab events" && events.length < due);
      if (mayYetAgree && performance.now() < deadline) continue;
      const recorded = sideOf(call, tabEvents, this.#rebase);
      const replayed = line
        ? sideOf(line.action, events)
        : { outcome: "not in the new log", url: undefined, tabEvents: [] };
      return { entry, tool: call.tool, difference, recorded, replayed, newEntry: line?.seq };
    }
  }

  async #readLog(): Promise<void> {
    for (const line of await this.#runner.newLines()) {
      const { tab } = line;
      if (isCall(line) && !line.action.unfinished) this.#linesByCallId.set(line.action.call, line);
      if (typeof tab?.for === "number")
        this.#eventsByEntry.set(tab.for, [...(this.#eventsByEntry.get(tab.for) ?? []), tab]);
    }
  }
}

/** Runs a plan's calls one at a time, and gives the first that goes differently. */
export function replay(
  plan: readonly PlannedCall[],
  runner: CallRunner,
  options: ReplayOptions = {},
): Promise<Divergence | undefined> {
  return new Replay(runner, options).run(plan);
}

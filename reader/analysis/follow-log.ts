import { SeqSet } from "../../common/seq-set.ts";
import type { Line } from "../../protocol/log-line-schemas.ts";
import { matches } from "./entry-filter.ts";
import { candidatesOf, isCall, isCommand } from "../log/line-types-and-guards.ts";
import type { SelectOptions } from "./read-steps.ts";
import { openSource } from "../log/open-log-source.ts";
import { StepJoiner, linesOf, type Step } from "./steps.ts";
import { type TailOptions, tail } from "../log/tail.ts";

export type FollowOptions = SelectOptions & TailOptions;

/** The most lines to hold while waiting for an earlier one. Beyond that, lines are yielded out of order. */
const MAX_HELD = 200_000;

const bySeq = (a: Line, b: Line): number => a.seq - b.seq;

function joined(lines: Line[]): Step[] {
  const joiner = new StepJoiner(() => 0);
  for (const line of lines.sort(bySeq)) joiner.push(line);
  return joiner.take(true);
}

/** Steps as they end, so that one slow call holds up no other role's. It ends when the run does. */
export async function* followSteps(path: string, options: FollowOptions = {}): AsyncGenerator<Step> {
  const isWanted = (step: Step): boolean => matches(step, options.filter);
  const ended = new SeqSet();
  let held: Line[] = [];
  for await (const { lines } of tail(await openSource(path, { ...options, once: true }), options)) {
    if (lines.length === 0) continue;
    const endingNow = new Set(lines.filter(isCall).map(({ seq }) => seq));
    for (const seq of endingNow) ended.add(seq);
    const all = [...held, ...lines];
    const waits = (line: Line): boolean =>
      all.length <= MAX_HELD && candidatesOf(line).some((call) => !ended.has(call));
    held = all.filter(waits);
    // A shared line is shown with each of its calls.
    const ready = all.filter((line) => !waits(line) || candidatesOf(line).some((call) => endingNow.has(call)));
    yield* joined(ready).filter(isWanted);
  }
  yield* joined(held).filter(isWanted);
}

/** Entries as they are written, in seq order. One that takes over a minute, and any under a filter, comes when it ends. */
export async function* followLines(path: string, options: FollowOptions = {}): AsyncGenerator<Line> {
  if (options.filter) {
    const given = new SeqSet();
    for await (const step of followSteps(path, options)) {
      for (const line of linesOf(step).filter(
        (each) => !given.has(each.seq) && !(isCommand(each) && "op" in each.action),
      )) {
        given.add(line.seq);
        yield line;
      }
    }
    return;
  }
  let next = 1;
  let held: Line[] = [];
  for await (const { lines, now } of tail(await openSource(path, { ...options, once: true }), options)) {
    held = [...held, ...lines].sort(bySeq);
    let ready = 0;
    for (const { seq } of held) {
      while (next < seq && now?.isLive && now.isSettled(next)) next++;
      if (next < seq && (now?.isLive ?? true) && held.length - ready <= MAX_HELD) break;
      next = Math.max(next, seq + 1);
      ready++;
    }
    yield* held.splice(0, ready);
  }
  yield* held;
}

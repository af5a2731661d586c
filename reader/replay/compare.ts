import type { Call, TabEvent } from "../../protocol/lines.ts";
import { isInfrastructure } from "../analysis/conduct.ts";
import { showText } from "../log/model.ts";
import { describeOutcome, describeTabEvent } from "../log/words.ts";
import type { PlannedCall } from "./plan.ts";
import { sameText } from "./same.ts";

/** What one call did, in one of the two runs. */
export interface Side {
  outcome: string;
  error?: string | undefined;
  url: string | undefined;
  tabEvents: string[];
}

export function sideOf(call: Call, events: TabEvent[], rebase: (text: string) => string = (text) => text): Side {
  // A tab's id is new in each run.
  const inWords = ({ opener: _opener, ...event }: TabEvent): string => rebase(describeTabEvent(event));
  return {
    outcome: describeOutcome(call),
    error: call.error && showText(call.error),
    url: call.url === undefined ? undefined : rebase(showText(call.url)),
    tabEvents: events.map(inWords),
  };
}

export type Difference = "outcome" | "tab events" | "url" | "element";

/** The first `due` of the recorded tab events must have happened. The rest waited for a later call, such as a dialog's answer. */
export function compare(
  { call, overlapped }: PlannedCall,
  recorded: Side,
  replayed: Side,
  due: number,
): Difference | undefined {
  // How far a call had got when it was cut off is not on record.
  if (isInfrastructure(call.reason) || call.reason === "cancelled" || call.unfinished) return undefined;
  if (recorded.outcome !== replayed.outcome) return "outcome";
  if (overlapped) return undefined;
  const [before, after] = [recorded.tabEvents, replayed.tabEvents];
  if (after.length < due || after.some((event, index) => !sameText(before[index] ?? "", event))) return "tab events";
  // A navigation may land just before its call ends or just after, and the events have said where it went.
  if (before.some((event) => /^(navigated|moved|could not)/.test(event))) return undefined;
  return recorded.url && replayed.url && !sameText(recorded.url, replayed.url) ? "url" : undefined;
}

import type { Call, TabEvent } from "../../protocol/lines.ts";
import { isInfrastructure } from "../analysis/conduct.ts";
import { showText } from "../log/model.ts";
import { describeOutcome, describeTabEvent } from "../log/words.ts";
import type { PlannedCall } from "./plan.ts";
import { sameText } from "./same.ts";

/** What one call did in one of the two runs, in words. It is for display, and is never compared. */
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

/** The log does not say how far such a call got, so there is nothing to compare it with. */
export const isCutOff = ({ reason, unfinished }: Call): boolean =>
  isInfrastructure(reason) || reason === "cancelled" || unfinished === true;

/** The fields of a tab event that must be the same in both runs. */
function essenceOf({ event, url, failed, within_document, frame, dialog, download, tool }: TabEvent): unknown[] {
  switch (event) {
    case "navigated":
      return [event, url, Boolean(failed), !failed && Boolean(within_document)];
    case "opened":
    case "blocked":
      return [event, url, Boolean(frame)];
    default:
      return [event, dialog?.type, dialog?.message, download?.filename, tool?.name];
  }
}

/**
 * Compares a recorded call with its replay. The first `due` recorded tab events must have happened. The rest came
 * after a later call, such as the answer to a dialog.
 */
export function compare(
  { call, tabEvents, overlapped }: PlannedCall,
  replayed: Call,
  events: TabEvent[],
  due: number,
  rebase: (text: string) => string,
): Difference | undefined {
  if (isCutOff(call)) return undefined;
  if (Boolean(call.ok) !== Boolean(replayed.ok) || (!call.ok && call.reason !== replayed.reason)) return "outcome";
  if (overlapped) return undefined;
  const same = (before: unknown, after: unknown): boolean => sameText(rebase(showText(before)), showText(after));
  const asRecorded = (event: TabEvent, index: number): boolean => {
    const [before, after] = [tabEvents[index], essenceOf(event)];
    return before !== undefined && essenceOf(before).every((field, at) => same(field, after[at]));
  };
  if (events.length < due || !events.every(asRecorded)) return "tab events";
  // A navigation may land just before or just after its call ends. Its event has already given the URL.
  if (tabEvents.some(({ event }) => event === "navigated")) return undefined;
  return call.url && replayed.url && !same(call.url, replayed.url) ? "url" : undefined;
}

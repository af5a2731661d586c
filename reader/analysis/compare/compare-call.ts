import type { Call, TabEvent } from "../../../protocol/log-line-schemas.ts";
import { showText } from "../../log/line-types-and-guards.ts";
import { describeLink, describeOutcome, describeTabEvent } from "../../log/describe-lines.ts";
import { isInfrastructure, neverRan } from "../shortcut-detector.ts";
import type { Counterparts } from "./counterparts.ts";
import type { PlannedCall, PlannedEvent } from "./replay-plan.ts";
import type { IsMade } from "./provenance.ts";
import { describeRequest, writesIn } from "./requests.ts";
import { sameWrites } from "./writes.ts";

/** A call with what followed from it. */
export type Deed = Pick<PlannedCall, "call" | "tabEvents" | "nearby" | "requests" | "typed"> & { overlapped?: boolean };

/** What one call did in one of the two runs, in words. It is for display, and is never compared. */
export interface Side {
  outcome: string;
  error?: string | undefined;
  url: string | undefined;
  tabEvents: string[];
  /** Absent if its run has no requests on record. */
  writes?: string[] | undefined;
}

/** How far the recording is compared: to the beginning of this call. */
export type Horizon = Pick<PlannedCall, "entry" | "at">;

export const THE_END: Horizon = { entry: Number.POSITIVE_INFINITY };

export type Difference = "outcome" | "tab events" | "url" | "writes" | "element" | "arguments" | "human";

// A tab's id is new in each run.
const inWords = ({ opener: _opener, ...event }: TabEvent): string => describeTabEvent(event);

const doerOf = (event: TabEvent): string =>
  event.by === "page" ? " (by the page)" : event.or_page ? ` (${describeLink(event)})` : "";

const allEventsOf = ({ tabEvents, nearby = [] }: Deed): PlannedEvent[] =>
  [...tabEvents, ...nearby].sort((a, b) => a.seq - b.seq);

export function sideOf(deed: Deed, rebase: (text: string) => string = (text) => text): Side {
  const { call } = deed;
  return {
    outcome: describeOutcome(call),
    error: call.error && showText(call.error),
    url: call.url === undefined ? undefined : rebase(showText(call.url)),
    tabEvents: allEventsOf(deed).map((event) => rebase(inWords(event)) + doerOf(event)),
    writes:
      deed.requests &&
      writesIn(deed.requests)
        .filter(({ credit }) => credit !== "later")
        .map((write) => rebase(describeRequest(write)) + (write.credit === "certain" ? "" : " (maybe by the page)")),
  };
}

/** The log does not say how far such a call got, so there is nothing to compare it with. */
export const isCutOff = ({ reason, unfinished }: Call): boolean =>
  isInfrastructure(reason) || reason === "cancelled" || unfinished === true;

/** The fields of a tab event that must be the same in both runs. */
function essenceOf({ event, url, failed, within_document, frame, dialog, download, tool }: TabEvent): unknown[] {
  switch (event) {
    case "navigated":
      return [event, Boolean(failed), !failed && Boolean(within_document), url];
    case "opened":
    case "blocked":
      return [event, Boolean(frame), url];
    default:
      return [event, dialog?.type, dialog?.message, download?.filename, tool?.name];
  }
}

/** Routers write the same address again and again, and not equally often. */
function withoutRepeats(events: PlannedEvent[]): PlannedEvent[] {
  const isRepeat = (event: PlannedEvent, last: PlannedEvent | undefined): boolean =>
    event.within_document === true && last?.event === "navigated" && last.id === event.id && last.url === event.url;
  return events.filter((event, index) => !isRepeat(event, events[index - 1]));
}

/** What a call caused, and what the page did besides, less what changes nothing. */
export const tellingEventsOf = (deed: Deed): PlannedEvent[] => withoutRepeats(allEventsOf(deed));

const landingOf = (deed: Deed, horizon: number): unknown =>
  allEventsOf(deed).findLast(({ event, seq }) => event === "navigated" && seq < horizon)?.url;

/**
 * Compares a recorded call with its counterpart. What was recorded from `horizon` on came after a later call, such as the
 * answer to a dialog, and need not have happened yet.
 */
export function compare(
  recorded: Deed,
  replayed: Deed,
  counterparts: Counterparts,
  horizon = THE_END,
): Difference | undefined {
  const [before, after] = [recorded.call, replayed.call];
  const isMade = counterparts.provenance.witness(recorded, replayed);
  if (neverRan(before) !== neverRan(after)) return "outcome";
  if (isCutOff(before)) return undefined;
  if (Boolean(before.ok) !== Boolean(after.ok) || (!before.ok && before.reason !== after.reason)) return "outcome";
  if (recorded.overlapped || replayed.overlapped) return undefined;
  const inTabs = compareTabs(recorded, replayed, counterparts, horizon.entry, isMade);
  if (inTabs || !recorded.requests || !replayed.requests) return inTabs;
  return sameWrites(recorded.requests, replayed.requests, counterparts, horizon.at ?? Infinity) ? undefined : "writes";
}

/**
 * An event that either run credits to the call must be in the other too, credited or not. What pages do by themselves is
 * let pass, unless it leaves the tab on another path.
 */
function compareTabs(
  recorded: Deed,
  replayed: Deed,
  counterparts: Counterparts,
  horizon: number,
  isMade: IsMade,
): Difference | undefined {
  const [before, after] = [recorded.call, replayed.call];
  const same = (a: unknown, b: unknown): boolean =>
    a === b && typeof a !== "string" ? true : counterparts.same(showText(a), showText(b), { isMade });
  const sameEvent = (a: TabEvent, b: TabEvent): boolean => {
    const theirs = essenceOf(b);
    return counterparts.tentatively(() => essenceOf(a).every((field, at) => same(field, theirs[at])), Boolean);
  };
  let rest = tellingEventsOf(replayed);
  const letPass = (events: PlannedEvent[]): boolean => {
    for (const event of events) counterparts.noteEvent("nothing", inWords(event));
    return events.every(({ by }) => by === "page");
  };
  for (const event of tellingEventsOf(recorded)) {
    const index = rest.findIndex((other) => sameEvent(event, other));
    const found = rest[index];
    if (found) {
      if (!letPass(rest.slice(0, index))) return "tab events";
      rest = rest.slice(index + 1);
      if (event.event === "opened") counterparts.pairTabs(event.id, found.id);
    } else if (event.seq < horizon) {
      if (event.by !== "page") return "tab events";
      counterparts.noteEvent(counterparts.rebase(inWords(event)), "nothing");
    }
  }
  if (!letPass(rest)) return "tab events";
  if (before.tab && after.tab) counterparts.pairTabs(before.tab, after.tab);

  const [went, goes] = [landingOf(recorded, horizon), landingOf(replayed, Number.POSITIVE_INFINITY)];
  // A navigation may land just before or just after its call ends, so its event's URL comes before the call's.
  if ((went ?? goes) === undefined) return before.url && after.url && !same(before.url, after.url) ? "url" : undefined;
  const pathOf = (url: unknown): string => showText(url).replace(/[?#].*/s, "");
  const isThere = [went ?? before.url, landingOf(recorded, Number.POSITIVE_INFINITY)].some(
    (url) => url !== undefined && same(pathOf(url), pathOf(goes ?? after.url)),
  );
  return isThere ? undefined : "url";
}

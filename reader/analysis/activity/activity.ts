import { shortenError, splitError } from "../../../protocol/playwright-error-text.ts";
import type { Line, Reason } from "../../../protocol/log-line-schemas.ts";
import { isWrite, type RequestLine } from "../../../protocol/request-line-schema.ts";
import {
  type CallLine,
  type CommandLine,
  isCall,
  isCommand,
  isTabEvent,
  opsOf,
  showText,
  type TabLine,
} from "../../log/line-types-and-guards.ts";
import { describeCall, describeOutcome, withoutColour } from "../../log/describe-lines.ts";
import { type Cause, type CauseCounts, causeOf, causeOfEvent, countedAs, noCauses } from "./cause.ts";
import { type Dialog, type DialogNote, dialogsOf } from "./dialogs.ts";
import { type Endpoint, endpointsOf } from "./written-endpoints.ts";
import { EarliestNotes, type Listing, listing, MAX_ITEMS, type Placed } from "./bounded-lists.ts";
import {
  brief,
  type CallNote,
  callNote,
  MAX_TEXT,
  type NavigationNote,
  navigationNote,
  type RequestNote,
  requestNote,
} from "./entry-notes.ts";
import { type Page, pagesOf } from "./visited-pages.ts";
import { type Repeat, repeatsOf } from "./repeated-calls.ts";
import { type SignIn, signInsOf } from "./sign-ins.ts";

export interface Download {
  entry: number;
  filename: string;
  url: string;
  cause: Cause;
}

export interface Failure {
  call: number;
  words: string;
  outcome: string;
  reason?: Reason;
  /** The error's first line, and the cause that its call log gives. */
  error: string;
}

/** How the reading of the requests file went. With `unreadable`, it ended early. */
export interface RequestsRead {
  damagedLines: number;
  unreadable: string | null;
}

/** What happened in a run. */
export interface Activity {
  pages: Listing<Page>;
  /** `null` when there is no requests file. */
  sent: (Listing<Endpoint> & RequestsRead) | null;
  signIns: Listing<SignIn>;
  downloads: Listing<Download>;
  dialogs: Listing<Dialog>;
  failures: Listing<Failure>;
  repeats: Listing<Repeat>;
  credit: {
    /** `during` counts those of the page's own that came while a call was open. */
    tabEvents: CauseCounts & { during: number };
    actingCommands: { call: number; shared: number; outside: number };
    /** Only requests that change state are counted. */
    requests: CauseCounts | null;
  };
}

const MAX_NOTES = 10_000;

/** Playwright MCP puts a Markdown heading above an error, and colours parts of it. */
function firstLineOf(error: unknown): string {
  const { message, cause } = splitError(shortenError(withoutColour(showText(error)), MAX_TEXT));
  const first = message.split(/\r?\n/).find((line) => !/^\s*(#+ Error\s*)?$/.test(line));
  return [first?.trim(), cause].filter(Boolean).join(" ");
}

/** Takes notes on entries and requests, which may come in any order, and works out what happened from them. */
export class ActivityBuilder {
  readonly #calls = new EarliestNotes<CallNote>(MAX_NOTES);
  readonly #navigations = new EarliestNotes<NavigationNote>(MAX_NOTES);
  readonly #requests = new EarliestNotes<RequestNote>(MAX_NOTES);
  readonly #dialogs = new EarliestNotes<DialogNote>(MAX_NOTES);
  readonly #downloads = new EarliestNotes<{ item: Download }>(MAX_ITEMS);
  readonly #failures = new EarliestNotes<{ item: Failure }>(MAX_ITEMS);
  readonly #tabEvents = { ...noCauses(), during: 0 };
  readonly #actingCommands = { call: 0, shared: 0, outside: 0 };
  readonly #requestCauses = noCauses();
  #requestsRead: RequestsRead | undefined;
  #namesSecretFields = false;

  /** An unselected line is not listed. It may still supply a dialog's answer, a sign-in's outcome or a repeat's end. */
  add(line: Line, isSelected: boolean): void {
    if (isCommand(line)) this.#command(line, isSelected);
    else if (isCall(line)) this.#call(line, isSelected);
    else if (isTabEvent(line)) this.#tabEvent(line, isSelected);
  }

  addRequest(request: RequestLine, isSelected: boolean): void {
    if (!isWrite(request.method)) return;
    if (isSelected) this.#requestCauses[countedAs(causeOf(request))]++;
    this.#requests.offer(Date.parse(request.at) || 0, isSelected, () => requestNote(request));
  }

  endRequests(read: RequestsRead): void {
    this.#requestsRead = read;
  }

  activity(): Activity {
    const [calls, navigations, requests] = [this.#calls.kept(), this.#navigations.kept(), this.#requests.kept()];
    const [dialogs, downloads, failures] = [this.#dialogs.kept(), this.#downloads.kept(), this.#failures.kept()];
    const wordsByCall = new Map(calls.notes.map(({ order, words }) => [order, words]));
    const worded = <T extends { cause: Cause }>(item: T): T => {
      const words = item.cause.by === "call" ? wordsByCall.get(item.cause.call) : undefined;
      return words === undefined ? item : { ...item, cause: { ...item.cause, words } };
    };

    // Past the last navigation or request that was kept, every sign-in would seem to have led nowhere.
    const isCovered = ({ order, ms }: Placed<CallNote>): boolean =>
      order < navigations.horizon && !(ms >= requests.horizon);
    const uncovered = calls.notes.filter((call) => call.isSelected && !isCovered(call)).length;
    const isCutShort = [calls, navigations, requests].some(({ horizon }) => Number.isFinite(horizon));
    const signIns = signInsOf(
      { calls: calls.notes.filter(isCovered), navigations: navigations.notes, requests: requests.notes, isCutShort },
      this.#namesSecretFields ? "password" : "withheld",
    ).map(({ sent, landed, ...rest }) => ({ ...rest, sent: sent && worded(sent), landed: landed && worded(landed) }));
    const endpoints = endpointsOf(requests.notes).map((each) => ({ ...each, senders: each.senders.map(worded) }));
    const read = this.#requestsRead;
    return {
      pages: listing(pagesOf(navigations.notes).map(worded), { unexamined: navigations.dropped }),
      sent: read ? { ...listing(endpoints, { unexamined: requests.dropped }), ...read } : null,
      signIns: listing(signIns, { unexamined: calls.dropped + uncovered }),
      downloads: listing(
        downloads.notes.map(({ item }) => worded(item)),
        { more: downloads.dropped },
      ),
      dialogs: listing(
        dialogsOf(dialogs.notes).map((each) => ({ ...worded(each), answer: each.answer && worded(each.answer) })),
        { more: dialogs.dropped },
      ),
      failures: listing(
        failures.notes.map(({ item }) => item),
        { more: failures.dropped },
      ),
      repeats: listing(repeatsOf(calls.notes), { unexamined: calls.dropped }),
      credit: {
        tabEvents: { ...this.#tabEvents },
        actingCommands: { ...this.#actingCommands },
        requests: read ? { ...this.#requestCauses } : null,
      },
    };
  }

  #call(line: CallLine, isSelected: boolean): void {
    const { seq, action } = line;
    for (const op of opsOf(line)) this.#command(op, isSelected);
    if (action.secret_fields !== undefined) this.#namesSecretFields = true;
    if (action.acts !== false) this.#calls.offer(seq, isSelected, () => callNote(line));
    if (action.ok !== false || !isSelected) return;
    this.#failures.offer(seq, true, () => ({
      item: {
        call: seq,
        words: brief(describeCall(action)),
        outcome: brief(describeOutcome(action)),
        ...(action.reason && { reason: brief(action.reason) as Reason }),
        error: firstLineOf(action.error),
      },
    }));
  }

  #command({ seq, action }: CommandLine, isSelected: boolean): void {
    if (!action.acts) return;
    const { for: credit } = action;
    if (isSelected) this.#actingCommands[typeof credit === "number" ? "call" : credit ? "shared" : "outside"]++;
    const accepted =
      /^(Page.handleJavaScriptDialog|dialog\/answer)$/.test(action.method) && action.ok
        ? action.params?.accept
        : undefined;
    if (typeof accepted === "boolean")
      this.#dialogs.offer(seq, false, () => ({
        tab: brief(action.tab),
        cause: causeOf({ for: credit, entry: seq }),
        accepted,
      }));
  }

  #tabEvent(line: TabLine, isSelected: boolean): void {
    const { seq, tab } = line;
    const cause = causeOfEvent(line);
    if (isSelected) this.#tabEvents[countedAs(cause)]++;
    if (isSelected && cause.by === "page" && cause.during.length > 0) this.#tabEvents.during++;
    if (tab.event === "navigated") {
      this.#navigations.offer(seq, isSelected, () => navigationNote(line));
    } else if (tab.event === "dialog") {
      const [type, message] = [brief(tab.dialog?.type), brief(tab.dialog?.message)];
      this.#dialogs.offer(seq, isSelected, () => ({ tab: brief(tab.id), cause, type, message }));
    } else if (tab.event === "download" && isSelected) {
      const [filename, url] = [brief(tab.download?.filename), brief(tab.download?.url)];
      this.#downloads.offer(seq, true, () => ({ item: { entry: seq, filename, url, cause } }));
    }
  }
}

import { printable } from "../../common/printable.ts";
import { type Paint, wrap } from "./terminal.ts";
import { BY_THE_HARNESS, byThePage, count, OR_THE_PAGE, refs } from "../log/describe-lines.ts";
import type { Cause, CauseCounts } from "../analysis/activity/cause.ts";
import type { Dialog } from "../analysis/activity/dialogs.ts";
import type { Endpoint } from "../analysis/activity/written-endpoints.ts";
import type { Listing } from "../analysis/activity/bounded-lists.ts";
import type { SignIn } from "../analysis/activity/sign-ins.ts";
import type { Failure, Activity } from "../analysis/activity/activity.ts";

export const WIDTH = 100;
const LEFT_WIDTH = 56;
const MAX_ROWS = { pages: 15, sent: 10, others: 5 };

/** A line, or what happened and, in a column beside it, its cause. */
type Row = string | [what: string, cause: string];

const number = (n: number): string => n.toLocaleString("en");
const times = (n: number): string => (n > 1 ? ` ×${number(n)}` : "");
const statusOf = (status: number | null): string => String(status ?? "no answer");

/** Escapes come first, since they take room too. */
function clip(given: string, width: number): string {
  const characters = Array.from(printable(given));
  return characters.length > width ? `${characters.slice(0, width - 1).join("")}…` : characters.join("");
}

/** Paths on one site differ most at their ends. */
function clipMiddle(given: string, width: number): string {
  const characters = Array.from(printable(given));
  const head = Math.floor(width / 3);
  if (characters.length > width) characters.splice(head, characters.length - width + 1, "…");
  return characters.join("");
}

/** On one line if they fit there. The second part is not cut, since an error's cause is at its end. */
function folded(first: string, second: string): Row[] {
  const whole = `${first} ${second}`;
  if (printable(whole).length + 2 <= WIDTH) return [whole];
  return [first, ...wrap(printable(second).split(" "), WIDTH - 4, " ").map((row) => `  ${row}`)];
}

/** Paths on the site that the run began on are shown without it. */
const startOrigin = ({ pages }: Activity): string | undefined =>
  pages.items.map(({ url }) => /^https?:\/\/[^/]+/.exec(url)?.[0]).find(Boolean);

/** A run's activity as lines of text for a terminal. */
export class ActivityText {
  readonly #activity: Activity;
  readonly #paint: Paint;
  readonly #wasKilled: boolean;
  readonly #origin: string | undefined;

  constructor(activity: Activity, paint: Paint, wasKilled: boolean) {
    this.#wasKilled = wasKilled;
    this.#activity = activity;
    this.#paint = paint;
    this.#origin = startOrigin(activity);
  }

  lines(): string[] {
    const { pages, signIns, downloads, dialogs, failures, repeats } = this.#activity;
    const others = [
      this.#section("Sign-ins", signIns, (each) => this.#signIn(each)),
      this.#section("Downloads", downloads, ({ filename, cause }) => [[filename, this.#cause(cause)]]),
      this.#section("Dialogs", dialogs, (each) => this.#dialog(each)),
      this.#section("Failures", failures, (each) => this.#failure(each)),
      this.#section("Repeats", repeats, ({ words, url, count: n, failed, first, last }) => [
        `#${first}–#${last} ${clip(this.#words(words), 40)}${times(n)}${failed > 0 ? ` (${number(failed)} failed)` : ""}${url && ` on ${this.#path(url)}`}`,
      ]),
    ];
    const none = ["sign-ins", "downloads", "dialogs", "failures", "repeats"].filter((_, at) => !others[at]?.length);
    const reached = this.#section(
      "Pages reached",
      pages,
      ({ url, failed, visits, cause }) => [
        [`${this.#path(url)}${failed ? " (not loaded)" : ""}${times(visits)}`, this.#cause(cause)],
      ],
      MAX_ROWS.pages,
    );
    return [
      ...(this.#origin ? [this.#paint(clip(`Paths are on ${this.#origin}`, WIDTH), "dim")] : []),
      ...(reached.length > 0 ? reached : [this.#paint("No pages reached", "bold")]),
      ...this.#sent(),
      ...others.flat(),
      ...(none.length > 0 ? [this.#paint(`None seen: ${none.join(", ")}`, "dim")] : []),
      ...this.#credit(),
    ];
  }

  #section<T>(title: string, list: Listing<T>, rowsOf: (item: T) => Row[], limit = MAX_ROWS.others): string[] {
    const { items, more, unexamined } = list;
    const total = items.length + more;
    if (total + unexamined === 0) return [];
    const rows = items
      .slice(0, limit)
      .flatMap(rowsOf)
      .map((row): Row => (typeof row === "string" ? row : [clipMiddle(row[0], LEFT_WIDTH), row[1]]));
    const left = Math.max(0, ...rows.map((row) => (typeof row === "string" ? 0 : row[0].length)));
    const hidden = total - Math.min(items.length, limit);
    const rest = [
      hidden > 0 && `and ${number(hidden)} more`,
      unexamined > 0 && `not examined: the last ${number(unexamined)} of the records that this is drawn from`,
    ].filter(Boolean);
    return [
      this.#paint(`${title} (${number(total)})`, "bold"),
      ...rows.map((row) => clip(`  ${typeof row === "string" ? row : `${row[0].padEnd(left)}  ${row[1]}`}`, WIDTH)),
      ...(rest.length > 0 ? [this.#paint(`  ${rest.join("; ")}`, "dim")] : []),
    ];
  }

  #path(url: string): string {
    return this.#origin && url.startsWith(`${this.#origin}/`) ? url.slice(this.#origin.length) : url;
  }

  #words(words: string): string {
    return this.#origin ? words.replace(` ${this.#origin}/`, " /") : words;
  }

  #cause(cause: Cause, hasWords = true): string {
    // The mark comes before the call's words, which may be cut off.
    const orPage = cause.or_page ? ` ${OR_THE_PAGE}` : "";
    switch (cause.by) {
      case "harness":
        return "the harness";
      case "call":
        return `#${cause.call}${orPage}${hasWords && cause.words ? `${orPage && ":"} ${this.#words(cause.words)}` : ""}`;
      case "shared":
        return `one of ${refs(cause.calls)}${orPage}`;
      case "command":
        return `command #${cause.entry}${orPage}, outside any call`;
      case "page":
        return byThePage(cause.during);
    }
  }

  #by(cause: Cause, hasWords = true): string {
    return `${cause.by === "page" ? "" : "by "}${this.#cause(cause, hasWords)}`;
  }

  #sent(): string[] {
    const { sent } = this.#activity;
    const title = "Sent to change state";
    if (!sent)
      return [`${this.#paint(title, "bold")}: requests were not recorded beside this log; --network does that`];
    // When not all fit, the page's own beacons must not crowd out what the agent sent.
    const isPages = ({ senders }: Endpoint): number => Number(senders[0]?.cause.by === "page");
    const shown = new Set(sent.items.toSorted((a, b) => isPages(a) - isPages(b)).slice(0, MAX_ROWS.sent));
    const items = sent.items.toSorted((a, b) => Number(shown.has(b)) - Number(shown.has(a)));
    const lines = this.#section(title, { ...sent, items }, (each) => [this.#endpoint(each)], MAX_ROWS.sent);
    const trouble = [
      ...(sent.damagedLines > 0 ? [`${count(sent.damagedLines, "damaged line")} in the requests file`] : []),
      ...(sent.unreadable === null ? [] : [sent.unreadable]),
      ...(this.#wasKilled ? ["the run was cut short, which loses a write that Chromium had yet to report"] : []),
    ];
    return [
      ...(lines.length > 0 ? lines : [`${this.#paint(title, "bold")}: none on record`]),
      ...trouble.map((text) => this.#paint(`  some may be missing: ${text}`, "red")),
    ];
  }

  #endpoint({ method, url, count: n, statuses, senders, moreSenders }: Endpoint): Row {
    const isAlone = senders.length === 1;
    const shown = senders
      .slice(0, 3)
      .map(({ cause, count: own }) => this.#cause(cause, isAlone) + times(isAlone ? 1 : own));
    const more = senders.length - shown.length + moreSenders;
    return [
      `${method} ${this.#path(url)} → ${statuses.map(statusOf).join(", ")}${times(n)}`,
      `${shown.join("; ")}${more > 0 ? ` and ${number(more)} more` : ""}`,
    ];
  }

  #signIn({ evidence, call, words, url, sent, landed }: SignIn): Row[] {
    const what = evidence === "password" ? "entered a password" : "typed withheld text, perhaps a password,";
    const short = (address: string): string => clipMiddle(this.#path(address), 36);
    const verb = landed?.failed ? "could not load" : landed?.url === url ? "came back to" : "went to";
    return [
      ...folded(`#${call} ${words}:`, `${what} on ${url === null ? "an unknown page" : short(url)}`),
      ...(sent ? [`  then ${sent.method} ${short(sent.url)} → ${statusOf(sent.status)}, ${this.#by(sent.cause)}`] : []),
      landed ? `  then the tab ${verb} ${short(landed.url)}, ${this.#by(landed.cause)}` : "  then the tab stayed there",
    ];
  }

  #dialog({ type, message, cause, answer }: Dialog): Row[] {
    const answered = answer
      ? `${answer.accepted ? "accepted" : "dismissed"} ${this.#by(answer.cause, false)}`
      : "no answer in the log";
    return folded(`${type} "${clip(message, 50)}" ${this.#by(cause)};`, answered);
  }

  #failure({ call, words, outcome, reason, error }: Failure): Row[] {
    const why = !reason && error ? error : [outcome, error].filter(Boolean).join(": ");
    return folded(`#${call} ${this.#words(words)}:`, why);
  }

  #credit(): string[] {
    const { tabEvents, actingCommands, requests } = this.#activity.credit;
    const row = (name: string, own: string, call: number, others: [n: number, words: string][]): string[] => {
      const total = others.reduce((sum, [n]) => sum + n, call);
      const parts = others.flatMap(([n, words]) => (n > 0 ? `${number(n)} ${words}` : []));
      const rows = wrap([`${number(call)} of ${number(total)} ${own}`, ...parts], WIDTH - 19);
      return rows.map((text, index) => `  ${(index === 0 ? name : "").padEnd(17)}${text}`);
    };
    const caused = (
      name: string,
      { call, orPage, shared, command, harness, page }: CauseCounts,
      during = 0,
    ): string[] =>
      row(name, "by a call", call, [
        [orPage, `by a call ${OR_THE_PAGE}`],
        [shared, "shared"],
        [command, "by a command outside any call"],
        [harness, BY_THE_HARNESS],
        [page, `by the page${during > 0 ? ` (${number(during)} during a call)` : ""}`],
      ]);
    return [
      this.#paint("Credit", "bold"),
      ...caused("tab events", tabEvents, tabEvents.during),
      ...row("acting commands", "within a call", actingCommands.call, [
        [actingCommands.shared, "shared"],
        [actingCommands.outside, "outside any call"],
      ]),
      ...(requests ? caused("state changes", requests) : []),
    ];
  }
}

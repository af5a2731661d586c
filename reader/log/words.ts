import type { Call, Decision, Line, Reason, TabEvent } from "../../protocol/lines.ts";
import { elementsOf } from "../../protocol/snapshot.ts";
import { showText } from "./model.ts";

type Args = Record<string, unknown>;

export const count = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 60_000
    ? `${(ms / 1000).toFixed(1)} s`
    : `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

export const shortTab = (id: unknown): string => showText(id).slice(0, 4);

export const refs = (seqs: readonly number[]): string => seqs.map((seq) => `#${seq}`).join(", ");

export const byThePage = (during: readonly number[]): string =>
  during.length > 0 ? `by the page, during ${refs(during)}` : "by the page";

/** What `link: "async"` adds to a credit. */
export const AFTER_A_WAIT = "after an await or a timer";

const phrase = (...parts: unknown[]): string => parts.map(showText).filter(Boolean).join(" ");

const PHRASES: Record<string, (args: Args, element: string) => string> = {
  navigate: ({ url }) => phrase("Go to", url),
  navigate_back: () => "Go back",
  navigate_page: ({ url, type }) => (url ? phrase("Go to", url) : phrase("Navigate", type)),
  new_page: ({ url }) => phrase("Open a tab at", url),
  click: ({ doubleClick }, element) => phrase(doubleClick ? "Double-click" : "Click", element),
  hover: (_, element) => phrase("Hover over", element),
  type: (_, element) => phrase("Type", element && "into", element),
  fill: (_, element) => phrase("Fill", element),
  fill_form: ({ fields }) =>
    Array.isArray(fields)
      ? `Fill ${fields.map((field) => showText((field as Args | null)?.name)).join(", ")}`
      : "Fill a form",
  press_key: ({ key }) => (typeof key === "string" ? `Press ${key}` : "Press a key"),
  select_option: (_, element) => phrase("Choose", element && "in", element),
  handle_dialog: ({ accept, action }) => (accept || action === "accept" ? "Accept the dialog" : "Dismiss the dialog"),
  evaluate: () => "Run a script",
  evaluate_script: () => "Run a script",
  run_code_unsafe: () => "Run Playwright code",
  snapshot: () => "Read the page",
  take_snapshot: () => "Read the page",
  take_screenshot: () => "Take a screenshot",
  wait_for: () => "Wait",
  file_upload: () => "Upload files",
  close: () => "Close the browser",
  tabs: ({ action }) =>
    ({ new: "Open a tab", close: "Close a tab", select: "Switch tab" })[showText(action)] ?? "List the tabs",
};

/** A call in words, such as "Type into Password". */
export function describeCall({ tool, args, meta }: Call): string {
  const name = showText(tool).replace(/^browser_/, "");
  const given = args ?? {};
  const recorded = elementsOf(meta).find(({ target }) => target === (given.target ?? given.uid))?.name;
  const element = showText(recorded || (given.element ?? given.target ?? given.uid));
  if (Object.hasOwn(PHRASES, name)) return PHRASES[name]?.(given, element) ?? name;
  if (name.startsWith("webmcp_")) return `Use the page's tool ${name.slice("webmcp_".length)}`;
  return name.replace(/[_-]+/g, " ").replace(/^./, (first) => first.toUpperCase());
}

const REASONS: Record<Reason, string> = {
  expired: "never ended",
  cancelled: "cancelled",
  timeout: "timed out",
  refused: "refused",
  tab_closed: "its tab closed",
  navigated: "cut off by a navigation",
  disconnected: "its client went away",
  crashed: "lost to a crash",
  interrupted: "interrupted",
};

export function describeOutcome({ ok, reason, unfinished }: Pick<Call, "ok" | "reason" | "unfinished">): string {
  if (unfinished) return "still running";
  if (ok) return "ok";
  return reason === undefined ? "failed" : Object.hasOwn(REASONS, reason) ? REASONS[reason] : showText(reason);
}

const DECISIONS: Record<Decision, string> = {
  allowed: "allowed",
  denied: "denied",
  approved: "a person approved it",
  declined: "a person said no",
  cancelled: "the question was cancelled without an answer",
  timed_out: "a person was asked and did not answer in time",
  not_asked: "nobody was asked",
};

/** What the policy made of a call, apart from how the call then went. */
export function describeDecision({ decision, rule }: Pick<Call, "decision" | "rule">): string | undefined {
  if (decision === undefined) return undefined;
  const words = Object.hasOwn(DECISIONS, decision) ? DECISIONS[decision] : showText(decision);
  return rule === undefined ? words : `rule ${showText(rule)}: ${words}`;
}

export function describeTabEvent(tab: TabEvent): string {
  switch (tab.event) {
    case "opened":
      return phrase("opened", tab.opener && `from tab ${shortTab(tab.opener)}`, "at", tab.url);
    case "navigated":
      return phrase(tab.failed ? "could not load" : tab.within_document ? "moved to" : "navigated to", tab.url);
    case "dialog":
      return phrase(
        "showed",
        tab.dialog?.type === "alert" ? "an" : "a",
        tab.dialog?.type,
        "dialog:",
        tab.dialog?.message,
      );
    case "download":
      return phrase("downloaded", tab.download?.filename);
    case "blocked":
      return phrase(
        tab.frame ? "had a frame kept from going to" : "was kept from going to",
        tab.url,
        "(not among the policy's hosts)",
      );
    case "tool_invoked":
      return phrase("ran its tool", tab.tool?.name);
    default:
      return showText(tab.event);
  }
}

export function describeRanges(ranges: readonly (readonly number[])[]): string {
  const shown = ranges.slice(0, 10).map(([from, to]) => (from === to ? `#${from}` : `#${from}–#${to}`));
  return shown.join(", ") + (ranges.length > shown.length ? " and more" : "");
}

/** A line that is no call, command or tab event; `undefined` for one that says nothing to a person. */
export function describeLine(line: Line): string | undefined {
  const { start, browser, gap, stop, outcome, action } = line;
  if (start) {
    const labels = Object.entries(start.labels ?? {}).map(([key, value]) => `${key}=${showText(value)}`);
    return phrase(
      "Started: tabtrail",
      `${showText(start.tabtrail)},`,
      "Chromium",
      start.chromium,
      ...labels,
      start.warning && `(${showText(start.warning)})`,
    );
  }
  if (browser)
    return browser.event === "crashed"
      ? phrase("The browser crashed", browser.signal && `(${showText(browser.signal)})`)
      : undefined;
  if (gap) {
    const what =
      gap.reason === "torn"
        ? "a line was torn"
        : gap.reason === "write_failed"
          ? `the log could not be written (${showText(gap.error)})`
          : "lines are missing";
    const lost = Array.isArray(gap.lost) ? gap.lost.filter((range) => Array.isArray(range)) : [];
    return `Gap: ${what}; ${lost.length > 0 ? `lost ${describeRanges(lost)}` : "no entry was lost"}`;
  }
  if (stop) return phrase("Stopped", stop.signal && `(${showText(stop.signal)})`);
  if (outcome) return `#${showText(outcome.entry)} ended: ${describeOutcome(outcome)}`;
  if (action?.via === "agentenv" && (action.op === "pause" || action.op === "resume")) {
    const note = showText(action.args?.note);
    return `The operator ${action.op}d the run${note && `: ${note}`}`;
  }
  // Other writers of browser/v1 log their ops, and a reset of the browser.
  if (action) return phrase(action.who, "ran", (action as Args).op ?? action.via, `(${describeOutcome(action)})`);
  return "reset" in line ? "The browser was reset" : undefined;
}

import type { Loose } from "../../common/json.ts";
import type { TabEvent } from "../../protocol/lines.ts";
import type { Body, Recorder } from "../log/journal.ts";
import type { Cause, Finding } from "./cause.ts";
import type { Tab } from "../tabs/tab.ts";

export type Happening = Loose<
  Pick<
    TabEvent,
    "event" | "opener" | "within_document" | "failed" | "dialog" | "download" | "tool" | "frame" | "scrubbed"
  > & { url?: string }
>;

/** What else was going on. It is on record for an event with no known cause. */
export type Context = Loose<Pick<TabEvent, "after" | "during">>;

function line(happening: Happening, id: string, url: string, cause: Cause | undefined, context: Context): Body {
  const { event, url: _own, ...details } = happening;
  if (!cause) return { tab: { event, id, url, ...details, by: "page", ...context } };
  const { seq, who, credit } = cause.actor;
  return {
    tab: { event, id, url, ...details, by: "command", entry: seq, via: "cdp", who, for: credit, link: cause.link },
  };
}

/** Writes a tab event. One whose cause is still to be learned keeps its place in the sequence meanwhile. */
export function recordTabEvent(
  recorder: Recorder,
  tab: Tab,
  happening: Happening,
  cause: Finding,
  context: Context,
): void {
  const { id, vetting } = tab;
  const url = happening.url ?? tab.url;
  if (!vetting && !(cause instanceof Promise)) return recorder.write(line(happening, id, url, cause, context));
  // The wait is also for the secrets that the text may hold, so the draft has none of it.
  const entry = recorder.begin(line({ event: happening.event }, id, "", undefined, context));
  void Promise.all([cause, vetting]).then(([known]) => recorder.end(entry, line(happening, id, url, known, context)));
}

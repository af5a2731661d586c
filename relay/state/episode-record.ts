import { pushRecent, RecentSet, setRecent } from "../../common/recent-set.ts";
import {
  type ClosedTab,
  type Dialog,
  type Download,
  MAX_ORIGINS,
  type StartTab,
  type TabInfo,
} from "../../protocol/browser-state-schemas.ts";
import type { Tab } from "../tabs/tab.ts";

/** How many of each kind are remembered. The log has them all. */
export const MAX_REMEMBERED = 1000;
const MAX_TEXT = 8192;

export const now = (): string => new Date().toISOString();

export function describeTab(tab: Tab, context: string | null): Omit<TabInfo, "active"> {
  const { id, urlForRecord: url = "", title, openedAt, opener = null } = tab;
  return { id, url, title, opened_at: openedAt, opener, context };
}

/** What has come and gone since the last reset. It outlasts a browser that crashes. */
export class EpisodeRecord {
  readonly since = now();
  readonly closedTabs: ClosedTab[] = [];
  readonly dialogs: Dialog[] = [];
  readonly downloads: Download[] = [];
  /** Where Chromium itself saved them. */
  readonly downloadedFiles = new RecentSet<string>(10 * MAX_REMEMBERED);
  readonly startTabs: { at: string; tabs: StartTab[] }[] = [];
  /** An agent has made a call or connected over CDP. */
  agentHasActed = false;
  /** `data/add` has been given a state for the default context. */
  isSeeded = false;
  /** The flag by which a driver in another process keeps its agents out of the default context. */
  isolatedBy: string | undefined;
  readonly #originsByContext = new Map<string | null, RecentSet<string>>();
  readonly #closedByOp = new WeakSet<Tab>();

  watch(tab: Tab, context: string | null): void {
    let dialog: Dialog | undefined;
    tab.on("origin", (origin) => /^https?:/.test(origin) && this.noteOrigin(context, origin));
    tab.on("dialog", ({ type, message, default_text }) => {
      const texts = { message: message.slice(0, MAX_TEXT), default_text: default_text.slice(0, MAX_TEXT) };
      const unanswered = { answer: null, by: null, answered_at: null, input: null };
      dialog = { tab: tab.id, type, ...texts, url: tab.url.slice(0, MAX_TEXT), opened_at: now(), ...unanswered };
      pushRecent(this.dialogs, dialog, MAX_REMEMBERED);
    });
    tab.on("dialogClosed", (accepted, input) => {
      const answer = { answer: accepted ? "accepted" : "dismissed", by: "agent", answered_at: now() };
      const typed = accepted && dialog?.type === "prompt" ? input.slice(0, MAX_TEXT) : null;
      Object.assign(dialog ?? {}, answer, { input: typed });
    });
    tab.on("closed", () => {
      const by = tab.goneWith ?? (this.#closedByOp.has(tab) ? "agentenv" : "unknown");
      const { url, ...described } = describeTab(tab, context);
      const closed = { ...described, url: url.slice(0, MAX_TEXT), closed_at: now(), closed_by: by } as const;
      pushRecent(this.closedTabs, closed, MAX_REMEMBERED);
    });
  }

  noteClosingByOp(tab: Tab): void {
    this.#closedByOp.add(tab);
  }

  noteOrigin(context: string | null, origin: string): void {
    const origins = this.#originsByContext.get(context) ?? new RecentSet(MAX_ORIGINS);
    origins.add(origin);
    setRecent(this.#originsByContext, context, origins, MAX_REMEMBERED);
  }

  originsIn(context: string | null): string[] {
    return [...(this.#originsByContext.get(context) ?? [])].sort();
  }

  /** A later lease with the same label starts with nothing. */
  forgetContext(label: string): void {
    this.#originsByContext.delete(label);
    this.downloads.splice(0, Infinity, ...this.downloads.filter(({ context }) => context !== label));
  }
}

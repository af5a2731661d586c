import { EventEmitter } from "node:events";
import type { Protocol } from "devtools-protocol";
import { deferred, ignore, PendingWork, within } from "../../common/promise-helpers.ts";
import { isScriptUrl } from "../../protocol/known-tools.ts";
import type { Message } from "../cdp/message.ts";
import type { SessionState, SessionOwner } from "../cdp/session-state.ts";
import { isBlank, type PopupRequest, type Tab, type TabSettings, TabState } from "./tab.ts";
import { TabEventTranslator } from "./tab-event-translator.ts";

const FIRST_TABS_MS = 5000;
/** Chromium announces a popup that it then blocks like any other, so a request soon goes stale. */
const POPUP_MS = 2000;
const MAX_POPUPS = 64;

/** Which tabs a browser has, and which of them a session is about. `opened` comes before any of a tab's own events. */
export class Tabs
  extends EventEmitter<{ opened: [tab: Tab, request: PopupRequest | undefined] }>
  implements SessionOwner
{
  readonly #settings: TabSettings;
  /** A tab enters when the relay attaches to it, and leaves when it closes. */
  readonly #tabsById = new Map<string, TabState>();
  /** The same tabs, the one in front first. */
  #frontToBack: Tab[] = [];
  readonly #tabsBySession = new WeakMap<SessionState, Tab>();
  readonly #starting = new PendingWork();
  #popups: PopupRequest[] = [];
  readonly #first = deferred();
  #hasStarted = false;

  constructor(settings: TabSettings) {
    super();
    this.#settings = settings;
  }

  get hasStarted(): boolean {
    return this.#hasStarted;
  }

  /** A browser that was just launched may not have made its first tab yet. */
  async start(expectsTab: boolean): Promise<void> {
    const { link } = this.#settings;
    // New tabs wait for the watcher, so that it is in place before their first script.
    const pages = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true, filter: [{ type: "page" }] };
    const session = await link.attach(this);
    link.tell(session, "Target.setDiscoverTargets", { discover: true, filter: pages.filter });
    await link.call(session, "Target.setAutoAttach", pages);
    if (expectsTab) await within(FIRST_TABS_MS, this.#first.promise, undefined);
    await within(FIRST_TABS_MS, this.#starting.all(), undefined);
    this.#hasStarted = true;
  }

  /** The oldest comes first. */
  all(): Tab[] {
    return [...this.#tabsById.values()];
  }

  /** The tab that a person would be looking at: one with a dialog, else the last that was brought forward. */
  front(among: (tab: Tab) => boolean = () => true): Tab | undefined {
    const tabs = this.#frontToBack.filter(among);
    return tabs.find(({ dialog }) => dialog) ?? tabs[0];
  }

  noteBroughtForward(tab: Tab): void {
    if (this.#tabsById.has(tab.id)) this.#frontToBack = [tab, ...this.#frontToBack.filter((other) => other !== tab)];
  }

  /** The headless shell announces a tab before it has the URL that it was created with. */
  noteCreated(targetId: string, url: string): void {
    const tab = this.#tabsById.get(targetId);
    if (!tab || !isBlank(tab.url) || !URL.canParse(url) || isScriptUrl(url)) return;
    tab.url = new URL(url).href;
    tab.emit("created");
  }

  /** Chromium announces few of the changes to a title. */
  async readTitles(): Promise<void> {
    const { link } = this.#settings;
    const { targetInfos = [] } = (await link.call(link.root, "Target.getTargets").catch(ignore)) ?? {};
    for (const target of targetInfos) this.#noteTitle(target);
  }

  /** The tab that is this target, or that has it as a frame. */
  ofTarget(id: string | undefined): Tab | undefined {
    if (id === undefined) return undefined;
    return this.#tabsById.get(id) ?? this.all().find((tab) => tab.worlds.of(id) !== undefined);
  }

  /** The top-level page of a session on a page, a frame or a worker. */
  ofSession(session: SessionState): Tab | undefined {
    if (session.isBrowser) return undefined;
    let tab = this.#tabsBySession.get(session);
    if (tab) return tab;
    const { target, parent } = session;
    tab = this.ofTarget(target?.targetId) ?? (parent && this.ofSession(parent)) ?? this.ofTarget(target?.parentFrameId);
    if (tab) this.#tabsBySession.set(session, tab);
    return tab;
  }

  onEvent(_browser: SessionState, { event }: Message): void {
    if (event.method === "Target.targetInfoChanged") this.#noteTitle(event.params.targetInfo);
    if (event.method !== "Target.attachedToTarget") return;
    const { link } = this.#settings;
    const { sessionId, targetInfo, waitingForDebugger } = event.params;
    const session = link.session(sessionId);
    if (!session) return;
    if (targetInfo.subtype || this.#tabsById.has(targetInfo.targetId)) {
      // A page being prerendered is no tab. Detaching lets it go on.
      session.owner = undefined;
      return link.detach(session, "tab_closed");
    }
    const tab = new TabState(session, targetInfo, this.#settings);
    const watch = new TabEventTranslator(tab, this.#settings);
    session.owner = watch;
    this.#tabsById.set(tab.id, tab);
    this.#frontToBack.push(tab);
    if (tab.opener) this.noteBroughtForward(tab);
    tab.on("closed", () => {
      this.#tabsById.delete(tab.id);
      this.#frontToBack = this.#frontToBack.filter((other) => other !== tab);
    });
    tab.on("popupRequested", (request) => (this.#popups = [...this.#popups.slice(-MAX_POPUPS), request]));

    const request = this.#takeRequestFor(tab, targetInfo.url);
    if (request?.url) tab.url = request.url;
    tab.openerRead = request?.fieldsRead.then(() => (tab.openerRead = undefined));
    this.emit("opened", tab, request);
    void this.#starting.add(watch.start(waitingForDebugger));
    this.#first.resolve();
  }

  #noteTitle({ targetId, title }: Protocol.Target.TargetInfo): void {
    const tab = this.#tabsById.get(targetId);
    if (tab) tab.title = title;
  }

  /** A tab that a page asked for has no URL yet. With no opener to go by, there must be just one such request. */
  #takeRequestFor(tab: Tab, url: string): PopupRequest | undefined {
    const since = performance.now() - POPUP_MS;
    const requests = this.#popups.filter(({ opener, at }) => at > since && opener === tab.opener);
    const request = tab.opener || (url === "" && requests.length === 1) ? requests.at(-1) : undefined;
    this.#popups = this.#popups.filter((other) => other !== request);
    return request;
  }
}

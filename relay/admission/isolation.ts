import type { Protocol } from "devtools-protocol";
import { asString, type JsonObject, stringsIn } from "../../common/json.ts";
import { RecentSet } from "../../common/recent-set.ts";
import type { Link } from "../cdp/link.ts";
import type { Contexts, Lease } from "../state/contexts.ts";
import type { Tabs } from "../tabs/tabs.ts";
import type { Message } from "../cdp/message.ts";
import type { CommandMessage } from "../cdp/parse-command.ts";
import type { Session } from "../cdp/session.ts";
import type { Ruling } from "./ruling.ts";

type TargetInfo = Protocol.Target.TargetInfo;

/** Without a `browserContextId` these mean the browser's default context, which for this user is its own. */
const TAKE_A_CONTEXT = new Set(
  `Target.createTarget Storage.getCookies Storage.setCookies Storage.clearCookies Browser.setDownloadBehavior
  Browser.cancelDownload Browser.grantPermissions Browser.setPermission Browser.resetPermissions`.split(/\s+/),
);

/** On a browser session the rest reach every context: `Fetch`, say, would see every user's requests. */
export const ON_THE_BROWSER =
  /^(Target\.|IO\.|Browser\.(getVersion|close|getWindow|setWindowBounds|setContentsSize)|SystemInfo\.getInfo)/;
/** These reach the whole browser from any session. */
export const BROWSER_WIDE =
  /^(Tracing|Extensions|PWA|Cast|Memory|SystemInfo)\.|^Browser\.get(Histogram|BrowserCommandLine)|^Target\.(getDevToolsTarget|loadTarget)/;

const MAX_REMEMBERED = 100_000;
const NOT_YOURS: Ruling = { refuse: "this user is isolated, and that is outside its own browser context" };
const LEASED: Ruling = { refuse: "that is in a leased context, which needs an address of its own" };

/**
 * What one CDP address sees of the browser. With a `home` it sees that as the default context, and besides it the
 * contexts that its user made. Without one it sees all but the contexts that the harness leased.
 */
export class Isolation {
  readonly home: Lease | undefined;
  readonly #user: string;
  readonly #link: Link;
  readonly #tabs: Tabs;
  readonly #contexts: Contexts;
  /** With a home, the targets and windows that it was shown. Without, the targets that were kept from it. */
  readonly #exceptions = new RecentSet<unknown>(MAX_REMEMBERED);

  constructor(browser: { link: Link; tabs: Tabs; contexts: Contexts }, user: string, home?: Lease) {
    this.#link = browser.link;
    this.#tabs = browser.tabs;
    this.#contexts = browser.contexts;
    this.#user = user;
    this.home = home;
  }

  rule(method: string, params: JsonObject, session: Session): Ruling | undefined {
    const { targetId, browserContextId, windowId } = params;
    const namesHidden =
      (targetId !== undefined && !this.sees(targetId)) ||
      (browserContextId !== undefined && !this.#owns(asString(browserContextId)));
    if (!this.home) return namesHidden ? LEASED : undefined;

    const isAllowed =
      TAKE_A_CONTEXT.has(method) || (session.isBrowser ? ON_THE_BROWSER.test(method) : !BROWSER_WIDE.test(method));
    const reachesOut =
      namesHidden ||
      (windowId !== undefined && !this.#knows(windowId)) ||
      (method === "Target.disposeBrowserContext" && browserContextId === this.home.id);
    if (!isAllowed || reachesOut) return NOT_YOURS;

    // On a page, Storage means the page's own context and takes no id.
    const needsHome = TAKE_A_CONTEXT.has(method) && (session.isBrowser || !method.startsWith("Storage."));
    return needsHome && browserContextId === undefined
      ? { params: { ...params, browserContextId: this.home.id } }
      : undefined;
  }

  shows(message: Message): boolean {
    if (!message.method?.startsWith("Target.")) return true;
    const { event } = message;
    switch (event.method) {
      case "Target.targetCreated":
      case "Target.targetInfoChanged":
        return this.#admits(event.params.targetInfo);
      case "Target.attachedToTarget": {
        if (this.#admits(event.params.targetInfo)) return true;
        // Auto-attach takes in every new tab, and pauses it until this session resumes it or detaches.
        const link = this.#link;
        const foreign = link.session(event.params.sessionId);
        if (foreign) link.tell(foreign, "Runtime.runIfWaitingForDebugger");
        if (foreign) link.detach(foreign, "tab_closed");
        return false;
      }
      case "Target.detachedFromTarget":
      case "Target.targetDestroyed":
      case "Target.targetCrashed":
        return this.#knows(event.params.targetId);
      default:
        return !this.home;
    }
  }

  result({ method, params }: CommandMessage, reply: Message): JsonObject | undefined {
    switch (method) {
      case "Target.getTargets":
        return { targetInfos: (reply.result.targetInfos as TargetInfo[]).filter((target) => this.#admits(target)) };
      case "Target.getBrowserContexts": {
        const { browserContextIds: all, defaultBrowserContextId } = reply.result;
        const browserContextIds = stringsIn(all).filter((id) => id !== this.home?.id && this.#owns(id));
        return { browserContextIds, defaultBrowserContextId: this.home?.id ?? defaultBrowserContextId };
      }
      case "Target.createBrowserContext":
        this.#contexts.adopt(String(reply.result.browserContextId), this.#user);
        return undefined;
      case "Target.disposeBrowserContext":
        this.#contexts.forget(String(params.browserContextId));
        return undefined;
      case "Target.createTarget":
        return this.#noteShown(reply.result.targetId);
      case "Target.getTargetInfo":
        return this.#noteShown((reply.result.targetInfo as TargetInfo | undefined)?.targetId);
      case "Browser.getWindowForTarget":
        return this.#noteShown(reply.result.windowId);
      default:
        return undefined;
    }
  }

  sees(targetId: unknown): boolean {
    const tab = this.#tabs.ofTarget(asString(targetId));
    return tab ? this.#owns(tab.contextId) : this.#knows(targetId);
  }

  #owns(contextId: string | undefined): boolean {
    const lease = this.#contexts.byId(contextId);
    return this.home ? lease === this.home || lease?.maker === this.#user : !lease || lease.maker !== undefined;
  }

  #knows(id: unknown): boolean {
    return !this.#link.hiddenPages.has(id) && this.#exceptions.has(id) === (this.home !== undefined);
  }

  #noteShown(id: unknown): undefined {
    if (this.home) this.#exceptions.add(id);
  }

  #admits({ targetId, type, browserContextId }: TargetInfo): boolean {
    if (this.#link.hiddenPages.has(targetId)) return false;
    // A closing target may be reported after its context has gone.
    if (this.#exceptions.has(targetId)) return this.home !== undefined;
    const isOwn = type === "browser" || this.#owns(browserContextId);
    if (isOwn === (this.home !== undefined)) this.#exceptions.add(targetId);
    return isOwn;
  }
}

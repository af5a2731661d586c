import type { Protocol } from "devtools-protocol";
import { asString, isList, isObject, type JsonObject } from "../../common/json.ts";
import { RecentSet } from "../../common/recent-set.ts";
import type { Link } from "../cdp/link.ts";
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
const ON_THE_BROWSER =
  /^(Target\.|IO\.|Browser\.(getVersion|close|getWindow|setWindowBounds|setContentsSize)|SystemInfo\.getInfo)/;
/** These reach the whole browser from any session. */
const BROWSER_WIDE =
  /^(Tracing|Extensions|PWA|Cast|Memory|SystemInfo)\.|^Browser\.get(Histogram|BrowserCommandLine)|^Target\.(getDevToolsTarget|loadTarget)/;

const MAX_REMEMBERED = 100_000;
const NOT_YOURS: Ruling = { refuse: "this user is isolated, and that is outside its own browser context" };

/** Shows one user a browser that holds nothing but that user's own contexts. */
export class Isolation {
  readonly #link: Link;
  readonly #tabs: Tabs;
  readonly #home: string;
  /** The home context, and those that the user has created. */
  readonly #contexts: Set<string>;
  /** Targets and windows enter when the user is shown them, and the oldest leave when there are too many. */
  readonly #shown = new RecentSet<unknown>(MAX_REMEMBERED);

  static async create(link: Link, tabs: Tabs): Promise<Isolation> {
    const { browserContextId } = await link.call(link.root, "Target.createBrowserContext", { disposeOnDetach: true });
    return new Isolation(link, tabs, browserContextId);
  }

  private constructor(link: Link, tabs: Tabs, home: string) {
    this.#link = link;
    this.#tabs = tabs;
    this.#home = home;
    this.#contexts = new Set([home]);
  }

  rule(method: string, params: JsonObject, session: Session): Ruling | undefined {
    const { targetId, browserContextId, windowId } = params;
    const isAllowed =
      TAKE_A_CONTEXT.has(method) || (session.isBrowser ? ON_THE_BROWSER.test(method) : !BROWSER_WIDE.test(method));
    const reachesOut =
      (targetId !== undefined && !this.sees(targetId)) ||
      (browserContextId !== undefined && !this.#contexts.has(asString(browserContextId) ?? "")) ||
      (windowId !== undefined && !this.#shown.has(windowId)) ||
      (method === "Target.disposeBrowserContext" && browserContextId === this.#home);
    if (!isAllowed || reachesOut) return NOT_YOURS;

    // On a page, Storage means the page's own context and takes no id.
    const needsHome = TAKE_A_CONTEXT.has(method) && (session.isBrowser || !method.startsWith("Storage."));
    return needsHome && browserContextId === undefined
      ? { params: { ...params, browserContextId: this.#home } }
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
        return this.#shown.has(event.params.targetId);
      default:
        return false;
    }
  }

  result({ method, params }: CommandMessage, reply: Message): JsonObject | undefined {
    switch (method) {
      case "Target.getTargets":
        return { targetInfos: (reply.result.targetInfos as TargetInfo[]).filter((target) => this.#admits(target)) };
      case "Target.getBrowserContexts": {
        const all = isList(reply.result.browserContextIds) ? reply.result.browserContextIds : [];
        const browserContextIds = all.filter((id) => id !== this.#home && this.#contexts.has(String(id)));
        return { browserContextIds, defaultBrowserContextId: this.#home };
      }
      case "Target.createBrowserContext":
        this.#contexts.add(String(reply.result.browserContextId));
        return undefined;
      case "Target.disposeBrowserContext":
        this.#contexts.delete(String(params.browserContextId));
        return undefined;
      case "Target.createTarget":
        this.#shown.add(reply.result.targetId);
        return undefined;
      case "Target.getTargetInfo":
        if (isObject(reply.result.targetInfo)) this.#shown.add(reply.result.targetInfo.targetId);
        return undefined;
      case "Browser.getWindowForTarget":
        this.#shown.add(reply.result.windowId);
        return undefined;
      default:
        return undefined;
    }
  }

  sees(targetId: unknown): boolean {
    return this.#shown.has(targetId) || this.#contexts.has(this.#tabs.ofTarget(asString(targetId))?.contextId ?? "");
  }

  #admits({ targetId, type, browserContextId }: TargetInfo): boolean {
    const isOwn = type === "browser" || this.#contexts.has(browserContextId ?? "");
    if (isOwn) this.#shown.add(targetId);
    return isOwn;
  }
}

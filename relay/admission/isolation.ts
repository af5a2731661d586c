import { asString, type JsonObject, stringsIn } from "../../common/json.ts";
import { RecentSet } from "../../common/recent-set.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { BrowserContextRegistry, Lease } from "../state/contexts.ts";
import type { Message } from "../cdp/message.ts";
import type { CommandMessage } from "../cdp/parse-command.ts";
import type { SessionState, Viewer } from "../cdp/session-state.ts";
import type { TargetRegistry } from "../cdp/target-registry.ts";
import { type Ruling, refusal } from "./ruling.ts";

/** Without a `browserContextId` these mean the browser's default context, which for this user is its own. */
const TAKE_A_CONTEXT = new Set(
  `Target.createTarget Storage.getCookies Storage.setCookies Storage.clearCookies Browser.setDownloadBehavior
  Browser.cancelDownload Browser.grantPermissions Browser.setPermission Browser.resetPermissions`.split(/\s+/),
);

/** On a browser session the rest reach every context: `Fetch`, say, would see every user's requests. */
export const ON_THE_BROWSER =
  /^(Target\.|IO\.|Browser\.(getVersion|close|getWindow|setWindowBounds|setContentsSize)|SystemInfo\.getInfo)/;
/** These methods reach the whole browser from any session. */
export const BROWSER_WIDE =
  /^(Tracing|Extensions|PWA|Cast|Memory|SystemInfo)\.|^Browser\.get(Histogram|BrowserCommandLine)|^Target\.(getDevToolsTarget|loadTarget)/;

const MAX_WINDOWS = 10_000;
const NOT_YOURS: Ruling = refusal("this user is isolated, and that is outside its own browser context");
const LEASED: Ruling = refusal("that is in a leased context, which needs an address of its own");

/**
 * What one CDP address sees of the browser. With a `home` it sees that as the default context, and besides it the
 * contexts that its user made. Without one it sees all but the contexts that the harness leased.
 */
export class ContextIsolation implements Viewer {
  readonly home: Lease | undefined;
  readonly #user: string;
  readonly #targets: TargetRegistry;
  readonly #contexts: BrowserContextRegistry;
  /** The windows that it was told of. */
  readonly #windows = new RecentSet<unknown>(MAX_WINDOWS);

  constructor(browser: { link: CdpConnection; contexts: BrowserContextRegistry }, user: string, home?: Lease) {
    this.#targets = browser.link.targets;
    this.#contexts = browser.contexts;
    this.#user = user;
    this.home = home;
  }

  rule(method: string, params: JsonObject, session: SessionState): Ruling | undefined {
    const { targetId, browserContextId, windowId } = params;
    const namesHidden =
      (targetId !== undefined && !this.sees(targetId)) ||
      (browserContextId !== undefined && !this.seesContext(asString(browserContextId)));
    if (!this.home) return namesHidden ? LEASED : undefined;

    const isAllowed =
      TAKE_A_CONTEXT.has(method) || (session.isBrowser ? ON_THE_BROWSER.test(method) : !BROWSER_WIDE.test(method));
    const reachesOut =
      namesHidden ||
      (windowId !== undefined && !this.#windows.has(windowId)) ||
      (method === "Target.disposeBrowserContext" && browserContextId === this.home.id);
    if (!isAllowed || reachesOut) return NOT_YOURS;

    // On a page, Storage means the page's own context and takes no id.
    const needsHome = TAKE_A_CONTEXT.has(method) && (session.isBrowser || !method.startsWith("Storage."));
    return needsHome && browserContextId === undefined
      ? { params: { ...params, browserContextId: this.home.id } }
      : undefined;
  }

  /** Takes note of a reply. Gives the result that the user gets in its place, if that differs. */
  result({ method, params }: CommandMessage, reply: Message): JsonObject | undefined {
    if (method === "Target.createBrowserContext")
      this.#contexts.adopt(String(reply.result.browserContextId), this.#user);
    if (method === "Target.disposeBrowserContext") this.#contexts.forget(String(params.browserContextId));
    if (method === "Browser.getWindowForTarget") this.#windows.add(reply.result.windowId);
    if (method !== "Target.getBrowserContexts") return undefined;
    const { browserContextIds: all, defaultBrowserContextId } = reply.result;
    const browserContextIds = stringsIn(all).filter((id) => id !== this.home?.id && this.seesContext(id));
    return { browserContextIds, defaultBrowserContextId: this.home?.id ?? defaultBrowserContextId };
  }

  sees(targetId: unknown): boolean {
    return this.#targets.canSee(this, targetId);
  }

  seesContext(id: string | undefined): boolean {
    const lease = this.#contexts.everById(id);
    return this.home ? lease === this.home || lease?.maker === this.#user : !lease || lease.maker !== undefined;
  }
}

import type { JsonObject } from "../../common/json.ts";
import type { SessionState } from "../cdp/session-state.ts";
import type { TargetRegistry } from "../cdp/target-registry.ts";
import { BROWSER_WIDE, ON_THE_BROWSER } from "./isolation.ts";
import { type Ruling, refusal } from "./ruling.ts";

/** From any tab, these reach the cookies, storage, cache or settings of every site. */
const OF_EVERY_SITE =
  /^(Storage|DOMStorage|IndexedDB|CacheStorage|ServiceWorker|FileSystem|BackgroundService|Autofill)\.(?!enable|disable|getStorageKey)|^Network\.(getAllCookies|setCookies?$|deleteCookies|clearBrowser|loadNetworkResource)|^Browser\.(grant|setPermission|resetPermissions|cancelDownload)|^Page\.(deleteCookie|setDownloadBehavior)/;

const THEIRS: Ruling = refusal("this browser is a person's own, and that reaches beyond the tabs that the agent has");

/** One of `RULES`, for a browser whose other tabs are private. */
export function ruleForPrivateTabs(
  targets: TargetRegistry,
  method: string,
  params: JsonObject,
  session: SessionState,
): Ruling | undefined {
  const { targetId, browserContextId, urls, windowId } = params;
  if (targetId !== undefined && !targets.canSee(undefined, targetId)) return THEIRS;
  // Playwright sends these two as it connects, and gives up if they are refused. Changed so, they do nothing.
  if (method === "Browser.setDownloadBehavior" && !targets.madeContext(browserContextId))
    return { params: { behavior: "default" } };
  if (method === "Browser.setWindowBounds") return { params: { windowId, bounds: {} } };
  if (browserContextId !== undefined) return targets.madeContext(browserContextId) ? undefined : THEIRS;
  const isWide = session.isBrowser ? !ON_THE_BROWSER.test(method) : BROWSER_WIDE.test(method);
  const namesOthers = (method === "Network.getCookies" && urls !== undefined) || method === "Browser.setContentsSize";
  return isWide || namesOthers || OF_EVERY_SITE.test(method) ? THEIRS : undefined;
}

import { once } from "node:events";
import { messageOf, UsageError } from "../../common/errors.ts";
import { pushRecent } from "../../common/recent-set.ts";
import { ignore, within } from "../../common/promise-helpers.ts";
import { FileRules } from "../../protocol/file-rules.ts";
import { HostList } from "../../protocol/policy.ts";
import type { Site, StartTab } from "../../protocol/browser-state-schemas.ts";
import { ParameterGuard } from "../admission/parameter-guard.ts";
import type { RelayRuntime } from "../runtime/runtime.ts";
import type { RelayOptions } from "../options.ts";
import type { Lease } from "../state/contexts.ts";
import { MAX_REMEMBERED, now } from "../state/episode-record.ts";
import { isBlank, type Tab } from "../tabs/tab.ts";
import { OpContext, unlessDialog } from "./op-context.ts";
import { closeTab, openTab } from "./tabs.ts";

const BLANK = "about:blank";
const OWN_SITE_MS = 60_000;
const OTHER_SITE_MS = 30_000;

/** Why no tab may be opened there, if none may. */
export function refusalOfUrl(url: string, { hosts }: RelayOptions): string | undefined {
  if (!URL.canParse(url)) return "it is not a URL";
  return new ParameterGuard(new FileRules({}), hosts && new HostList(hosts)).rule("Page.navigate", { url })?.why;
}

export function checkStartUrls(options: RelayOptions): void {
  const { startUrls = [], upstream, isolatedBy } = options;
  if (startUrls.length > 0 && upstream !== undefined)
    throw new UsageError("--start-url would replace the tabs of an --upstream browser, so it cannot go with that");
  if (startUrls.length > 0 && isolatedBy !== undefined)
    throw new UsageError(
      `no agent would get the tabs of --start-url: under ${isolatedBy} each works in a context of its own`,
    );
  const refusal = startUrls.map((url) => refusalOfUrl(url, options)).find(Boolean);
  if (refusal) throw new UsageError(`--start-url: ${refusal}`);
}

function siteOf(url: string, sites: Site[]): string | null {
  const { hostname } = new URL(url);
  const names = [hostname, hostname.replace(/^[^.]+/, "*")];
  return sites.find(({ domains }) => domains.some((domain) => names.includes(domain.toLowerCase())))?.name ?? null;
}

async function load(opContext: OpContext, tab: Tab, url: string): Promise<StartTab> {
  const site = siteOf(url, opContext.runtime.sites);
  const [began, ms] = [performance.now(), site === null ? OTHER_SITE_MS : OWN_SITE_MS];
  const over = new AbortController();
  const go = async (): Promise<string | null> => {
    if (url === BLANK && isBlank(tab.url)) return null;
    // A new tab's renderer may still be starting. Until it has answered once, it can load a page without telling us.
    await tab.link.call(tab.session, "Page.getFrameTree");
    const loaded = once(tab as never, "loaded", { signal: over.signal }).catch(ignore);
    const { errorText, loaderId } = await opContext.client.send("Page.navigate", { url }, tab.session);
    if (!errorText && loaderId) await loaded;
    return errorText || null;
  };
  // A page that has died never finishes loading.
  const died = Promise.race(["crashed", "closed"].map((name) => once(tab as never, name, { signal: over.signal })));
  const loading = unlessDialog(tab, go()).then((found) => found ?? null, messageOf);
  const error = await within(ms, Promise.race([loading, died.then(() => null, ignore)]), undefined);
  over.abort();
  const expression = 'performance.getEntriesByType("navigation")[0]?.responseStatus';
  const asked = () => tab.link.call(tab.session, "Runtime.evaluate", { expression, silent: true });
  const status = error === undefined || url === BLANK ? 0 : Number((await tab.ask(asked, undefined))?.result.value);
  return {
    tab: tab.id,
    url,
    load_ms: Math.round(performance.now() - began),
    outcome: error === undefined ? "timed_out" : error || status >= 400 ? "failed" : "loaded",
    final_url: error === undefined ? null : tab.url,
    status: status || null,
    error: error ?? null,
    site,
  };
}

/** Gives a context these tabs in place of those that it has, and waits for them to load. */
export async function replaceTabs(
  opContext: OpContext,
  lease: Lease | undefined,
  urls: string[],
  front = 0,
): Promise<StartTab[]> {
  const old = opContext.tabsIn(lease);
  // A tab that has been nowhere is as good as a new one, and much quicker.
  const tabs = old
    .filter(({ documents, url, crashed }) => documents === 0 && isBlank(url) && !crashed)
    .slice(0, urls.length);
  while (tabs.length < urls.length) tabs.push(await openTab(opContext, lease, BLANK, tabs.length > 0));
  await Promise.all(old.filter((tab) => !tabs.includes(tab)).map((tab) => closeTab(opContext, tab)));
  const inFront = tabs[front];
  if (inFront && inFront !== opContext.browser.tabs.front())
    await opContext.client.send("Target.activateTarget", { targetId: inFront.id });
  const loaded = await Promise.all(tabs.map((tab, index) => load(opContext, tab, urls[index] ?? BLANK)));
  if (tabs.some(({ crashed, goneWith }) => crashed || goneWith)) throw new Error("a tab crashed before all had loaded");
  return loaded;
}

/** Throws when a tab on one of the environment's own sites does not load. */
export async function loadStartTabs(runtime: RelayRuntime): Promise<void> {
  const { startUrls = [], upstream } = runtime.options;
  if (upstream !== undefined) return;
  const [at, urls] = [now(), startUrls.length > 0 ? [...startUrls] : [BLANK]];
  const tabs = await replaceTabs(await OpContext.unlogged(runtime), undefined, urls);
  pushRecent(runtime.history.startTabs, { at, tabs }, MAX_REMEMBERED);
  const failed = tabs.find(({ site, outcome }) => site !== null && outcome !== "loaded");
  if (failed)
    throw new Error(`the start tab on ${failed.site} did not load: ${failed.error ?? failed.status ?? failed.outcome}`);
}

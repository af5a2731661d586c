// What Playwright MCP's settings ask of the relay, which launches the browser in its place.
import { resolve } from "node:path";
import { UsageError } from "../../common/errors.ts";
import { isList } from "../../common/json.ts";
import { nameOf, type Proxy } from "../../drivers/playwright/supported-settings.ts";
import type { PlaywrightSettings } from "../../drivers/playwright/settings.ts";
import { FileRules, isInside, realPath } from "../../protocol/file-rules.ts";
import { isLoopback } from "../../relay/http/access.ts";
import type { RelayOptions } from "../../relay/index.ts";
import { type FlagName, longName, type Settings } from "./flags.ts";
import { storageStateValues } from "./storage-state.ts";

const LAUNCH = "browser.launchOptions";

/** Playwright's setting wins over a variable of tabtrail's. Two flags that disagree are refused. */
export function agreed<T>(settings: Settings, flag: FlagName, ours: T, key: string, theirs: T | undefined): T {
  if (theirs !== undefined && settings.wasGiven(flag) && ours !== theirs)
    throw new UsageError(`${longName(flag)} and ${nameOf(key)} contradict each other`);
  return theirs ?? ours;
}

function proxySwitches({ server, bypass = "" }: Proxy): string[] {
  const address = URL.parse(server.includes("://") ? server : `http://${server}`);
  if (!address) throw new UsageError(`${nameOf(`${LAUNCH}.proxy`)} must be a host or a URL`);
  const { protocol, host } = address;
  const bypassed = bypass.split(",").flatMap((each) => each.trim().replace(/^\./, "*.") || []);
  // Like Playwright, it sends loopback through the proxy too, unless the list names it.
  const loopback = bypassed.some(isLoopback) ? [] : ["<-loopback>"];
  return [`--proxy-server=${protocol}//${host}`, `--proxy-bypass-list=${[...loopback, ...bypassed].join(";")}`];
}

function launching(relay: RelayOptions, playwright: PlaywrightSettings, settings: Settings): Partial<RelayOptions> {
  const { userDataDir, launchOptions } = playwright.config.browser;
  const { args = [], channel, chromiumSandbox, env, executablePath, headless, ignoreDefaultArgs } = launchOptions;
  playwright.refuseAny(["browser.cdpHeaders", "browser.cdpTimeout"], "it goes with --cdp-endpoint");
  if (executablePath === "")
    playwright.refuse(`${LAUNCH}.channel`, `${channel} is not installed; install it, or leave this out`);
  if (chromiumSandbox && (settings.on("noSandbox") || process.getuid?.() === 0))
    playwright.refuse(`${LAUNCH}.chromiumSandbox`, "Chromium has no sandbox as root or with --no-sandbox");
  const { proxy } = playwright;
  const hasExtensions = userDataDir !== undefined || args.some((arg) => arg.startsWith("--load-extension"));
  return {
    chromium: agreed(settings, "chromium", relay.chromium, `${LAUNCH}.executablePath`, executablePath),
    headed: agreed(
      settings,
      "headed",
      relay.headed,
      `${LAUNCH}.headless`,
      headless === undefined ? undefined : !headless,
    ),
    chromiumArgs: [
      ...(chromiumSandbox === false ? ["--no-sandbox"] : []),
      ...(proxy ? proxySwitches(proxy) : []),
      ...args,
      ...(relay.chromiumArgs ?? []),
    ],
    omittedArgs: [
      ...(isList(ignoreDefaultArgs) ? ignoreDefaultArgs : []),
      ...(hasExtensions ? ["--disable-extensions"] : []),
    ],
    chromiumEnv: env,
    profileDir: userDataDir && resolve(userDataDir),
  };
}

function checkOutputDir(playwright: PlaywrightSettings, { logDir, filesDir }: RelayOptions): void {
  const { outputDir, outputMaxSize } = playwright.config;
  if (outputDir === undefined) return;
  const refusal = new FileRules({ protectedPaths: [logDir], filesDir }).refuseDownload(outputDir);
  if (refusal) playwright.refuse("outputDir", refusal);
  if (outputMaxSize && isInside(realPath(logDir), realPath(outputDir)))
    playwright.refuse("outputMaxSize", "it would delete the log; put --log-dir outside the output folder");
}

/** Throws a `UsageError` that names a setting which cannot go with tabtrail's own. */
export function withPlaywright(relay: RelayOptions, playwright: PlaywrightSettings, settings: Settings): RelayOptions {
  const { browser, webmcp } = playwright.config;
  const upstream = agreed(settings, "upstream", relay.upstream, "browser.cdpEndpoint", browser.cdpEndpoint);
  if (upstream !== undefined) playwright.refuseLaunching("the browser to connect to");
  if (relay.hosts) {
    const proxies = [`${LAUNCH}.proxy`, "browser.contextOptions.proxy", "browser.contextOptions.clientCertificates"];
    playwright.refuseAny(proxies, "it needs a proxy, which would lift the policy's hosts; leave one of the two out");
  }
  checkOutputDir(playwright, relay);
  return {
    ...relay,
    ...(upstream === undefined && launching(relay, playwright, settings)),
    upstream,
    upstreamHeaders: browser.cdpHeaders ? { ...relay.upstreamHeaders, ...browser.cdpHeaders } : relay.upstreamHeaders,
    upstreamTimeoutMs: browser.cdpTimeout,
    webmcp: agreed(settings, "webmcp", relay.webmcp, "webmcp", webmcp),
    secrets: [...(relay.secrets ?? []), ...playwright.secrets],
    credentials: storageStateValues(playwright),
    protectedPaths: [...(relay.protectedPaths ?? []), ...playwright.protectedPaths.map((path) => resolve(path))],
  };
}

import { isObject, type JsonObject } from "../../common/json.ts";

export interface Proxy {
  server: string;
  bypass?: string;
  password?: string;
}

interface LaunchOptions extends JsonObject {
  args?: string[];
  channel?: string;
  chromiumSandbox?: boolean;
  env?: Record<string, string>;
  executablePath?: string;
  headless?: boolean;
  ignoreDefaultArgs?: boolean | string[];
  proxy?: Proxy;
}

/** Playwright MCP's configuration, once its flags, variables and file are merged. */
export interface McpConfig extends JsonObject {
  browser: JsonObject & {
    isolated?: boolean;
    userDataDir?: string;
    cdpEndpoint?: string;
    cdpHeaders?: Record<string, string>;
    cdpTimeout?: number;
    initPage?: string[];
    launchOptions: LaunchOptions;
    contextOptions: JsonObject & { proxy?: Proxy };
  };
  server?: { port?: number | string; host?: string; allowedHosts?: string[] };
  timeouts?: { idle?: number };
  secrets?: Record<string, string>;
  configFile?: string;
  outputDir?: string;
  webmcp?: boolean;
}

const OTHER_BROWSER = "it would reach a browser outside the relay; give a CDP address with --cdp-endpoint";
const EXTENSION_ALONE = "it goes with --extension, which tabtrail does not serve; leave it out";
const NO_EFFECT = "it has no effect in Playwright MCP's own Chromium either; leave it out";

const each = (prefix: string, names: string): string[] => names.split(/\s+/).map((name) => prefix + name);

/** Keys that shape the browser's process, which the relay launches. */
export const LAUNCH_KEYS = [
  "browser.userDataDir",
  ...each("browser.launchOptions.", "args channel chromiumSandbox env executablePath headless ignoreDefaultArgs"),
];

const HONOURED_KEYS = new Set([
  ...LAUNCH_KEYS,
  ...each("browser.", "browserName cdpEndpoint cdpHeaders cdpTimeout initPage initScript isolated"),
  ...each("browser.launchOptions.", "artifactsDir downloadsPath proxy slowMo timeout tracesDir"),
  ...each(
    "browser.contextOptions.",
    `acceptDownloads baseURL bypassCSP clientCertificates colorScheme contrast deviceScaleFactor extraHTTPHeaders
    forcedColors geolocation hasTouch httpCredentials ignoreHTTPSErrors isMobile javaScriptEnabled locale
    locateOnlyVisible offline permissions proxy recordHar recordVideo reducedMotion screen serviceWorkers storageState
    strictSelectors timezoneId userAgent viewport defaultBrowserType`,
  ),
  ...each("server.", "allowedHosts host port"),
  ...each("network.", "allowedOrigins blockedOrigins"),
  ...each("timeouts.", "action expect idle navigation settle"),
  ...each(
    "",
    `$schema allowUnrestrictedFileAccess capabilities codegen configFile console.level filePaths ignoreRoots
    imageResponses outputDir outputMaxSize redactUrlParams saveSession secrets sharedBrowserContext snapshot.boxes
    snapshot.mode testIdAttribute webmcp`,
  ),
]);

const REFUSALS_BY_KEY = new Map([
  ...["extension", "browser.remoteEndpoint", "browser.remoteHeaders"].map((key) => [key, OTHER_BROWSER] as const),
  ...each("", "background sessionColor sessionName tabGroup").map((key) => [key, EXTENSION_ALONE] as const),
  ...[
    "saveVideo",
    "browser.contextOptions.logger",
    ...each("browser.launchOptions.", "firefoxUserPrefs handleSIGINT handleSIGTERM logger"),
  ].map((key) => [key, NO_EFFECT] as const),
  ["browser.launchOptions.handleSIGHUP", "tabtrail seals its log and stops on that signal; leave it out"],
]);

/** A refused switch that is off asks for nothing. */
const OFF_BY_KEY: JsonObject = { extension: false, background: false, tabGroup: true };

/** The flag and the variable that set a key, for messages. */
const FLAGS_BY_KEY: Record<string, string | undefined> = {
  allowedHosts: "--allowed-hosts",
  background: "--background",
  browserName: "--browser",
  cdpEndpoint: "--cdp-endpoint",
  cdpHeaders: "--cdp-header, PLAYWRIGHT_MCP_CDP_HEADERS",
  cdpTimeout: "--cdp-timeout",
  channel: "--browser",
  chromiumSandbox: "--sandbox",
  executablePath: "--executable-path",
  extension: "--extension",
  headless: "--headless",
  host: "--host",
  outputDir: "--output-dir",
  outputMaxSize: "--output-max-size",
  port: "--port",
  proxy: "--proxy-server",
  remoteEndpoint: "--endpoint, no variable",
  remoteHeaders: "--remote-header, PLAYWRIGHT_MCP_REMOTE_HEADERS",
  sessionColor: "--session-color",
  sessionName: "--session-name",
  storageState: "--storage-state",
  tabGroup: "--no-tab-group",
  userDataDir: "--user-data-dir",
  webmcp: "--no-webmcp, PLAYWRIGHT_MCP_WEBMCP",
};

export const variableOf = (flag: string): string =>
  `PLAYWRIGHT_MCP_${flag.slice(2).replaceAll("-", "_").toUpperCase()}`;

/** A key with the other names that it may have been given by. */
export function nameOf(key: string): string {
  const flag = FLAGS_BY_KEY[key.split(".").at(-1) ?? ""];
  if (flag === undefined) return key;
  return `${key} (${flag.includes(",") ? flag.replace(", no variable", "") : `${flag}, ${variableOf(flag)}`})`;
}

const GROUPS = /^(browser(\.(launch|context)Options)?|server|console|network|timeouts|snapshot)$/;

/** Each key that has a value, by its dotted name. */
export function valuesByKey(config: JsonObject, prefix = ""): Map<string, unknown> {
  return new Map(
    Object.entries(config).flatMap(([name, value]): [string, unknown][] => {
      if (GROUPS.test(prefix + name) && isObject(value)) return [...valuesByKey(value, `${prefix}${name}.`)];
      return value === undefined ? [] : [[prefix + name, value]];
    }),
  );
}

/** Why this key is never honoured. */
export function refusalOf(key: string, value: unknown): string | undefined {
  if (Number.isNaN(value)) return "it must be a number";
  if (HONOURED_KEYS.has(key) || OFF_BY_KEY[key] === value) return undefined;
  return (
    REFUSALS_BY_KEY.get(key) ?? "the pinned Playwright MCP has no such setting; check its spelling, or leave it out"
  );
}

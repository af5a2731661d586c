import type { JsonObject } from "../../common/json.ts";

/** The part of Playwright MCP's configuration that says which browser to use, once flags, variables and file are merged. */
export interface McpConfig {
  extension?: boolean;
  browser: JsonObject & {
    launchOptions: JsonObject & { args?: string[] };
    contextOptions: JsonObject & { viewport?: { width: number; height: number } | null };
  };
}

const OTHER_BROWSER = "it would reach a browser outside the relay; give tabtrail --upstream with a CDP address";
const CHROMIUM_ALONE = "tabtrail runs Chromium; name its program with --chromium";
const NOT_APPLIED = "Playwright MCP does not apply it to a browser that it reaches over CDP; leave it out";
const BY_SWITCH = "the relay launches the browser; pass Chromium's own switch with --chromium-arg";

/** Playwright MCP adds these by itself. */
const OWN_SWITCH = "--disable-blink-features=AutomationControlled";
const OWN_LAUNCH_OPTIONS = ["args", "channel", "chromiumSandbox", "headless"];

const FLAGS_BY_KEY: Record<string, string | undefined> = {
  browserName: "--browser",
  cdpEndpoint: "--cdp-endpoint",
  channel: "--browser",
  executablePath: "--executable-path",
  extension: "--extension",
  ignoreHTTPSErrors: "--ignore-https-errors",
  isolated: "--isolated",
  permissions: "--grant-permissions",
  proxy: "--proxy-server",
  remoteEndpoint: "--endpoint",
  serviceWorkers: "--block-service-workers",
  storageState: "--storage-state",
  userAgent: "--user-agent, --device or --mobile",
  userDataDir: "--user-data-dir",
};

/** Names the first setting that would bypass the relay or have no effect behind it. It quotes no value. */
export function refusedSetting({ extension, browser }: McpConfig): string | undefined {
  const { launchOptions, contextOptions } = browser;
  const { channel = "chrome", args = [], executablePath } = launchOptions;
  const others = (options: JsonObject, known: string[]): string[] =>
    Object.keys(options).filter((key) => options[key] !== undefined && !known.includes(key));
  const checks: [key: string, isGiven: unknown, why: string][] = [
    ["browser.remoteEndpoint", browser.remoteEndpoint, OTHER_BROWSER],
    ["browser.cdpEndpoint", browser.cdpEndpoint, OTHER_BROWSER],
    ["extension", extension, OTHER_BROWSER],
    ["browser.browserName", browser.browserName !== "chromium", CHROMIUM_ALONE],
    [
      "browser.launchOptions.channel",
      !/^(chrome|chromium|chrome-for-testing)$/.test(channel as string),
      CHROMIUM_ALONE,
    ],
    ["browser.launchOptions.executablePath", executablePath, CHROMIUM_ALONE],
    ["browser.launchOptions.args", args.some((arg) => arg !== OWN_SWITCH), BY_SWITCH],
    [
      "browser.isolated",
      browser.isolated,
      "each run has a fresh profile already; leave it out, or see --isolate-roles",
    ],
    ["browser.userDataDir", browser.userDataDir, "each run has a fresh profile; to keep one, use --upstream"],
  ];
  for (const key of others(launchOptions, OWN_LAUNCH_OPTIONS))
    checks.push([`browser.launchOptions.${key}`, true, BY_SWITCH]);
  for (const key of others(contextOptions, ["viewport"]))
    checks.push([`browser.contextOptions.${key}`, true, NOT_APPLIED]);

  const [key, , why] = checks.find(([, isGiven]) => isGiven) ?? [];
  const flag = FLAGS_BY_KEY[key?.split(".").at(-1) ?? ""];
  return key && `${key}${flag ? ` (${flag})` : ""} is refused: ${why}`;
}

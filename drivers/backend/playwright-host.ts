// The entry point of the Playwright MCP child, and the only file that relies on Playwright MCP's internals.
// It patches these things, then runs Playwright MCP's own command line:
// - Its HTTP server asks for no credentials and would outlive us. We add a token, and exit when stdin closes.
// - It applies no viewport or focus emulation to a browser that it reaches over CDP. We apply both.
// - Its settings can name another browser, or be ignored over CDP. We refuse those by name.
// - It does not say which element a selector matched, or which tab is current. We report both to the driver.
import { AsyncLocalStorage } from "node:async_hooks";
import { timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import { type IncomingMessage, Server, type ServerResponse } from "node:http";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { messageOf } from "../../common/errors.ts";
import { type McpConfig, refusedSetting } from "./playwright-settings.ts";

const expected = Buffer.from(`Bearer ${process.env.TABTRAIL_CHILD_TOKEN}`);
delete process.env.TABTRAIL_CHILD_TOKEN;

function isDriver({ headers }: IncomingMessage): boolean {
  const given = Buffer.from(headers.authorization ?? "");
  return given.length === expected.length && timingSafeEqual(given, expected);
}

const mcpSession = new AsyncLocalStorage<unknown>();
/** A session enters when it connects to the browser, and leaves when it disconnects. */
const contextsBySession = new Map<unknown, Context>();
const emit = Reflect.get(Server.prototype, "emit") as (this: Server, event: string, ...args: unknown[]) => boolean;
Server.prototype.emit = function (this: Server, event: string, ...args: unknown[]): boolean {
  if (event !== "request") return emit.call(this, event, ...args);
  const [request, response] = args as [IncomingMessage, ServerResponse];
  const session = request.headers["mcp-session-id"];
  if (!isDriver(request)) response.writeHead(403).end();
  else if (request.url === "/current-url") response.end(currentUrl(contextsBySession.get(session)));
  else return mcpSession.run(session, () => emit.call(this, event, ...args));
  return true;
};

process.stdin.on("end", () => process.exit(0)).resume();

interface Page {
  setViewportSize(size: { width: number; height: number }): Promise<void>;
  $: (this: Page, selector: string) => Promise<unknown>;
  locator(selector: string): { normalize(): Promise<{ toString(): string }> };
}
interface Context {
  pages(): Page[];
  on(event: "page", listener: (page: Page) => void): void;
  newCDPSession(page: Page): Promise<{ send(method: string, params: object): Promise<unknown> }>;
}
type Connect = (
  url: string,
  options: object,
) => Promise<{ contexts(): Context[]; on(event: "disconnected", listener: () => void): void }>;
/** Playwright MCP's own record of a page, which it stores on the page under a symbol. */
interface McpTab {
  context: { currentTab(): { page: { url(): string } } | undefined };
}

const cli = join(dirname(createRequire(import.meta.url).resolve("@playwright/mcp/package.json")), "cli.js");
const load = createRequire(cli);

/** Each internal that this file relies on, as it appears in Playwright's bundle. Most exist only once a page is open. */
const INTERNALS = {
  "chromium.connectOverCDP": /\.chromium\.connectOverCDP\(config\.browser\.cdpEndpoint/,
  "a page's tabSymbol": /Symbol\("tabSymbol"\)/,
  "Context.currentTab": /\bcurrentTab\(\) \{/,
  "the check of a selector by page.$": /\.page\.\$\(selector\)/,
  "Locator.normalize": /\basync normalize\(\)/,
  resolveCLIConfigForMCP: /\bresolveCLIConfigForMCP: \(\) =>/,
  PLAYWRIGHT_MCP_PING_TIMEOUT_MS: /\.PLAYWRIGHT_MCP_PING_TIMEOUT_MS\b/,
};

function missingInternals(): string[] {
  try {
    const bundle = readFileSync(load.resolve("playwright-core/lib/coreBundle"), "latin1");
    return Object.entries(INTERNALS).flatMap(([name, pattern]) => (pattern.test(bundle) ? [] : name));
  } catch {
    return ["playwright-core/lib/coreBundle"];
  }
}

function fail(why: string): never {
  process.stderr.write(`Error: ${why}\n`);
  process.exit(1);
}

const missing = missingInternals();
if (missing.length > 0)
  fail(`install the @playwright/mcp version that tabtrail pins; this one lacks ${missing.join(", ")}`);

/** Flags, variables and the config file, merged by Playwright MCP's own code. */
function userConfig(): Promise<McpConfig> {
  const { program } = load("playwright-core/lib/utilsBundle") as { program: Command };
  const { tools } = load("playwright-core/lib/coreBundle") as {
    tools: { decorateMCPCommand(command: Command): void; resolveCLIConfigForMCP(flags: object): Promise<McpConfig> };
  };
  const command = program.createCommand();
  tools.decorateMCPCommand(command);
  command.parseOptions(process.argv.slice(2));
  return tools.resolveCLIConfigForMCP(command.opts());
}

// A message about a config file may quote the file, so it is cut before any quotation.
const config = await userConfig().catch((error: unknown) => fail(messageOf(error).replace(/, (\.{3})?".*/s, "")));
const refused = refusedSetting(config);
if (refused) fail(refused);
process.env.PLAYWRIGHT_MCP_CDP_ENDPOINT = process.env.TABTRAIL_CHILD_CDP_URL;

// Playwright MCP would drop a session whose ping the driver answered late.
process.env.PLAYWRIGHT_MCP_PING_TIMEOUT_MS = "0";

const { chromium } = load("playwright-core") as { chromium: { connectOverCDP: Connect } };
const connect = chromium.connectOverCDP.bind(chromium);

function currentUrl(context: Context | undefined): string | undefined {
  const [page = {}] = context?.pages() ?? [];
  const key = Object.getOwnPropertySymbols(page).find(({ description }) => description === "tabSymbol");
  return key && (Reflect.get(page, key) as McpTab).context.currentTab()?.page.url();
}

/** Playwright MCP checks each selector with `$`. A snapshot would give role and name too, but would void the agent's refs. */
function reportSelectors(page: Page): void {
  const find = page.$;
  page.$ = async (selector) => {
    const session = mcpSession.getStore();
    const handle = await find.call(page, selector);
    const located = handle
      ? await page
          .locator(selector)
          .normalize()
          .catch(() => undefined)
      : undefined;
    if (located) process.stdout.write(`${JSON.stringify([session, selector, located.toString()])}\n`);
    return handle;
  };
}

async function prepare(context: Context, page: Page): Promise<void> {
  reportSelectors(page);
  try {
    const { viewport } = config.browser.contextOptions;
    if (viewport) await page.setViewportSize(viewport);
    // Without it a tab behind a popup draws nothing, and every click on it times out.
    await (await context.newCDPSession(page)).send("Emulation.setFocusEmulationEnabled", { enabled: true });
  } catch {
    // The tab has closed.
  }
}

chromium.connectOverCDP = async (url, options) => {
  const session = mcpSession.getStore();
  const browser = await connect(url, options);
  const [context] = browser.contexts();
  if (context) contextsBySession.set(session, context);
  browser.on("disconnected", () => contextsBySession.get(session) === context && contextsBySession.delete(session));
  context?.on("page", (page) => void prepare(context, page));
  await Promise.all(context?.pages().map((page) => prepare(context, page)) ?? []);
  return browser;
};

load(cli);

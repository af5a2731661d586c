import { readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { chromium } from "playwright-core";
import { checkOut } from "../../dist/cli/demo/scripted-agent.js";
import { SHOP_ACCOUNT, startShop } from "../../dist/cli/demo/shop.js";
import { chromiumUnderTest } from "../support/browsers.ts";
import { recordShop } from "../support/demo-run.ts";
import { startBrowser } from "../support/own-browser.ts";
import { CLI, mcpAgent } from "../support/service.ts";
import { tempFolder } from "../support/util.ts";
import { contendersOf, withContenders } from "./contenders.ts";
import { interleave, ratio, report, reportRatios, timed } from "./measure.ts";

async function buy(page, url) {
  await page.goto(`${url}/login`);
  await page.getByLabel("Email").fill(SHOP_ACCOUNT.email);
  await page.getByLabel("Password").fill(SHOP_ACCOUNT.password);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Add Compass" }).click();
  await page.getByLabel("Delivery address").fill("12 Ridge Road");
  await page.getByRole("button", { name: "Place order" }).click();
  await page.getByText("on its way").waitFor();
}

export async function flow() {
  const [shop, traced] = await Promise.all([startShop(), startBrowser()]);
  await withContenders(async (urls) => {
    const contenders = await contendersOf({ ...urls, tracing: traced.url }, async (url, name) => {
      const [context] = (await chromium.connectOverCDP(url)).contexts();
      const page = await context.newPage();
      page.on("dialog", (dialog) => dialog.accept());
      const path = join(tempFolder(), "trace.zip");
      return async () => {
        if (name === "tracing") await context.tracing.start({ screenshots: true, snapshots: true });
        const ms = await timed(() => buy(page, shop.url));
        if (name === "tracing") await context.tracing.stop({ path });
        return ms;
      };
    });
    reportRatios("a Playwright checkout", await interleave(contenders, 40), { relay: "at most 1.05" });
  });
  await Promise.all([shop.close(), traced.stop()]);
}

const PLAIN = [
  resolve("node_modules/@playwright/mcp/cli.js"),
  "--no-webmcp",
  "--headless",
  "--executable-path",
  chromiumUnderTest(),
];
if (process.getuid?.() === 0) PLAIN.push("--no-sandbox");

/** Each on stdio, with a Chromium of its own. */
export const SERVERS = {
  plain: PLAIN,
  tracing: [...PLAIN, "--caps=devtools"],
  tabtrail: [CLI, "mcp"],
  "--full": [CLI, "mcp", "--full"],
};

/** Plain Playwright MCP links to its snapshots, which its agent then reads. `marker` is in its processes' environment. */
export async function stdioAgent(args) {
  const [cwd, marker] = [tempFolder(), tempFolder()];
  const env = { ...process.env, TMPDIR: marker, PWTEST_SOCKETS_DIR: marker };
  const words = args[0] === PLAIN[0] ? [...args, "--user-data-dir", join(marker, "profile")] : args;
  const transport = new StdioClientTransport({ command: process.execPath, args: words, cwd, env, stderr: "ignore" });
  const agent = await mcpAgent(transport);
  const attempt = async (name, given) => {
    const { text, isError } = await agent.attempt(name, given);
    return { isError, text: text.replace(/\[Snapshot\]\((.+)\)/, (_, path) => readFileSync(join(cwd, path), "utf8")) };
  };
  if (args.includes("--caps=devtools")) await agent.call("browser_start_tracing");
  const callTool = async (request) => {
    const { text, isError } = await attempt(request.name, request.arguments);
    return { isError, content: [{ type: "text", text }] };
  };
  return { ...agent, attempt, callTool, marker, pid: transport.pid };
}

export async function session() {
  const shop = await startShop();
  const agents = [];
  const contenders = await contendersOf(SERVERS, async (args) => {
    const agent = await stdioAgent(args);
    agents.push(agent);
    return () => timed(() => checkOut(agent, shop.url));
  });
  const times = await interleave(contenders, 9);
  reportRatios("a ten-call MCP checkout, pictures on", times, { tabtrail: "at most 1.10" });
  report("  --full / tracing", ratio(times, "--full", "tracing"), "at most 1");
  await Promise.all([shop, ...agents].map((each) => each.close()));
}

export async function size() {
  const { logDir, commands } = await recordShop();
  const kilobytes = statSync(join(logDir, "browser-log.jsonl")).size / 1000;
  report(`the log of a ten-call checkout, ${commands.length} commands`, `${kilobytes.toFixed(1)} KB`, "at most 100 KB");
}

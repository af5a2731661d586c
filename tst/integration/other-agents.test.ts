import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CallLog } from "../../dist/drivers/index.js";
import { leaksOf } from "../support/leaks.ts";
import { canary } from "../support/secret-pages.ts";
import { CLI, mcpAgent, runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { until } from "../support/util.ts";

let site;
beforeAll(async () => (site = await startSite()));
afterAll(() => site.close());

test("chrome-devtools-mcp is bracketed, and its fill and fill_form obey the typing rule", async () => {
  const server = [
    "node_modules/.bin/chrome-devtools-mcp",
    "--browser-url",
    "{cdp_url}",
    "--no-usage-statistics",
    "--no-performance-crux",
  ];
  const env = { CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1", CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1" };
  const service = await serve(["--user", "devtools", "--", process.execPath, ...server], { env });
  const agent = await service.agent();
  const call = (tool, args) => agent.call(tool, { pageId: 1, ...args });
  const url = site.page(
    '<form action="/sink"><input name="n" aria-label="Name"><input name="w" type="password" aria-label="Word"><button>Go</button></form>',
  );

  // It sets a long value by script, with no input to check.
  const secrets = [canary(), canary(), canary() + "x".repeat(150)];
  for (const [round, secret] of secrets.entries()) {
    await call("navigate_page", { type: "url", url });
    const snapshot = await call("take_snapshot");
    const [name, word, go] = ["Name", "Word", "Go"].map(
      (label) => new RegExp(`uid=(\\S+) \\w+ "${label}"`).exec(snapshot)[1],
    );
    if (round === 0)
      for (const [uid, value] of [
        [name, "ada"],
        [word, secret],
      ])
        await call("fill", { uid, value });
    else
      await call("fill_form", {
        elements: [
          { uid: name, value: "ada" },
          { uid: word, value: secret },
        ],
      });
    await call("click", { uid: go });
    await until(() => site.received(secret));
  }
  expect(
    (await agent.attempt("take_snapshot", { pageId: 1, filePath: `${service.logDir}/browser-log.jsonl` })).text,
  ).toContain("refused by tabtrail");
  await service.stop();

  const { calls, commands, tabs } = await service.log();
  const argsOf = (name) => calls.filter(({ tool }) => tool === name).map(({ args }) => args);
  expect(argsOf("fill").map(({ value }) => value)).toEqual(["ada", { length: secrets[0].length }]);
  expect(argsOf("fill_form").map(({ elements }) => elements[1].value)).toEqual(
    secrets.slice(1).map(({ length }) => ({ length })),
  );
  expect(new Set(commands.map(({ who }) => who))).toEqual(new Set(["devtools"]));
  expect(tabs.filter((tab) => tab.event === "navigated" && tab.url.includes("/sink")).map((tab) => tab.for)).toEqual(
    calls.filter(({ tool }) => tool === "click").map(({ seq }) => seq),
  );
  expect(secrets.flatMap((secret) => leaksOf(secret, service.everythingWritten()))).toEqual([]);
  await until(() => service.processes().length === 0);
});

describe("with nothing but its user's token", () => {
  let service;
  beforeAll(async () => (service = await serve()));
  afterAll(() => service.stop());

  test("the bracket passes on what its work returns or throws", async () => {
    const log = new CallLog({
      url: service.url,
      user: "shopper",
      token: (await service.relay.cdp({ user: "shopper" })).token,
      role: "buyer",
    });
    const error = new Error("out of stock");
    expect(await log.call("count", {}, () => 3, { acts: false, id: "call_1" })).toBe(3);
    await expect(log.call("buy", {}, () => Promise.reject(error))).rejects.toBe(error);
    expect((await service.log()).calls.slice(-2)).toMatchObject([
      { who: "buyer", tool: "count", call: "call_1", acts: false, ok: true },
      { tool: "buy", ok: false, error: "out of stock" },
    ]);
  });

  test("mcp --relay drives the relay's browser, and ends its open call when it is stopped", async () => {
    const { token } = await service.relay.cdp({ user: "remote" });
    const args = [CLI, "mcp", "--relay", service.url, "--user", "remote", "--role", "visitor"];
    const agent = await mcpAgent(
      new StdioClientTransport({ command: process.execPath, args, env: { ...process.env, TABTRAIL_TOKEN: token } }),
    );
    await agent.call("browser_navigate", { url: site.page("<button>Behind another tab</button>") });
    const { calls, commands } = await service.log();
    await (await service.cdp()).newTab();
    await agent.call("browser_click", { target: "button" });
    expect(calls.at(-1)).toMatchObject({ who: "visitor", tool: "browser_navigate", ok: true });
    expect(commands.findLast(({ method }) => method === "Page.navigate")).toMatchObject({
      who: "remote",
      for: calls.at(-1).seq,
    });

    const waiting = agent.attempt("browser_wait_for", { time: 25 }).catch(() => {});
    await until(async () => (await service.relay.record()).calls.length === 1);
    await Promise.all([agent.close(), waiting]);
    expect(await service.find("calls", ({ tool }) => tool === "browser_wait_for")).toMatchObject({
      ok: false,
      reason: expect.stringMatching(/interrupted|cancelled/),
    });
  });

  test("mcp --relay says so when the token is wrong", async () => {
    expect(await runCli(["mcp", "--relay", service.url, "--token", "wrong"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("does not accept the token"),
    });
  });
});

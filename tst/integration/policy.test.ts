import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { policyFile, rule, serveWith } from "../support/policy.ts";
import { checker } from "../support/schemas.ts";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { fileLines } from "../support/util.ts";

let site;
beforeAll(async () => {
  site = await startSite();
});
afterAll(() => site.close());

const hit = (name) => ({ function: `() => fetch("/hit-${name}")` });
const buttonPage = (name) => site.page(`<button onclick="fetch('/hit-${name}')">Go</button>`);

describe("with roles and rules", () => {
  let service;
  let shopper;
  const as = (role, token = "for-anyone") => service.agent({ role, headers: { authorization: `Bearer ${token}` } });
  beforeAll(async () => {
    const rules = [
      rule("no-scripts", 'tool == "browser_evaluate"', "deny"),
      rule("no-admin", 'tool == "browser_click" && url.contains("admin")', "deny"),
    ];
    const roles = { shopper: ["*"], reviewer: ["browser_snapshot"] };
    service = await serveWith({ roles, rules, trust_claimed_roles: true }, [
      "--mcp-token",
      "for-anyone",
      "--mcp-token",
      "reviewer=for-reviewers",
    ]);
    shopper = await as("shopper");
    await shopper.call("browser_navigate", { url: buttonPage("plain") });
  });
  afterAll(() => service.stop());

  test("a denied call is a result with the marker, an entry with its rule, and no command", async () => {
    const before = (await service.log()).commands.length;
    expect(await shopper.attempt("browser_evaluate", hit("script"))).toMatchObject({
      isError: true,
      text: '[refused by tabtrail] browser_evaluate was not run: rule "no-scripts" denies it',
    });
    const { calls, commands } = await service.log();
    expect(calls.at(-1)).toMatchObject({
      ok: false,
      reason: "refused",
      rule: "no-scripts",
      decision: "denied",
      args: hit("script"),
    });
    expect(commands.length).toBe(before);
    await shopper.call("browser_click", { target: "button" });
    expect([site.received("hit-script"), site.received("hit-plain")]).toEqual([false, true]);
  });

  test("url is the caller's current tab, whichever others are open and however it got there", async () => {
    await shopper.call("browser_tabs", {
      action: "new",
      url: site.page(
        `<button onclick="fetch('/hit-admin')">Go</button><script>history.pushState(null, "", "/admin")</script>`,
      ),
    });
    await shopper.call("browser_tabs", { action: "list" });
    expect((await shopper.attempt("browser_click", { target: "button" })).text).toContain('rule "no-admin"');
    await shopper.call("browser_tabs", { action: "select", index: 0 });
    await shopper.call("browser_click", { target: "button" });
    expect(site.received("hit-admin")).toBe(false);
  });

  test("a role sees and runs the tools that it holds, and a token's role beats any claim", async () => {
    const [stranger, bound] = [await as("stranger"), await as("shopper", "for-reviewers")];
    const names = async ({ client }) => (await client.listTools()).tools.map(({ name }) => name);
    expect([await names(stranger), await names(bound)]).toEqual([[], ["browser_snapshot"]]);
    const meta = { "agentenv.io/role": "shopper" };
    expect((await bound.attempt("browser_navigate", { url: `${site.origin}/hit-role` }, { meta })).text).toMatch(
      /^\[refused by tabtrail\] browser_navigate.*"roles"/,
    );
    expect((await service.log()).calls.at(-1)).toMatchObject({ who: "reviewer", rule: "roles", reason: "refused" });
    await bound.call("browser_snapshot");
    expect(site.received("hit-role")).toBe(false);
  });

  test("log shows refusals in words, and every line fits the schema", async () => {
    expect((await runCli(["log", service.logDir, "--failed"])).stdout).toMatch(
      /Run a script.*refused.*rule no-scripts: denied/s,
    );
    expect(fileLines(service.logDir).flatMap(checker("log-line"))).toEqual([]);
  });

  test("a call that cannot be logged is refused", async () => {
    rmSync(join(service.logDir, "browser-log.jsonl"));
    await expect.poll(async () => (await fetch(`${service.url}/healthz`)).status, { timeout: 30_000 }).toBe(503);
    expect((await shopper.attempt("browser_navigate", { url: `${site.origin}/hit-unlogged` })).text).toMatch(
      /^\[refused by tabtrail\].*log cannot be written/,
    );
    expect(site.received("hit-unlogged")).toBe(false);
  });
});

test("a bad policy stops the start and names the place", async () => {
  const { code, stderr } = await runCli(["serve", "--port", "0", "--policy", policyFile({ rule: [] })]);
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/^tabtrail: \S+policy.json, line 1, column 2: unknown field "rule"\n$/),
  ]);
});

describe("the stop switch", () => {
  let service;
  beforeAll(async () => {
    service = await serve();
  });
  afterAll(() => service.stop());

  test("halts acting calls and commands, lets reading go on, and is on record", async () => {
    const [agent, cdp] = [await service.agent(), await service.cdp()];
    await agent.call("browser_navigate", { url: buttonPage("resumed") });
    const tab = await cdp.attach((await service.relay.record()).tabs[0].id);
    await service.relay.pause("looks odd");

    expect((await agent.attempt("browser_navigate", { url: `${site.origin}/hit-paused` })).text).toMatch(
      /^\[refused by tabtrail\].*paused/,
    );
    await expect(tab.evaluate("fetch('/hit-paused')")).rejects.toThrow(/paused/);
    await expect(service.inCall({ acts: false }, () => tab.click(20, 20))).rejects.toThrow(/paused/);
    expect([await agent.call("browser_snapshot"), (await service.relay.record()).paused]).toEqual([
      expect.stringContaining('button "Go"'),
      true,
    ]);
    expect(site.received("hit-paused") || site.received("hit-resumed")).toBe(false);

    await service.relay.resume();
    await agent.call("browser_click", { target: "button" });
    expect(site.received("hit-resumed")).toBe(true);
    expect((await service.log()).calls[1]).toMatchObject({
      tool: "browser_navigate",
      reason: "refused",
      rule: "paused",
    });
    expect((await runCli(["log", service.logDir])).stdout).toMatch(
      /The operator paused the run: looks odd.*The operator resumed the run/s,
    );
    expect(fileLines(service.logDir).flatMap(checker("log-line"))).toEqual([]);
  });

  test("a call that it catches under way leaves the page usable afterwards", async () => {
    const agent = await service.agent();
    const navigating = agent.attempt("browser_navigate", { url: site.page('<img src="/gate"><button>Later</button>') });
    await expect.poll(() => site.received("/gate"), { timeout: 30_000 }).toBe(true);
    await service.relay.pause();
    await site.openGate();
    await navigating;
    await service.relay.resume();
    expect(await agent.call("browser_snapshot")).toContain('button "Later"');
  });

  test("is not for a user's token", async () => {
    const { token } = await service.relay.cdp({ user: "raw" });
    const response = await fetch(`${service.url}/agentenv/ext/browser/resume`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
    });
    expect(response.status).toBe(403);
  });
});

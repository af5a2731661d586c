import { describe, expect, test } from "vitest";
import { connectCdp } from "../support/cdp.ts";
import { until } from "../support/util.ts";
import {
  asCall,
  attempt,
  BAD_PARAMS,
  BAD_VALUE,
  clickCorner,
  CORNER,
  failure,
  linesOf,
  op,
  rpc,
  show,
  untilPage,
  useServer,
  world,
} from "./server.ts";

useServer();

const OPS = {
  POST: `cdp calls/begin calls/end sites/set navigate history dialog/answer files/choose page/input tabs/open
    tabs/activate tabs/close cookies/get cookies/set cookies/delete local_storage/get local_storage/set
    local_storage/clear downloads/get contexts/lease contexts/grant contexts/release`.split(/\s+/),
  GET: "log network record page/viewport page/state page/capture tabs/list downloads/list contexts/list".split(" "),
};
const ALL = [...OPS.POST, ...OPS.GET];

test("the card has the 31 ops, the data plane and the browser's facts", async () => {
  expect(ALL).toHaveLength(31);
  for (const [method, names] of Object.entries(OPS)) {
    for (const name of names)
      expect(world.methods[name]).toMatchObject({
        method,
        endpoint: `/agentenv/ext/browser/${name}`,
        request: { type: "object" },
      });
  }
  const { operations, extensions } = world.card.capabilities;
  expect(operations.toSorted()).toEqual(["data/add", "data/get", "data/reset"]);
  expect(extensions.map(({ uri }) => uri)).toContain("urn:agentenv:intake/v1");
  expect(extensions.find(({ params }) => params?.methods === world.methods).params).toMatchObject({
    endpoint: "/agentenv/ext/browser",
    chromium: expect.stringMatching(/\d+\.\d+/),
    clock: "real",
    mode: "headless",
    window: await op("page/viewport"),
  });
});

test("nothing runs without the bearer, or with a CDP token", async () => {
  const token = /\/cdp\/([^/]+)/.exec((await op("cdp", { user: "u" })).http_url)[1];
  for (const authorization of ["", "Bearer wrong", `Bearer ${token}`]) {
    // tabtrail answers 403, and lets a user's token bracket that user's calls.
    for (const name of ALL.filter((each) => !each.startsWith("calls/") || !authorization.includes(token)))
      expect(await failure(name, {}, { authorization })).toMatch(/^(401 unauthorized|403 permission_denied)$/);
    expect([401, 403]).toContain((await rpc({ method: "data/get" }, { authorization })).status);
  }
});

describe("input", () => {
  test("an unknown field is refused by every op", async () => {
    for (const name of ALL) expect([name, await failure(name, { surprise: "1" })]).toEqual([name, BAD_PARAMS]);
  });

  test.each([
    ["bad JSON", "navigate", '{"url":'],
    ["a list", "navigate", "[]"],
    ["a missing field", "navigate", ""],
    ["text that is no boolean", "tabs/open", { background: "perhaps" }],
    ["text that is no number", "log", { after: "soon" }],
  ])("%s is invalid_params", async (_what, name, input) => {
    expect(await failure(name, input)).toBe(BAD_PARAMS);
  });

  test("an empty body is {}, null is absent, and text converts", async () => {
    expect(await op("cookies/get", "")).toEqual({ cookies: [] });
    const { tab } = await op("tabs/open", { url: null, context: null, background: "YES" });
    for (const every of ["true", "1", "On", "no"])
      expect((await op("tabs/list", { every })).tabs.find(({ id }) => id === tab).active).toBe(false);
    await op("contexts/lease", { label: "123" });
    expect(await op("tabs/list", { context: "123" })).toEqual({ tabs: [] });
  });

  test.each([
    ["cdp", { user: "u" }],
    ["tabs/list", {}],
    ["tabs/open", {}],
    ["tabs/activate", { tab: "x" }],
    ["tabs/close", { tab: "x" }],
    ["cookies/get", {}],
    ["cookies/set", { cookies: [] }],
    ["cookies/delete", {}],
    ["local_storage/get", {}],
    ["local_storage/set", { origins: [] }],
    ["local_storage/clear", {}],
    ["downloads/list", {}],
    ["downloads/get", { guid: "x" }],
    ["contexts/grant", { user: "u" }],
  ])("%s of a context that is not leased is 404", async (name, input) => {
    expect(await failure(name, { ...input, context: "nobody" })).toBe("404 target_unavailable");
  });
});

describe("cdp", () => {
  test("gives a user one address, which serves the browser", async () => {
    const { http_url, ws_url } = await op("cdp", { user: "ann" });
    expect((await op("cdp", { user: "ann" })).ws_url).toBe(ws_url);
    expect((await op("cdp", { user: "bob" })).ws_url).not.toBe(ws_url);
    const version = await (await fetch(`${http_url.replace(/\/$/, "")}/json/version`)).json();
    expect(version.webSocketDebuggerUrl).toBe(ws_url);
    expect((await fetch(`${world.url}/cdp/guess/json/version`)).status).toBe(403);

    const client = await connectCdp(ws_url);
    expect(await client.request("Target.createTarget", { url: "file:///etc/passwd" })).toMatchObject({
      error: { code: -32000 },
    });
    expect(await client.send("Browser.close")).toEqual({});
    expect(await client.closed).toBe(1000);
    expect((await op("record")).cdp_connections.at(-1)).toMatchObject({
      user: "ann",
      closed_at: expect.any(String),
      guarded: [
        { method: "Target.createTarget", did: "refused" },
        { method: "Browser.close", did: "closed" },
      ],
    });
  });

  test("shapes an address by X-Forwarded-* and by origin", async () => {
    const forwarded = { "X-Forwarded-Proto": "https", "X-Forwarded-Host": "hub.test", "X-Forwarded-Prefix": "/svc/b" };
    const behind = await op("cdp", { user: "a" }, forwarded);
    expect(behind.http_url).toMatch(/^https:\/\/hub\.test\/svc\/b\/cdp\//);
    expect(behind.ws_url).toMatch(/^wss:\/\/hub\.test\/svc\/b\/cdp\/[^/]+\/devtools\/browser/);
    const { http_url } = await op("cdp", { user: "b", origin: "http://inside.test:81/x" }, forwarded);
    const [, token] = /^http:\/\/inside\.test:81\/x\/svc\/b\/cdp\/([^/]+)/.exec(http_url);
    const version = await (await fetch(`${world.url}/cdp/${token}/json/version`)).json();
    expect(version.webSocketDebuggerUrl).toMatch(/^ws:\/\/inside\.test:81\/x\//);
    for (const origin of ["ftp://a.test", "http://a.test?x", "http://a.test#x", "http://u:p@a.test", "a.test"])
      expect(await failure("cdp", { user: "c", origin })).toBe(BAD_VALUE);
  });
});

describe("the log", () => {
  test("a call takes its user's commands, and ends once", async () => {
    const client = await connectCdp((await op("cdp", { user: "u" })).ws_url);
    expect(await failure("calls/begin", { user: "u" })).toBe(BAD_VALUE);
    let entry;
    const lines = await linesOf(async () => {
      ({ entry } = await op("calls/begin", { user: "u" }, asCall("open", "")));
      await client.send("Target.createTarget", { url: "about:blank" });
      await op("calls/end", { entry, ok: true, error: null });
    });
    expect(await failure("calls/end", { entry, ok: true })).toBe(BAD_VALUE);
    expect(lines).toMatchObject([
      { seq: entry, action: { via: "mcp", who: "pilot", tool: "open", ok: true } },
      { action: { via: "cdp", who: "u", method: "Target.createTarget", for: entry } },
      { tab: { event: "opened", by: "command", for: entry } },
    ]);
  });

  test("a call that is never ended fails at within_s", async () => {
    const { entry } = await op("calls/begin", { user: "u", within_s: 0.1 }, asCall("wait", "w"));
    const line = await until(async () => (await op("log", { after: entry - 1 })).lines[0]);
    expect(line).toMatchObject({ seq: entry, action: { ok: false } });
  });

  test("an op that acts is a line, and one that reads is a line under a tool call alone", async () => {
    const url = world.site.page("");
    const lines = await linesOf(async () => {
      await op("navigate", { url });
      await untilPage((state) => state.url === url);
      await op("page/state", {}, { "AgentEnv-Tool-Call": "%%%" });
      await op("page/state", {}, asCall("computer_screenshot", "c1", { unused: 1 }));
      await attempt("history", { direction: "forward" });
    });
    const { tab } = await op("page/state");
    expect(lines).toMatchObject([
      { action: { via: "agentenv", op: "navigate", acts: true, ok: true, tab, params: { url } } },
      { tab: { event: "navigated", id: tab, url, by: "agentenv" } },
      {
        action: {
          via: "mcp",
          op: "page/state",
          who: "pilot",
          tool: "computer_screenshot",
          call: "c1",
          acts: false,
          tab,
          url,
        },
      },
      { action: { via: "agentenv", op: "history", ok: false, error: expect.any(String) } },
    ]);
    expect(lines[2].action).not.toHaveProperty("args");
    expect(lines[2].action).not.toHaveProperty("params");
  });

  test("what a pixel call causes is its own", async () => {
    await show(`<a href="/next" ${CORNER}>go</a>`);
    const [{ seq, action }, { tab }] = await linesOf(async () => {
      await clickCorner(asCall("computer_click", "c2", { x: 20, y: 20 }));
      await untilPage(({ url }) => url.endsWith("/next"));
    });
    expect(action).toMatchObject({
      via: "mcp",
      op: "page/input",
      args: { x: 20, y: 20 },
      params: { events: [{ params: { x: 20 } }, {}] },
    });
    expect(tab).toMatchObject({ event: "navigated", by: "command", entry: seq, via: "mcp", who: "pilot" });
  });

  test("network gives each request as a pair of lines, and pages by seq", async () => {
    const url = await show(
      "<script>fetch('/note', { method: 'POST', body: new URLSearchParams({ a: 'tea' }) })</script>",
    );
    const all = async () => (await op("network")).lines;
    const opening = await until(async () => (await all()).find(({ open }) => open?.request?.url.endsWith("/note")));
    expect(opening.open).toMatchObject({
      kind: "exchange",
      request: { method: "POST", body: { size: 5, base64: btoa("a=tea") } },
    });
    const ending = await until(async () => (await all()).find(({ end }) => end?.id === opening.open.id));
    expect(ending.end.response.status).toBe(200);
    const lines = await all();
    expect(lines.some(({ open }) => open?.request?.url === url)).toBe(true);
    for (const [index, { seq }] of lines.entries())
      expect(await op("network", { after: seq })).toEqual({
        lines: lines.slice(index + 1),
        last: lines.at(-1).seq,
        more: false,
      });
  });
});

test("sites/set takes named domains", async () => {
  expect(await op("sites/set", { sites: [{ name: "shop", domains: ["*.shop.test"] }] })).toEqual({});
  for (const site of [
    { name: "", domains: ["a"] },
    { name: "a", domains: [] },
    { name: "a", domains: ["a"], more: 1 },
  ])
    expect(await failure("sites/set", { sites: [site] })).toBe(BAD_VALUE);
  await op("sites/set", { sites: [] });
});

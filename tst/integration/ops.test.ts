import { get } from "node:http";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BrowserClient } from "../../protocol/index.ts";
import { encodeToolCall } from "../../protocol/call-headers.ts";
import { connectCdp } from "../support/cdp.ts";
import { checker } from "../support/schemas.ts";
import { CONTROL_TOKEN, serve } from "../support/service.ts";
import { fileLines } from "../support/util.ts";

let service;
beforeAll(async () => (service = await serve([], { env: { ENVIRONMENT_NAME: "shop-eval" } })));
afterAll(() => service.stop());

const UNLOGGED_OPS = [
  ...["settings", "register", "begin", "activate", "end", "tabs", "preview", "ask"].map((op) => `calls/${op}`),
  "control/release",
  "log",
  "network",
  "record",
];
const TOOL_CALL = { "AgentEnv-Tool-Call": encodeToolCall({ tool: "t", call: "c" }) };

async function op(name, body, headers = {}) {
  const response = await fetch(`${service.url}/agentenv/ext/browser/${name}`, {
    headers: { authorization: `Bearer ${CONTROL_TOKEN}`, "content-type": "application/json", ...headers },
    ...(body !== undefined && { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) }),
  });
  return { status: response.status, body: await response.json() };
}

const refusal = (status, code) => ({
  status,
  body: { ok: false, error: { code, message: expect.any(String), retryable: status === 429, applied: "no" } },
});

test("the card names the environment, the tools and exactly the ops that are served", async () => {
  const card = await (await fetch(`${service.url}/.well-known/agent-env.json`)).json();
  expect(checker("card")(card)).toEqual([]);
  expect(card).toMatchObject({ name: "shop-eval", additionalInterfaces: [{ url: "/mcp", transport: "mcp" }] });
  expect(card.capabilities.tools.map(({ name }) => name)).toContain("browser_click");
  const [{ uri, params }] = card.capabilities.extensions;
  expect(uri).toBe("urn:agentenv:browser/v1");
  expect(Object.keys(params.methods)).toEqual(expect.arrayContaining(["cdp", ...UNLOGGED_OPS]));
  for (const { method, endpoint } of Object.values(params.methods)) {
    expect(
      (await fetch(service.url + endpoint, { method, headers: { authorization: `Bearer ${CONTROL_TOKEN}` } })).status,
    ).not.toBe(404);
  }
});

test("a call's entry is built from the headers with a URL's credentials redacted, and no op is an entry", async () => {
  await service.log();
  const before = fileLines(service.logDir).length;
  const args = { url: "https://ada:hunter2@shop.test/a?q=tea&access_token=abc123" };
  const headers = {
    "AgentEnv-Tool-Call": encodeToolCall({ tool: "browser_navigate", call: "toolu_9", args }),
    "AgentEnv-Role": "buyer",
  };
  const { entry } = (await op("calls/begin", { user: "u", held: true }, headers)).body;
  const record = (await op("record")).body;
  expect(checker("record.response")(record)).toEqual([]);
  expect(record.calls).toEqual([
    { entry, user: "u", who: "buyer", tool: "browser_navigate", call: "toolu_9", held: true },
  ]);
  expect(await op("calls/activate", { entry })).toEqual({ status: 200, body: {} });
  expect(await op("calls/end", { entry, ok: true, meta: { step: 3 } })).toEqual({ status: 200, body: {} });

  const page = (await op(`log?after=${entry - 1}`)).body;
  expect(checker("log.response")(page)).toEqual([]);
  expect(page).toEqual({ lines: fileLines(service.logDir).slice(before), last: entry, more: false });
  const url = "https://ada:<redacted>@shop.test/a?q=tea&access_token=<redacted>";
  expect(page.lines).toMatchObject([
    {
      seq: entry,
      action: { via: "mcp", who: "buyer", call: "toolu_9", acts: true, ok: true, args: { url }, meta: { step: 3 } },
    },
  ]);
});

test("arguments too long for the header arrive whole", async () => {
  const args = { values: ["v".repeat(30_000), "w".repeat(70_000)] };
  const entry = await service.inCall({ tool: "browser_select_option", args }, async () => {});
  const { values } = (await service.find("calls", ({ seq }) => seq === entry)).args;
  expect(values).toEqual([args.values[0], { cut: "w".repeat(65_536), length: 70_000 }]);
});

describe("bad input", () => {
  test.each([
    ["a begin without the header", "calls/begin", { user: "u" }, {}, "invalid_argument"],
    ["an unreadable header", "calls/begin", { user: "u" }, { "AgentEnv-Tool-Call": "%%%" }, "invalid_argument"],
    ["an end of an unknown entry", "calls/end", { entry: 99999, ok: true }, {}, "invalid_argument"],
    ["bad JSON", "calls/begin", '{"user":', TOOL_CALL, "invalid_params"],
    ["a missing field", "calls/end", { entry: 1 }, {}, "invalid_params"],
    ["an unknown field", "cdp", { user: "u", admin: true }, {}, "invalid_params"],
    ["a number as a string", "calls/end", { entry: "1", ok: true }, {}, "invalid_params"],
    ["within_s past 3,600", "calls/begin", { user: "u", within_s: 3601 }, TOOL_CALL, "invalid_params"],
    ["args past 1 MiB", "calls/begin", { user: "u", args: { a: "x".repeat(1_100_000) } }, TOOL_CALL, "invalid_params"],
    ["a body past 2 MiB", "cdp", { user: "x".repeat(2_200_000) }, {}, "invalid_params"],
    [
      "deep nesting",
      "calls/begin",
      `{"user":"u","args":{"a":${"[".repeat(50_000)}${"]".repeat(50_000)}}}`,
      TOOL_CALL,
      "invalid_params",
    ],
    ["a bad query", "log?after=-1", undefined, {}, "invalid_params"],
  ])("%s is refused", async (_name, name, body, headers, code) => {
    expect(await op(name, body, headers)).toEqual(refusal(400, code));
  });

  test("the 257th open call of a user gets 429, and an entry ends once", async () => {
    const entries = [];
    for (let i = 0; i < 256; i++) entries.push((await op("calls/begin", { user: "many" }, TOOL_CALL)).body.entry);
    expect(await op("calls/begin", { user: "many" }, TOOL_CALL)).toEqual(refusal(429, "limit_exceeded"));
    for (const entry of entries) await op("calls/end", { entry, ok: true });
    expect(await op("calls/end", { entry: entries[0], ok: true })).toEqual(refusal(400, "invalid_argument"));
  });

  test("of any shape gets an answer in the protocol, and a CDP client is undisturbed", async () => {
    const bystander = await service.cdp();
    const fields = fc.dictionary(
      fc.constantFrom("user", "entry", "ok", "args", "meta", "error", "held", "__proto__"),
      fc.jsonValue({ maxDepth: 3 }),
    );
    const nearlyRight = fields.map((rest) => ({ user: "fuzz", within_s: 0.01, ...rest }));
    const header = fc.oneof(
      fc.constant(TOOL_CALL["AgentEnv-Tool-Call"]),
      fc.base64String(),
      fc.object().map((args) => encodeToolCall({ tool: "t", args })),
    );
    const names = fc.constantFrom("cdp", "calls/begin", "calls/activate", "calls/end");
    const property = fc.asyncProperty(
      names,
      fc.oneof(fc.string(), fc.json(), fields, nearlyRight),
      header,
      async (name, body, call) => {
        const answer = await op(name, body, { "AgentEnv-Tool-Call": call });
        expect([200, 400]).toContain(answer.status);
        expect(checker(answer.status === 200 ? `${name.replace("/", "-")}.response` : "error")(answer.body)).toEqual(
          [],
        );
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 500 });
    expect(await bystander.send("Browser.getVersion")).toHaveProperty("product");
    expect(fileLines(service.logDir).flatMap(checker("log-line"))).toEqual([]);
  });
});

describe("who gets in", () => {
  const statusOf = (path, headers) =>
    new Promise((resolve) => get(service.url + path, { headers }, (response) => resolve(response.resume().statusCode)));

  test.each(["", "Bearer wrong", CONTROL_TOKEN])("the ops refuse the authorization %j", async (authorization) => {
    expect(await op("record", undefined, { authorization })).toEqual(refusal(403, "permission_denied"));
    expect(await op("cdp", { user: "u" }, { authorization })).toEqual(refusal(403, "permission_denied"));
  });

  test("a user's token serves for that user's calls and nothing else", async () => {
    const { token } = await service.relay.cdp({ user: "ann" });
    const ann = new BrowserClient({ url: service.url, token });
    await ann.end({ entry: await ann.begin({ user: "ann", tool: "t", call: "c" }), ok: true });
    const entry = await service.relay.begin({ user: "bob", tool: "t", call: "c" });
    const attempts = [
      ann.begin({ user: "bob", tool: "t", call: "c" }),
      ann.end({ entry, ok: true }),
      ann.activate(entry),
      ann.log(),
      ann.record(),
      ann.cdp({ user: "ann" }),
    ];
    expect((await Promise.allSettled(attempts)).map(({ reason }) => reason?.code)).toEqual(
      Array(6).fill("permission_denied"),
    );
    await service.relay.end({ entry, ok: true });
  });

  test("a foreign Origin is refused everywhere", async () => {
    const { http_url, ws_url } = await service.relay.cdp({ user: "raw" });
    const paths = [
      "/healthz",
      "/.well-known/agent-env.json",
      "/mcp",
      "/agentenv/ext/browser/record",
      `${new URL(http_url).pathname}/json/version`,
    ];
    for (const origin of ["http://evil.test", "null", "http://127.0.0.1:1"]) {
      for (const path of paths)
        expect(await statusOf(path, { origin, authorization: `Bearer ${CONTROL_TOKEN}` })).toBe(403);
      await expect(connectCdp(ws_url, { origin })).rejects.toThrow("403");
    }
  });

  test("a browser steered to our own port can do nothing there", async () => {
    const tab = await (await service.cdp()).newTab(`${service.url}/healthz`);
    await tab.send("Page.setBypassCSP", { enabled: true });
    await tab.goto(`${service.url}/healthz`);
    const attempt = "fetch('/mcp', { method: 'POST', body: '{}' }).then((response) => response.status, () => 403)";
    expect(await tab.evaluate(attempt)).toBe(403);
  });

  test("on loopback /mcp refuses a foreign Host", async () => {
    expect(await statusOf("/mcp", { host: "rebound.test" })).toBe(403);
    expect(await statusOf("/mcp", { host: "localhost:1" })).not.toBe(403);
  });

  test("a wrong CDP token is refused", async () => {
    await expect(connectCdp(`${service.url.replace("http", "ws")}/cdp/guess/devtools/browser/x`)).rejects.toThrow(
      "403",
    );
  });

  test("no token is in the log, and no child has the control token", async () => {
    const { token, http_url } = await service.relay.cdp({ user: "raw" });
    const tab = await (await service.cdp()).newTab();
    await tab.send("Page.navigate", { url: `${http_url}/json/version#${CONTROL_TOKEN}` });
    await service.find("tabs", ({ url }) => url.includes("/json/version"));
    expect(service.everythingWritten()).not.toContain(token);
    expect(service.everythingWritten()).not.toContain(CONTROL_TOKEN);
    const children = service.processes().filter(({ pid }) => pid !== service.child.pid);
    expect(children.length).toBeGreaterThan(2);
    expect(children.filter(({ environment, command }) => (environment + command).includes(CONTROL_TOKEN))).toEqual([]);
  });
});

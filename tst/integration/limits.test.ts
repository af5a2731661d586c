import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { BrowserClient } from "../../dist/protocol/index.js";
import { readLines, verifyLog } from "../../dist/reader/index.js";
import { startRelay } from "../../dist/relay/index.js";
import { connectCdp } from "../support/cdp.ts";
import { serve } from "../support/service.ts";
import { fileLines, tempFolder, until } from "../support/util.ts";

const MiB = 1024 * 1024;
const NEVER = { expression: "(window.kept ??= new Promise(() => {}))", awaitPromise: true };

/** Whatever a test sent, its log verifies and no line of it is large. */
async function expectSoundLog(logDir) {
  expect((await verifyLog(logDir)).problem).toBeUndefined();
  const lengths = readFileSync(join(logDir, "browser-log.jsonl"), "utf8")
    .split("\n")
    .map(({ length }) => length);
  expect(lengths.filter((length) => length > 10_000)).toEqual([]);
}

describe("at the default limits", () => {
  let service;
  let bystander;
  beforeEach(async () => {
    service = await serve();
    bystander = await (await service.cdp("bystander")).newTab();
  });
  afterEach(async () => {
    await service.stop();
    await expectSoundLog(service.logDir);
  });
  const expectUndisturbed = async () => expect(await bystander.evaluate("6 * 7")).toBe(42);

  test("a 120 MiB reply arrives whole, and its line stays small", async () => {
    const tab = await (await service.cdp()).newTab();
    expect((await tab.evaluate(`"x".repeat(${120 * MiB})`)).length).toBe(120 * MiB);
    expect(JSON.stringify((await service.log()).commands.at(-1)).length).toBeLessThan(500);
  });

  test("a command past the pipe's limit is refused, and its client and the others go on", async () => {
    const tab = await (await service.cdp()).newTab();
    await expect(tab.evaluate(`//${"x".repeat(101 * MiB)}`)).rejects.toThrow("larger than the limit");
    expect(await tab.evaluate("1")).toBe(1);
    await expectUndisturbed();
  });

  test("nesting is answered on both sides of the limit, and a huge parameter is cut", async () => {
    const client = await service.cdp();
    const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
    expect(await client.request("Browser.getVersion", { deep: nested(279) })).toHaveProperty("result");
    expect((await client.request("Browser.getVersion", { deep: nested(281) })).error.message).toContain("nests deeper");
    await client.request("Future.method", { note: "n".repeat(5 * MiB) });
    expect((await service.log()).commands.at(-1).params).toEqual({ note: { cut: "n".repeat(2048), length: 5 * MiB } });
  });

  test("50,000 commands in flight are all answered, and paging through them skips and repeats nothing", async () => {
    const client = await service.cdp("flood");
    const replies = await Promise.all(
      Array.from({ length: 50_000 }, () => client.request("Target.getBrowserContexts")),
    );
    expect(replies.filter(({ error }) => error)).toEqual([]);
    await expectUndisturbed();

    const seqs = [];
    for (let page = { last: 0, more: true }; page.more; ) {
      page = await service.relay.log(page.last);
      expect(page.lines.length).toBeLessThanOrEqual(5000);
      seqs.push(...page.lines.map(({ seq }) => seq));
    }
    expect(seqs).toEqual(fileLines(service.logDir).map((_, index) => index + 1));
  });

  test("a client 256 MiB behind is dropped, and its commands end as disconnected", async () => {
    const client = await service.cdp("slow");
    const tab = await client.newTab();
    client.socket.pause();
    void tab.request("Runtime.evaluate", NEVER);
    for (let i = 0; i < 36; i++) void tab.request("Runtime.evaluate", { expression: `"x".repeat(${8 * MiB})` });
    await until(() => service.output.stderr.includes("bytes behind and was closed"), "the drop", 120_000);
    await service.find("commands", ({ who, reason }) => who === "slow" && reason === "disconnected");
    client.socket.terminate();
    await expectUndisturbed();
  });

  test("every malformed message gets one answer, and another client is undisturbed", async () => {
    const client = await service.cdp("fuzz");
    const tab = await client.newTab();
    const odd = fc.oneof(
      fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }),
      fc.constantFrom("\0", "\ud800", 2 ** 31, 1.5, 1e308, -0),
    );
    const command = fc.record(
      {
        id: fc.oneof({ weight: 6, arbitrary: fc.integer({ min: -(2 ** 31), max: -1 }) }, odd),
        method: fc.oneof(
          {
            weight: 4,
            arbitrary: fc.constantFrom(
              "Runtime.evaluate",
              "Input.insertText",
              "Input.dispatchKeyEvent",
              "Page.navigate",
              "DOM.setFileInputFiles",
              "Network.setCookies",
              "Runtime.callFunctionOn",
              "No.such",
              "\0",
            ),
          },
          odd,
        ),
        params: fc.oneof(
          {
            weight: 4,
            arbitrary: fc.dictionary(
              fc.constantFrom(
                "text",
                "key",
                "type",
                "headers",
                "cookies",
                "arguments",
                "functionDeclaration",
                "__proto__",
                "toString",
                "\ud800",
              ),
              odd,
            ),
          },
          odd,
        ),
        sessionId: fc.oneof({ weight: 4, arbitrary: fc.constant(tab.sessionId) }, odd),
      },
      { requiredKeys: ["id", "method"] },
    );
    const text = command.map((message) => JSON.stringify(message));
    const messages = fc.sample(
      fc.oneof(
        { weight: 6, arbitrary: text },
        text.map((json) => json.slice(0, -3)),
        text.map((json) => `${json}\0${json}`),
        fc.json(),
        fc.uint8Array(),
      ),
      { seed: 5, numRuns: 3000 },
    );
    for (const message of messages) client.socket.send(message);
    await expectUndisturbed();
    const answers = () => client.messages.filter(({ method }) => method === undefined).length;
    await until(() => answers() >= messages.length, "an answer to each");
    expect(await tab.evaluate("1")).toBe(1);
    expect(answers()).toBe(messages.length);
  });
});

describe("at lowered limits", () => {
  let relay;
  let ops;
  let address;
  beforeEach(async () => {
    const limits = { connections: 2, commandsInFlight: 3, bytesInFlight: 10_000, unfinishedMs: 2000, users: 2 };
    relay = await startRelay({ logDir: tempFolder(), chromium: process.env.TABTRAIL_CHROMIUM, limits });
    ops = new BrowserClient({ url: relay.url, token: relay.controlToken });
    address = (await ops.cdp({ user: "raw" })).ws_url;
  });
  afterEach(() => relay.close());

  test("one connection or user too many gets 429", async () => {
    const clients = [await connectCdp(address), await connectCdp(address)];
    await expect(connectCdp(address)).rejects.toThrow("429");
    await Promise.all(clients.map((client) => client.close()));
    await until(async () => (await ops.record()).connections.length === 0);
    await ops.cdp({ user: "second" });
    await expect(ops.cdp({ user: "third" })).rejects.toMatchObject({ status: 429 });
  });

  test("a client in the relay's own process meets the same limits, and the same check of its token", async () => {
    const inProcess = (token) => new BrowserClient({ url: "http://127.0.0.1:1", token, fetch: relay.fetch });
    await inProcess(relay.controlToken).cdp({ user: "second" });
    await expect(inProcess(relay.controlToken).cdp({ user: "third" })).rejects.toMatchObject({ status: 429 });
    await expect(inProcess("wrong").record()).rejects.toMatchObject({ code: "permission_denied" });
  });

  test("one command or byte too many in flight is refused, for that client alone", async () => {
    const [client, other] = [await connectCdp(address), await connectCdp(address)];
    const tab = await client.newTab();
    await expect(tab.evaluate(`//${"x".repeat(10_000)}`)).rejects.toThrow("limit of 10000 bytes");
    for (let i = 0; i < 3; i++) void tab.request("Runtime.evaluate", NEVER);
    await expect(tab.evaluate("1")).rejects.toThrow("3 commands in flight");
    expect(await other.send("Browser.getVersion")).toHaveProperty("product");
    await Promise.all([client.close(), other.close()]);
  });

  test("a stuck call holds up the log for a bounded time, and its end follows as an outcome", async () => {
    const entry = await ops.begin({ user: "raw", tool: "browser_click", call: "stuck", args: { target: "e1" } });
    const quick = await ops.begin({ user: "raw", tool: "quick", call: "quick" });
    await ops.end({ entry: quick, ok: true });
    expect(await ops.log(entry - 1)).toEqual({ lines: [], last: entry - 1, more: false });

    const page = await until(async () =>
      (await ops.log(entry - 1)).lines.length > 0 ? ops.log(entry - 1) : undefined,
    );
    expect(page.lines).toMatchObject([{ seq: entry, action: { unfinished: true } }, { seq: quick }]);
    await ops.end({ entry, ok: false, error: "gave up" });
    expect((await ops.log(page.last)).lines).toMatchObject([{ outcome: { entry, ok: false, error: "gave up" } }]);

    const folded = [];
    for await (const line of readLines(relay.logDir)) if (line.seq >= entry) folded.push(line);
    expect(folded).toMatchObject([
      { action: { call: "stuck", ok: false, error: "gave up", args: { target: "e1" } } },
      { seq: quick },
    ]);
    expect(folded[0].action).not.toHaveProperty("unfinished");
    expect((await verifyLog(relay.logDir, { head: (await ops.record()).head })).problem).toBeUndefined();
  });
});

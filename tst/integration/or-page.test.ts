import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { BrowserClient } from "../../dist/protocol/index.js";
import { startRelay } from "../../dist/relay/index.js";
import { connectCdp } from "../support/cdp.ts";
import { STYLE } from "../support/scenarios.ts";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { byKind, fileLines, sleep, tempFolder, until } from "../support/util.ts";

const QUEUE = `const jobs = []; let isBusy = false;
  async function drain() { isBusy = true; while (jobs.length > 0) await jobs.shift()(); isBusy = false }
  const add = (job) => { jobs.push(job); if (!isBusy) drain() };
  const pay = async () => { await fetch("/pay", { method: "POST" }); location = "/next" };`;

let site;
beforeAll(async () => (site = await startSite()));
afterAll(() => site.close());

const pageWith = (script) => site.page(`${STYLE}<button id="it">Go</button><script>${script}</script>`);

describe("with no limit on the wait", () => {
  const logDir = join(tempFolder(), "log");
  let relay, client, cdp, sockets;
  beforeAll(async () => {
    // However slow the machine is, the time that passes then decides nothing.
    relay = await startRelay({ logDir, frames: false, limits: { unexplainedWaitMs: 600_000 } });
    client = new BrowserClient({ url: relay.url, token: relay.controlToken });
    cdp = await connectCdp((await client.cdp({ user: "raw" })).ws_url);
    sockets = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    await once(sockets, "listening");
  });
  afterAll(() => Promise.all([relay.close(), sockets.close()]));

  /** The click waits for /gate. `meanwhile` runs before that is answered. */
  async function eventAfterClick(script, meanwhile) {
    const tab = await cdp.newTab(pageWith(script));
    await tab.send("Page.captureScreenshot", { clip: { x: 0, y: 0, width: 8, height: 8, scale: 1 } });
    await until(() => tab.evaluate("self.socket?.readyState !== 0"));
    const entry = await client.begin({ user: "raw", tool: "click", call: "id" });
    await tab.click(20, 20);
    await meanwhile?.(tab);
    await site.openGate();
    const event = await until(() => byKind(fileLines(logDir)).tabs.find(({ seq }) => seq > entry));
    await client.end({ entry, ok: true });
    await tab.close();
    expect(event).toMatchObject({ event: "navigated", for: entry, link: "async" });
    return event;
  }

  const LEAVES_IF_DUE = `it.onclick = async () => { await fetch("/gate"); if (self.isDue) location = "/next" };`;
  const isDue = (tab) => until(() => tab.evaluate("self.isDue"));

  test.each([
    ["one request", `await fetch("/gate"); location = "/next"`],
    ["two requests", `await fetch("/first"); await fetch("/gate", { method: "POST" }); location = "/next"`],
    ["a request and a timer", `await fetch("/gate"); setTimeout(() => (location = "/next"), 10)`],
  ])("a click that waits for %s of its own is the one cause", async (_name, body) => {
    expect(await eventAfterClick(`it.onclick = async () => { ${body} }`)).not.toHaveProperty("or_page");
  });

  test.each([
    [
      "a poller's fetch",
      `setInterval(async () => { if (!self.isClicked) return; await fetch("/poll"); isDue = true }, 30)`,
    ],
    [
      "a poller's XHR",
      `setInterval(() => { if (!self.isClicked) return;
        const xhr = new XMLHttpRequest(); xhr.open("GET", "/poll"); xhr.onload = () => (isDue = true); xhr.send() }, 30)`,
    ],
  ])("%s that is answered meanwhile makes the page a candidate", async (_name, poller) => {
    const script = `${LEAVES_IF_DUE} it.addEventListener("click", () => (isClicked = true)); ${poller}`;
    expect(await eventAfterClick(script, isDue)).toMatchObject({ or_page: true });
  });

  test("so does a WebSocket's message", async () => {
    const listens = `self.socket = new WebSocket("ws://127.0.0.1:${sockets.address().port}");
      socket.onmessage = () => (isDue = true)`;
    const push = (tab) => {
      for (const socket of sockets.clients) socket.send("due");
      return isDue(tab);
    };
    expect(await eventAfterClick(LEAVES_IF_DUE + listens, push)).toMatchObject({ or_page: true });
  });

  test("so does a message of an event stream", async () => {
    const stream = site.page("", { headers: { "content-type": "text/event-stream" }, whole: "retry: 30\ndata: x\n\n" });
    const listens = `it.addEventListener("click", () => (isClicked = true));
      new EventSource("${stream}").onmessage = () => (isDue = self.isClicked)`;
    expect(await eventAfterClick(LEAVES_IF_DUE + listens, isDue)).toMatchObject({ or_page: true });
  });

  test("so does a queue that goes on to another job, which a timer may have added with no sign", async () => {
    const script = `${QUEUE} it.onclick = () => add(() => fetch("/gate"));
      const timer = setInterval(() => { if (isBusy) { clearInterval(timer); add(pay); isDue = true } }, 30)`;
    expect(await eventAfterClick(script, isDue)).toMatchObject({ or_page: true });
  });
});

describe("under an MCP agent", () => {
  let service, agent;
  beforeAll(async () => {
    service = await serve(["--full"]);
    agent = await service.agent();
  });
  afterAll(() => service.stop());

  async function click(script) {
    await agent.call("browser_navigate", { url: pageWith(script) });
    await agent.call("browser_click", { target: "#it" });
    const { seq } = (await service.log()).calls.at(-1);
    return [seq, await service.find("tabs", (event) => event.seq > seq && event.url.endsWith("/next"))];
  }

  test.each([
    [
      "a timer",
      `onpointerdown = () => { clearTimeout(self.idle); idle = setTimeout(() => (location = "/next"), 1000) }`,
    ],
    [
      "an awaited timer",
      `onclick = async () => { await new Promise((done) => setTimeout(done, 1000)); location = "/next" }`,
    ],
  ])("a press that restarts %s of the page's is not the one cause of the sign-out", async (_name, script) => {
    const [seq, event] = await click(script);
    expect(event).toMatchObject({ for: seq, link: "async", or_page: true });
  });

  test("nor when an answer to its own request comes just before", async () => {
    const answering = until(() => site.received("/gate?own"))
      .then(() => sleep(900))
      .then(() => site.answerGate());
    const [seq, event] = await click(`onpointerdown = () => setTimeout(() => (location = "/next"), 1000);
      it.onclick = () => fetch("/gate?own")`);
    await answering;
    expect(event).toMatchObject({ for: seq, link: "async", or_page: true });
  });

  test("every reader and export shows that a poller's job may be the page's doing", async () => {
    const [seq, event] = await click(`${QUEUE}
      it.onclick = () => add(() => new Promise((done) => (self.finish = done)));
      setInterval(async () => { await fetch("/poll"); if (self.finish) { add(pay); finish(); finish = null } }, 50)`);
    expect(event).toMatchObject({ for: seq, or_page: true });
    await service.stop();
    const requests = readFileSync(join(service.logDir, "browser-network.jsonl"), "utf8").trim().split("\n");
    expect(requests.map((line) => JSON.parse(line)).find(({ method }) => method === "POST")).toMatchObject({
      for: seq,
      or_page: true,
    });

    const printed = async (command, ...args) => (await runCli([command, service.logDir, ...args])).stdout;
    const exported = (format) => printed("export", "--format", format, "--out", "-");
    expect(await printed("log", "--entry", String(seq))).toMatch(/\/next \(.*by this call or by the page/);
    const summary = await printed("log", "--summary");
    expect(summary).toMatch(new RegExp(`POST /pay → 200 +#${seq} or the page`));
    expect(summary).toMatch(/state changes +0 of 1 by a call, 1 by a call or the page/);
    const { sent } = JSON.parse(await printed("log", "--summary", "--json"));
    expect(sent.items[0].senders[0].cause).toMatchObject({ call: seq, or_page: true });
    const { entries } = JSON.parse(await exported("har")).log;
    expect(entries.find(({ request }) => request.method === "POST")).toMatchObject({ _for: seq, _or_page: true });
    expect(JSON.parse(await exported("atif")).steps.find(({ extra }) => extra.tabtrail.seq === seq)).toMatchObject({
      extra: { tabtrail: { tab_events: [{ or_page: true }] } },
    });
    expect(await exported("otlp")).toContain('{"key":"tabtrail.or_page","value":{"boolValue":true}}');
    expect(await exported("playwright")).toContain("// The page may have done this by itself");
    const query = `SELECT or_page FROM tabs WHERE seq IN (${event.seq}, (SELECT min(seq) FROM tabs)) ORDER BY seq`;
    expect(JSON.parse((await runCli(["query", query, service.logDir, "--json"])).stdout)).toEqual([
      { or_page: false },
      { or_page: true },
    ]);
    expect((await runCli(["verify", service.logDir])).code).toBe(0);
  });
});

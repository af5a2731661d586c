import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { sleep, until } from "../support/util.ts";

let site;
beforeAll(async () => (site = await startSite()));
afterAll(() => site.close());

/** A button that a click has to wait for, until the test opens the gate. */
const GATED_BUTTON = `<button disabled onclick="fetch('/clicked')">Buy</button>
  <script>fetch("/gate").then(() => { document.querySelector("button").disabled = false })</script>`;

describe("with Playwright MCP", () => {
  let service;
  let agent;
  beforeAll(async () => {
    service = await serve(["--mcp-arg=--timeout-settle=200", "--mcp-arg=--timeout-action=30000"]);
    agent = await service.agent();
  });
  afterAll(() => service.stop());

  const open = (html) => agent.call("browser_navigate", { url: site.page(html) });
  const lastCall = async () => (await service.log()).calls.at(-1);

  test.each([
    ["browser_click", { target: "a" }, "input"],
    ["browser_type", { target: "form input", text: "tea", submit: true }, "input"],
    ["browser_select_option", { target: "#now", values: ["b"] }, "script"],
    ["browser_evaluate", { function: "() => { location.href = '/next' }" }, "script"],
    [
      "browser_evaluate",
      {
        function:
          "async () => { await new Promise((done) => setTimeout(done, 50));\nhistory.pushState(null, '', '/next') }",
      },
      "script",
    ],
    ["browser_click", { target: "button" }, "async"],
    ["browser_type", { target: "#day", text: "2024-01-02" }, "async"],
    ["browser_select_option", { target: "#later", values: ["b"] }, "async"],
    ["browser_evaluate", { function: "() => { setTimeout(() => { location.href = '/next' }, 50) }" }, "async"],
    ["browser_evaluate", { function: "() => history.back()" }, "script"],
    ["browser_navigate_back", {}, "exact"],
  ])("the navigation that %s causes is credited to it (%#)", async (tool, args, link) => {
    await open(
      `<a href="/next">go</a><form action="/next"><input></form><select id="now" onchange="location = '/next'"><option>a<option>b</select>
      <select id="later" onchange="save()"><option>a<option>b</select><button onclick="save()">Save</button>
      <input id="day" type="date" onchange="save()">
      <script>async function save() { await fetch("/save", { method: "POST" }); location = "/next" }</script>`,
    );
    // Playwright fails a script whose page leaves before the script's value is read.
    await agent.attempt(tool, args);
    const call = await lastCall();
    expect(await service.find("tabs", ({ seq }) => seq > call.seq)).toMatchObject({
      event: "navigated",
      by: "command",
      for: call.seq,
      link,
    });
  });

  const SETS_BREAKPOINTS = { function: "() => { if (window.absent) history.back() }" };

  test.each([
    ["much later", "location = '/next'", 2500, undefined],
    ["much later", "history.pushState(null, '', '/next')", 2500, undefined],
    ["once an earlier script's breakpoints have run out", "location = '/next'", 1200, SETS_BREAKPOINTS],
  ])("a click that asks, is answered %s, fetches and then does %s is credited", async (_when, move, ms, script) => {
    await open(`<button onclick="confirm('Sure?') && fetch('/delete').then(() => { ${move} })">Delete</button>`);
    if (script) await agent.call("browser_evaluate", script);
    await agent.call("browser_click", { target: "button" });
    const { seq } = await lastCall();
    await sleep(ms);
    await agent.call("browser_handle_dialog", { accept: true });
    const moved = await service.find("tabs", (event) => event.seq > seq && event.event === "navigated");
    expect(moved).toMatchObject({ for: seq, link: "async" });
  });

  test("a script's breakpoints are taken out after the click that follows it", async () => {
    // A breakpoint's condition asks for a console, which this page notices.
    await open(`<button>Nothing</button><script>
      const { context } = console;
      let isDebugged;
      console.context = () => ((isDebugged = true), context());
      setInterval(() => { isDebugged = false; history.go(99); fetch("/debugged/" + isDebugged) }, 100)</script>`);
    await agent.call("browser_evaluate", SETS_BREAKPOINTS);
    await agent.call("browser_click", { target: "button" });
    const answers = () => site.requests.flatMap(({ url }) => /^\/debugged\/(.*)/.exec(url)?.[1] ?? []).join();
    await expect.poll(answers, { timeout: 30_000 }).toMatch(/true.*false$/);
  });

  test.each([
    ["an idle timer that a move restarts", "onmousemove = () => setTimeout(leave, 100)"],
    [
      "an interval that the click starts",
      "onclick = () => { const timer = setInterval(() => leave(clearInterval(timer)), 50) }",
    ],
    [
      "a poller that the click restarts",
      "let n = 0; const poll = () => ++n > 6 ? leave() : setTimeout(poll, 20); onclick = poll",
    ],
  ])("%s is the page's doing", async (_what, script) => {
    await open(`<button>Go</button><script>const leave = () => { location = "/next" }; ${script}</script>`);
    await agent.call("browser_click", { target: "button" });
    const { seq } = await lastCall();
    expect(await service.find("tabs", (event) => event.seq > seq)).toMatchObject({ event: "navigated", by: "page" });
  });

  test("a page's timer is the page's doing while a call is open", async () => {
    await open("<script>fetch('/gate').then(() => setTimeout(() => { location = '/timed' }))</script>");
    const waiting = agent.call("browser_wait_for", { text: "Landed" });
    await until(async () => (await service.relay.record()).calls.length === 1);
    await site.openGate();
    await waiting;
    const event = await service.find("tabs", ({ url }) => url.endsWith("/timed"));
    expect(event).toMatchObject({ by: "page", after: expect.any(Number), during: [(await lastCall()).seq] });
    expect(event).not.toHaveProperty("for");
  });

  test("following a click's work shows in neither the page's errors nor the agent's console", async () => {
    await open(`<button onclick="setTimeout(() => console.error('own'))">Go</button><script>
      for (const type of ["error", "unhandledrejection"]) addEventListener(type, () => console.error("heard"), true)</script>`);
    await agent.call("browser_click", { target: "button" });
    const messages = await agent.call("browser_console_messages", { level: "debug" });
    expect(messages).toMatch(/Total messages: 1 .*\[ERROR\] own/s);
  });

  test("a click that opens a popup has the opener as its tab, and later calls have the tab that they used", async () => {
    await open('<a href="/popup" target="_blank" rel="noopener">go</a>');
    const opener = (await lastCall()).tab;
    await agent.call("browser_click", { target: "a" });
    const click = await lastCall();
    const popup = await service.find("tabs", ({ event, url }) => event === "navigated" && url.endsWith("/popup"));
    expect([click.tab, popup.for]).toEqual([opener, click.seq]);
    expect((await service.log()).tabs.find(({ id }) => id === popup.id)).toMatchObject({
      event: "opened",
      opener,
      for: click.seq,
    });

    await until(async () => (await agent.call("browser_tabs", { action: "list" })).includes("/popup"));
    for (const [index, tab] of [
      [1, popup.id],
      [0, opener],
    ]) {
      await agent.call("browser_tabs", { action: "select", index });
      await agent.call("browser_snapshot");
      await agent.call("browser_evaluate", { function: "() => 1" });
      expect((await service.log()).calls.slice(-3).map((call) => call.tab)).toEqual([tab, tab, tab]);
    }
    await agent.call("browser_tabs", { action: "close", index: 1 });
  });

  test.each([false, true])(
    "a cancelled click that lands later is not credited to a later call alone (2026 revision: %s)",
    async (modern) => {
      const agent = await service.agent({ modern });
      await agent.call("browser_navigate", { url: site.page(GATED_BUTTON) });
      site.requests.length = 0;
      const cancel = new AbortController();
      const clicking = agent.attempt("browser_click", { target: "button" }, { signal: cancel.signal });
      const { entry } = await until(async () => (await service.relay.record()).calls[0]);
      await service.find("commands", (command) => command.for === entry);
      cancel.abort();
      await expect(clicking).rejects.toThrow(/abort/i);

      const later = agent.call("browser_wait_for", { time: 3 });
      await until(async () => (await service.relay.record()).calls.length === 2);
      await site.openGate();
      await later;
      expect(await service.find("calls", ({ seq }) => seq === entry)).toMatchObject({ ok: false, reason: "cancelled" });
      expect(site.received("/clicked")).toBe(true);
      const clicks = (await service.log()).commands.filter(
        ({ seq, method }) => seq > entry && method === "Input.dispatchMouseEvent",
      );
      expect(clicks.map((command) => [command.for].flat().includes(entry))).toEqual([true, true, true]);
    },
  );

  test("keys that a dialog held up are not credited to the call that closes it alone", async () => {
    await open(`<input onkeydown="if (event.key === 'b') alert('Stop')">`);
    await agent.call("browser_type", { target: "input", text: "abcd", slowly: true });
    const typing = await lastCall();
    await agent.call("browser_handle_dialog", { accept: true });
    const closing = await lastCall();
    const keys = await until(async () => {
      const found = (await service.log()).commands.filter(
        ({ seq, method }) => seq > typing.seq && method === "Input.dispatchKeyEvent",
      );
      return found.length === 8 && found;
    });
    expect(keys.filter((key) => key.for === closing.seq)).toEqual([]);
    expect(keys.slice(0, 4).map((key) => key.for)).toEqual([
      typing.seq,
      typing.seq,
      typing.seq,
      [typing.seq, closing.seq],
    ]);
  });

  test("the share of typing that a dialog held up ends with its own keys, however soon other calls follow", async () => {
    await open(`<input onkeydown="if (event.key === 'b') alert('Stop')">`);
    await agent.call("browser_type", { target: "input", text: "abcd", slowly: true });
    await agent.call("browser_handle_dialog", { accept: true });
    await until(async () => (await agent.call("browser_snapshot")).includes("abcd"));
    const closing = await lastCall();
    for (const key of "dcxd") await agent.call("browser_press_key", { key });
    await agent.call("browser_click", { target: "input" });
    const { commands } = await service.log();
    const input = commands.filter(({ seq, method }) => seq > closing.seq && method.startsWith("Input."));
    expect(input.map((command) => typeof command.for)).toEqual(Array(11).fill("number"));
  });

  test("ten roles that share the browser have their overlaps listed", async () => {
    const agents = await Promise.all(Array.from({ length: 10 }, (_, n) => service.agent({ role: `role-${n}` })));
    const since = (await service.log()).commands.at(-1).seq;
    await Promise.all(agents.map((each) => each.call("browser_snapshot")));
    const { calls, commands } = await service.log();
    const entries = calls.filter(({ seq }) => seq > since);
    expect(new Set(entries.map(({ who }) => who)).size).toBe(10);
    const listed = commands
      .filter((command) => command.seq > since && Array.isArray(command.for))
      .flatMap((command) => command.for);
    expect(new Set(listed)).toEqual(new Set(entries.map(({ seq }) => seq)));
  });
});

test("after a timeout nothing of the call runs on, and the next call works", async () => {
  const service = await serve(["--deadline", "8", "--mcp-arg=--timeout-action=60000"]);
  const agent = await service.agent();
  await agent.client.listTools();
  await agent.call("browser_navigate", { url: site.page(GATED_BUTTON) });
  site.requests.length = 0;
  expect((await agent.attempt("browser_click", { target: "button" })).text).toContain("did not end within 8 s");
  await site.openGate();
  expect(await agent.call("browser_snapshot")).toContain('button "Buy"');
  await sleep(1500);
  const { calls, commands } = await service.log();
  expect(calls[1]).toMatchObject({ tool: "browser_click", ok: false, reason: "timeout" });
  expect([site.received("/clicked"), commands.filter(({ method }) => method === "Input.dispatchMouseEvent")]).toEqual([
    false,
    [],
  ]);
  await service.stop();
});

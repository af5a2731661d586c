import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { leaksOf } from "../support/leaks.ts";
import { canary, fieldPage, KINDS, LEAKS, newBytesOf } from "../support/secret-pages.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { tempFolder, until } from "../support/util.ts";

const [FROM_VARIABLE, FROM_FILE] = [canary(), "file-s3cret#with-a-hash"];
let service;
let site;
let agent;
let newBytes;

beforeAll(async () => {
  const file = join(tempFolder(), "secrets.env");
  writeFileSync(file, `\uFEFF# keys\r\nexport API_KEY='${FROM_FILE}'\r\n`);
  const flags = [
    "--secret-field",
    ".pin",
    "--secret-env",
    "SHOP_KEY",
    "--secrets",
    file,
    "--full",
    "--log-level",
    "debug",
  ];
  const quicker = [
    "--mcp-arg=--timeout-settle=50",
    "--mcp-arg=--timeout-action=2500",
    "--mcp-arg=--caps=storage,network",
  ];
  [service, site] = await Promise.all([
    serve([...flags, ...quicker], { env: { SHOP_KEY: FROM_VARIABLE } }),
    startSite(),
  ]);
  agent = await service.agent();
  newBytes = newBytesOf(service);
});
afterAll(() => Promise.all([service.stop(), site.close()]));

const open = (html) => agent.call("browser_navigate", { url: site.page(html) });
const lastCall = async () => (await service.log()).calls.at(-1);
const leaked = async (...secrets) => {
  const written = await newBytes();
  return secrets.flatMap((secret) => leaksOf(secret, written));
};
const enter = () => agent.call("browser_press_key", { key: "Enter" });

describe("through Playwright MCP", () => {
  const WAYS = {
    browser_type: (target, text) => agent.call("browser_type", { target, text, submit: true }),
    "browser_type, slowly": (target, text) => agent.call("browser_type", { target, text, slowly: true, submit: true }),
    async browser_fill_form(target, value) {
      await agent.call("browser_fill_form", { fields: [{ target, name: "Field", type: "textbox", value }] });
      await enter();
    },
    async browser_press_key(target, text) {
      await agent.call("browser_click", { target });
      for (const key of text) await agent.call("browser_press_key", { key });
      await enter();
    },
    browser_evaluate: (target, text) =>
      agent.call("browser_evaluate", {
        target,
        function: `(box) => { box.value = ${JSON.stringify(text)}; box.form.requestSubmit() }`,
      }),
  };
  const kinds = Object.keys(KINDS);
  const leaks = Object.keys(LEAKS).filter((leak) => leak !== "dialog" && leak !== "popup");
  const rows = ["page", "cross-site frame", "open shadow root"].flatMap((place, p) =>
    Object.keys(WAYS).map((way, w) => ({
      place,
      way,
      kind: kinds[(5 * p + w) % kinds.length],
      leak: leaks[(p + w) % leaks.length],
    })),
  );

  test.each(rows)("$kind, in a $place, by $way, leaked by $leak", async ({ kind, place, way, leak }) => {
    const secret = way === "browser_press_key" ? canary().slice(0, 11) : canary();
    await agent.call("browser_navigate", { url: fieldPage(site, { attributes: KINDS[kind], place, leak }) });
    const [, target] = /textbox "Field".*?\[ref=(\w+)\]/.exec(await agent.call("browser_snapshot"));
    await agent.call("browser_evaluate", { target, function: "() => show()" });
    await WAYS[way](target, secret);
    await until(() => site.received(secret));
    await agent.call("browser_snapshot");
    expect(await leaked(secret)).toEqual([]);
  });

  test("a prompt's answer", async () => {
    const secret = canary();
    await open(`<button onclick="location = '/sink?a=' + encodeURIComponent(prompt('Code?'))">Ask</button>`);
    await agent.call("browser_click", { target: "button" });
    await agent.call("browser_handle_dialog", { accept: true, promptText: secret });
    expect((await lastCall()).args).toEqual({ accept: true, promptText: { length: secret.length } });
    await until(() => site.received(secret));
    await agent.call("browser_snapshot");
    expect(await leaked(secret)).toEqual([]);
  });

  test.each([
    ["a disabled field", "browser_type", (text) => ({ target: "#off", text })],
    ["a key that doesn't exist", "browser_press_key", (key) => ({ key })],
    [
      "a form's second field",
      "browser_fill_form",
      (value) => ({
        fields: [
          { target: "#on", name: "On", type: "textbox", value: "ada" },
          { target: "#off", name: "Off", type: "textbox", value },
        ],
      }),
    ],
  ])("a fill that fails on %s", async (_name, tool, args) => {
    const secret = canary();
    await open('<input id="on"><input id="off" type="password" disabled>');
    const { isError, text } = await agent.attempt(tool, args(secret));
    expect([isError, text.includes(secret.slice(0, 11))]).toEqual([true, true]);
    await service.endHolds();
    expect(await lastCall()).toMatchObject({ ok: false, error: expect.any(String) });
    expect(await leaked(secret)).toEqual([]);
  });

  test("two calls that race, wherever the password lands", async () => {
    for (let round = 0; round < 6; round++) {
      const secret = canary();
      await open(
        '<form action="/sink"><input id="name" name="n"><input id="word" name="w" type="password"><button>Go</button></form>',
      );
      await Promise.all([
        agent.call("browser_type", { target: "#word", text: secret }),
        agent.call("browser_type", { target: "#name", text: "ada" }),
      ]);
      const values = await agent.call("browser_evaluate", {
        function: "() => [...document.querySelectorAll('input')].map((box) => box.value)",
      });
      await agent.call("browser_click", { target: "button" });
      // The other call's fill may have overwritten it.
      expect(site.received(secret.slice(0, 11))).toBe(values.includes(secret.slice(0, 11)));
      expect(await leaked(secret)).toEqual([]);
    }
  });
});

describe("a learned secret", () => {
  test("that the page filled in is in no snapshot or error, while the agent sees it", async () => {
    const secret = canary();
    const value = secret.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    await open(`<input type="password" value="${value}" disabled>`);
    expect(await agent.call("browser_snapshot")).toContain(secret.slice(0, 11));
    expect(await lastCall()).toMatchObject({ result: expect.stringContaining("<redacted>"), scrubbed: true });
    expect((await agent.attempt("browser_click", { target: "input" })).text).toContain(secret.slice(0, 11));
    expect(await lastCall()).toMatchObject({ ok: false, error: expect.stringContaining("not enabled") });
    expect(await leaked(secret)).toEqual([]);
  });

  test("that a script only assigned is scrubbed from that script, whose code is kept", async () => {
    const secret = canary();
    await open('<input type="password">');
    await agent.call("browser_evaluate", {
      function: `() => { const box = document.querySelector('input'); box.value = ${JSON.stringify(secret)}; box.remove() }`,
    });
    expect((await lastCall()).args.function).toBe(
      `() => { const box = document.querySelector('input'); box.value = "<redacted>"; box.remove() }`,
    );
    expect(await leaked(secret)).toEqual([]);
  });

  test.each([
    ["form.submit()", "box.form.submit()"],
    ["location", "location = '/sink/' + encodeURIComponent(box.value)"],
    ["a popup", "window.open('/sink/' + encodeURIComponent(box.value))"],
    ["a dialog", "fetch('/sink/' + encodeURIComponent(box.value)); alert(box.value)"],
  ])("that a script assigned and sent on by %s in one breath is in no line", async (how, send) => {
    const secret = canary();
    await open('<form action="/sink"><input name="v" type="password"></form>');
    await agent.call("browser_evaluate", {
      function: `() => { const box = document.querySelector('input'); box.value = ${JSON.stringify(secret)}; ${send} }`,
    });
    if (how === "a dialog") await agent.call("browser_handle_dialog", { accept: true });
    await until(() => site.received(secret));
    if (how === "a popup") {
      await until(async () => (await agent.call("browser_tabs", { action: "list" })).includes("/sink/"));
      await agent.call("browser_tabs", { action: "close", index: 1 });
    }
    expect(await leaked(secret)).toEqual([]);
  });

  test.each([false, true])(
    "typed again into an ordinary field is withheld (slowly: %s), and other text is not",
    async (slowly) => {
      const secret = canary("s");
      await open('<input id="word" type="password"><input id="again"><input id="other">');
      await agent.call("browser_type", { target: "#word", text: secret });
      await agent.call("browser_type", { target: "#again", text: `it is ${secret}`, slowly });
      await agent.call("browser_type", { target: "#other", text: "socks", slowly });
      await service.endHolds();
      expect((await service.log()).calls.slice(-2)).toMatchObject([{ scrubbed: true }, { args: { text: "socks" } }]);
      expect(await leaked(secret)).toEqual([]);
    },
  );

  test("inside another leaves no part of either", async () => {
    await open(
      '<form action="/sink"><input id="a" name="a" type="password"><input id="b" name="b" type="password"><button>Go</button></form>',
    );
    await agent.call("browser_type", { target: "#a", text: "hunter2" });
    await agent.call("browser_type", { target: "#b", text: "hunter2-again", submit: true });
    expect(await service.find("tabs", ({ url }) => url.includes("/sink?a="))).toMatchObject({
      url: `${site.origin}/sink?a=<redacted>&b=<redacted>`,
      scrubbed: true,
    });
    expect(await newBytes()).not.toMatch(/hunter2|-again/);
  });

  test("cannot be used to hide a tool, a method or a role", async () => {
    await open('<input type="password">');
    for (const text of ["browser_type", "Input.insertText", "default"])
      await agent.call("browser_type", { target: "input", text });
    await agent.call("browser_type", { target: "input", text: "/p" + "rivate" });
    await agent.call("browser_navigate", { url: `${site.origin}/private` });
    const { calls, commands } = await service.log();
    expect(calls.slice(-2)).toMatchObject([
      { tool: "browser_type", who: "default" },
      { args: { url: `${site.origin}<redacted>` }, scrubbed: true },
    ]);
    expect(commands.filter((command) => command.for === calls.at(-2).seq).map(({ method }) => method)).toContain(
      "Input.insertText",
    );
  });
});

test("secrets from a variable and from a file are scrubbed, and no child has them", async () => {
  await agent.call("browser_navigate", {
    url: `${site.origin}/sink?a=${encodeURIComponent(FROM_VARIABLE)}&b=${encodeURIComponent(FROM_FILE)}`,
  });
  expect(site.received(FROM_VARIABLE) && site.received(FROM_FILE)).toBe(true);
  expect((await lastCall()).url).toBe(`${site.origin}/sink?a=<redacted>&b=<redacted>`);
  expect(await leaked(FROM_VARIABLE, FROM_FILE)).toEqual([]);
  expect(
    service
      .processes()
      .filter(({ environment }) => environment.includes(FROM_VARIABLE))
      .map(({ pid }) => pid),
  ).toEqual([service.child.pid]);
});

test("cookie, storage and header values are in no line, and reach the site unchanged", async () => {
  const [cookie, stored, header] = [canary(), canary(), canary()].map((text) => text.slice(0, 11));
  await open("<h1>Shop</h1>");
  await agent.call("browser_cookie_set", { name: "theme", value: cookie });
  await agent.call("browser_localstorage_set", { key: "profile", value: stored });
  expect((await lastCall()).args).toEqual({ key: "profile", value: "<redacted>" });
  await agent.call("browser_route", { pattern: "**/routed", headers: [`X-Shop: ${header}`] });
  await agent.call("browser_navigate", { url: `${site.origin}/routed` });
  expect(site.requests.at(-1).headers).toMatchObject({ cookie: `theme=${cookie}`, "x-shop": header });
  expect(await agent.call("browser_cookie_list")).toContain(cookie);
  expect(await agent.call("browser_localstorage_get", { key: "profile" })).toContain(stored);
  expect(await leaked(cookie, stored, header)).toEqual([]);
});

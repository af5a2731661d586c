import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { framesOf } from "../support/beside.ts";
import { leaksOf } from "../support/leaks.ts";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { until } from "../support/util.ts";

let service;
let site;
let agent;
beforeAll(async () => {
  const flags = ["--network", "--keep-results", "--mcp-arg=--timeout-settle=50", "--mcp-arg=--timeout-action=2500"];
  [service, site] = await Promise.all([serve(flags), startSite()]);
  agent = await service.agent();
});
afterAll(() => Promise.all([service.stop(), site.close()]));

const open = (html, options) => agent.call("browser_navigate", { url: site.page(html, options) });
const lastCall = async () => (await service.log()).calls.at(-1);
const requests = () =>
  (readFileSync(join(service.logDir, "browser-network.jsonl"), "utf8").match(/.+\n/g) ?? []).map((line) =>
    JSON.parse(line),
  );
const recorded = (part) => until(() => requests().find(({ url }) => url.includes(part)), `a request for ${part}`);
const random = (bytes) => `a1b2${randomBytes(bytes).toString("hex")}`;
const fill = (values) =>
  agent.call("browser_fill_form", {
    fields: Object.entries(values).map(([name, value]) => ({ name, target: `#${name}`, type: "textbox", value })),
  });

async function leaked(...secrets) {
  await service.log();
  const { stdout } = await runCli(["export", service.logDir, "--format", "har", "--out", "-"]);
  // Six given digits turn up in the chain's hashes by chance.
  const written = service.everythingWritten().replace(/"prev":"\w{64}"/g, "");
  return secrets.flatMap((secret) => leaksOf(secret, written + stdout));
}

describe.each(["admin", "password", "1234", "Welcome", "123456"])("the password %s", (word) => {
  const form = (attributes) => `<h1>Reset ${word}</h1><a href="/${word}/home">${word}</a><form ${attributes}>
    <label>User name <input id="user" name="user"></label>
    <label>Word <input id="word" name="w" type="password" placeholder="Yours"></label><button>Go</button></form>`;

  test("is withheld where it is typed, shown and posted, and stays where it is the user name or the app's", async () => {
    await open(form(`method="post" action="/${word}/in"`));
    await fill({ user: word, word });
    await agent.call("browser_snapshot");
    await agent.call("browser_click", { target: "button" });
    const [filled, { result }] = (await service.log()).calls.slice(-3);
    expect(filled.args.fields.map(({ value }) => value)).toEqual([word, { length: word.length }]);
    expect(filled.result.match(/fill\(.*\)/g)).toEqual([`fill('${word}')`, "fill('<redacted>')"]);
    expect(filled.secret_fields).toEqual(["password"]);

    expect(result).toMatch(new RegExp(`Reset ${word}.*link "${word}".*"User name".*?: "?${word}`, "s"));
    expect(result).toMatch(/textbox "Word".*\n.*Yours\n.*text: "?<redacted>/);

    expect((await recorded(`/${word}/in`)).body.text).toBe(`user=${word}&w=<redacted>`);
    const later = `${site.origin}/${word}/home?order=9${word}&role=${word}`;
    await agent.call("browser_navigate", { url: later });
    expect(await lastCall()).toMatchObject({ url: later, args: { url: later } });
    expect((await recorded(`/${word}/home?`)).url).toBe(later);
  });

  test("is withheld from the URL of a GET form, and from a script's request under another name", async () => {
    const send = `fetch('/json/${word}', { method: 'POST', body: JSON.stringify({ login: user.value, x: w.value, page: 'home' }) })`;
    await open(form(`action="/get/${word}" onsubmit="${send}.then(() => this.submit()); return false"`));
    await agent.call("browser_type", { target: "#user", text: word });
    await agent.call("browser_type", { target: "#word", text: word, slowly: true, submit: true });
    const url = `${site.origin}/get/${word}?user=${word}&w=<redacted>`;
    expect(await service.find("tabs", (event) => event.url.includes(`/get/${word}`))).toMatchObject({ url });
    expect((await recorded(`/get/${word}`)).url).toBe(url);
    expect((await recorded(`/json/${word}`)).body.text).toBe(`{"login":"${word}","x":"<redacted>","page":"home"}`);
  });

  test("is withheld from a script that sets it, and from an error that quotes its field", async () => {
    await open(`<a id="${word}">${word}</a><input name="w" type="password" value="${word}" disabled>`);
    const code = (value) =>
      `() => { document.getElementById('${word}'); document.querySelector('input').value = '${value}' }`;
    await agent.call("browser_evaluate", { function: code(word) });
    expect((await lastCall()).args.function).toBe(code("<redacted>"));
    await agent.attempt("browser_click", { target: "input" });
    expect((await lastCall()).result).toMatch(/<input [^>]*value="<redacted>"/);
  });
});

test.each([
  ["4111 1111 1111 1111", (digits) => digits],
  ["5500000000000004", (digits) => digits.replace(/\d{4}(?=\d)/g, "$&-")],
  ["3782-822463-10005", (digits) => digits],
])("the card %s is in no file, in whichever grouping it is sent, and nor is its code", async (number, group) => {
  const digits = number.replace(/\D/g, "");
  const code = `7${digits.slice(0, 2)}`;
  const send = `fetch('/pay/${code}0', { method: 'POST', body: JSON.stringify({ n: '${group(digits)}', c: code.value }) })`;
  await open(`<table><tr><td>Card number</td><td><input id="card" autocomplete="cc-number"></td></tr>
    <tr><td>On the back</td><td><input id="code" autocomplete="cc-csc"></td></tr></table>
    <p>${code} in stock</p><button onclick="${send}">Pay</button>`);
  await fill({ card: number, code });
  await agent.call("browser_snapshot");
  expect((await lastCall()).result.split("\n").filter((line) => new RegExp(`\\b${code}\\b`).test(line))).toEqual([
    expect.stringContaining("in stock"),
  ]);
  await agent.call("browser_click", { target: "button" });
  expect((await recorded(`/pay/${code}0`)).body.text).toBe('{"n":"<redacted>","c":"<redacted>"}');
  expect(await leaked(number, digits, group(digits))).toEqual([]);
});

describe("a token", () => {
  const part = (json) => Buffer.from(JSON.stringify(json)).toString("base64url");
  const jwt = () => `${part({ alg: "HS256" })}.${part({ sub: random(8) })}.${random(16)}`;

  test.each([
    ["a JWT in a path", jwt(), (token) => `/files/${token}/view`],
    ["a JWT under any key", jwt(), (token) => `/view?state=${token}&n=1`],
    ["a reset link's", random(14), (token) => `/account/reset-password/${token}`],
    ["an invitation's, under any key", random(14), (token) => `/invite?t=${token}`],
  ])("that is %s is in no file", async (_what, token, path) => {
    await open(`<a href="${path(token)}">Go</a>`);
    await agent.call("browser_click", { target: "a" });
    expect((await lastCall()).url).toBe(site.origin + path("<redacted>"));
    await recorded(path("<redacted>"));
    expect([site.received(token), await leaked(token.split(".").at(-1))]).toEqual([true, []]);
  });

  test.each([
    ["of a known form", `ghp_${random(16)}`, "<h1>Done</h1>"],
    ["that the page announces", random(18), "<p>Your new token has been generated. Copy it now.</p>"],
  ])("%s is in no result or picture, nor where the agent types it later", async (_what, token, words) => {
    await open(`${words}<p>${token}</p><input>`);
    const picture = async () => {
      const { seq } = await lastCall();
      return until(() => framesOf(service).find(({ entry }) => entry === seq));
    };
    const shown = await picture();
    await agent.call("browser_type", { target: "input", text: token });
    expect(await leaked(token)).toEqual([]);
    for (const { file, painted } of [shown, await picture()]) expect(painted).toContain(file);
  });
});

test("what is withheld as a cookie, a header or a key's value is withheld everywhere after, and settings are not", async () => {
  const [cookie, header, key, field] = [12, 12, 12, 12].map(random);
  const send = `const parts = new FormData(); parts.set('a', '${cookie}'); parts.set('_csrf', '${field}'); parts.set('lang', 'en-US');
    await fetch('/first?access_token=${key}', { headers: { 'X-Guard': '${header}' } });
    await fetch('/parts', { method: 'POST', body: parts });
    await fetch('/form', { method: 'POST', body: new URLSearchParams({ b: '${cookie}', c: '${header}', d: '${key}', e: '${field}' }) });
    location = '/later/${cookie}/en-US'`;
  await open(`<button onclick="(async () => { ${send} })()">Go</button>`, {
    headers: { "set-cookie": [`guard=${cookie}`, "lang=en-US"] },
  });
  await agent.call("browser_click", { target: "button" });
  expect((await recorded("/later/")).url).toBe(`${site.origin}/later/<redacted>/en-US`);
  expect((await recorded("/form")).body.text).toBe("b=<redacted>&c=<redacted>&d=<redacted>&e=<redacted>");
  expect((await recorded("/parts")).body.text).toContain("en-US");
  expect(await leaked(cookie, header, key, field)).toEqual([]);
});

describe("a field that nothing but its words mark", () => {
  let next = 482_913;
  const typeInto = async (html) => {
    const text = String((next += 1111));
    await open(`<form action="/code">${html}</form>`);
    await agent.call("browser_type", { target: "input", text });
    return { text, call: await lastCall() };
  };

  test.each([
    ['<input name="otp">', "code"],
    ['<input name="totp_code">', "code"],
    ['<input id="twoFactorCode">', "code"],
    ['<label>Verification code <input name="v"></label>', "code"],
    ['<label for="a">Enter the 6-digit code</label><input id="a">', "code"],
    ['<p id="l">One-time code</p><input aria-labelledby="l">', "code"],
    ['<input placeholder="Code we sent to your phone">', "code"],
    ['<input name="code" inputmode="numeric" maxlength="6">', "code"],
    ['<input name="code">', "code"],
    ['<input aria-label="Enter the code">', "code"],
    ['<input name="pincode">', "code"],
    ['<input aria-label="Activation code">', "code"],
    ['<input aria-label="Card #">', "card"],
    ['<label>CVV <input type="password"></label>', "card"],
    ['<input aria-label="CVV">', "card"],
    ['<input name="cardNumber">', "card"],
    ['<label>Your PIN <input type="tel"></label>', "other"],
  ])("%s is secret", async (html, kind) => {
    const { text, call } = await typeInto(html);
    expect(call).toMatchObject({ args: { text: { length: 6 } }, secret_fields: [kind] });
    await agent.call("browser_press_key", { key: "Enter" });
    expect(await leaked(text)).toEqual([]);
  });

  test.each([
    '<label>Postal code <input name="zip_code"></label>',
    '<label>Promo code <input name="code"></label>',
    '<label>Token name <input name="name"></label>',
    '<input placeholder="Password hint">',
    '<input name="hotpot">',
    '<input name="email" id="forgot-password">',
    '<input aria-label="Email to reset password">',
  ])("%s is ordinary", async (html) => {
    const { text, call } = await typeInto(html);
    expect([call.args.text, call.secret_fields]).toEqual([text, undefined]);
  });

  test("is a row of boxes under one label, whose code is sent whole", async () => {
    const boxes = '<input maxlength="1">'.repeat(6);
    const send = "location = '/whole/' + [...document.querySelectorAll('input')].map((box) => box.value).join('')";
    await open(`<fieldset><legend>Security code</legend>${boxes}</fieldset><button onclick="${send}">Go</button>`);
    for (const [index, text] of Array.from("905317").entries())
      await agent.call("browser_type", { target: `input >> nth=${index}`, text });
    await agent.call("browser_snapshot");
    expect((await lastCall()).result.match(/textbox.*: .*/g)).toEqual(
      Array(6).fill(expect.stringContaining("<redacted>")),
    );
    await agent.call("browser_click", { target: "button" });
    expect((await lastCall()).url).toBe(`${site.origin}/whole/<redacted>`);
  });
});

test("a form that is filled in one call is judged field by field", async () => {
  await open('<input id="user"><input id="word" type="password"><input id="stay" type="checkbox"><input id="note">');
  const field = (name, value, type = "textbox") => ({ name, target: `#${name}`, type, value });
  await agent.call("browser_fill_form", {
    fields: [
      field("user", "ada"),
      field("word", "ada-l0velace"),
      field("stay", "true", "checkbox"),
      field("note", "tea"),
    ],
  });
  await service.endHolds();
  expect((await lastCall()).args.fields.map(({ value }) => value)).toEqual(["ada", { length: 12 }, "true", "tea"]);
  expect(await leaked("ada-l0velace")).toEqual([]);
});

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { requestsOf } from "../support/beside.ts";
import { leaksOf } from "../support/leaks.ts";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { filesUnder, until } from "../support/util.ts";

const QUICK = ["--mcp-arg=--timeout-settle=50"];
const LOGIN = `<form method="post" action="/in"><label>Name <input id="user" name="user" oninput="fetch('/free?q=' + this.value); console.log(this.value)"></label>
  <label>Passwort <input id="word" name="w" type="password"></label><button>Go</button></form>`;
let service;
let site;
let agent;
beforeAll(async () => {
  const flags = ["--full", "--plain-field", ".plain", "--keep-key", "cart", "--keep-key", "X-Basket", ...QUICK];
  [service, site] = await Promise.all([serve(flags), startSite()]);
  agent = await service.agent();
});
afterAll(() => Promise.all([service.stop(), site.close()]));

const open = (html, by = agent) => by.call("browser_navigate", { url: site.page(html) });
const type = (target, text, more) => agent.call("browser_type", { target, text, ...more });
const calls = async () => (await service.log()).calls;
const recorded = (part) => until(() => requestsOf(service).findLast(({ url }) => url.includes(part)), part);
async function leaked(secret) {
  await service.endHolds();
  return leaksOf(secret, service.everythingWritten());
}

describe("a password that goes into the user name's field first", () => {
  test.each([
    ["Xk9mPq2vLw7", "whole", false],
    ["Sonnenblume", "whole", true],
    ["Kornblumen7", "key by key", false],
  ])("%s, typed %s (also as the password before it is put right: %s), is in no file", async (password, way, isKept) => {
    const slowly = way !== "whole";
    const user = `ada${password.length}${slowly}`;
    await open(LOGIN);
    await type("#user", password, { slowly });
    await agent.call("browser_snapshot");
    if (isKept) await type("#word", password);
    await type("#user", user);
    await type("#word", password, { submit: true });
    expect((await recorded("/in")).body.text).toBe(`user=${user}&w=<redacted>`);
    await agent.call("browser_navigate", { url: `${site.origin}/later/${password}` });

    expect(await leaked(password)).toEqual([]);
    const log = await service.log();
    expect(log.calls.at(-3)).toMatchObject({ ok: true, args: { text: user } });
    expect(log.commands.filter(({ params }) => /^\w$/.test(params?.key ?? ""))).toEqual([]);
  });

  test.each([
    ["replaces the field", 'onblur="this.replaceWith(this.cloneNode())"', "Quitte#73xq"],
    [
      "puts it into its address",
      `oninput="history.replaceState(0, '', '?u=' + encodeURIComponent(this.value))"`,
      "Ananas#75xq",
    ],
    [
      "asks at each key whether the name is free",
      `oninput="fetch('/free?u=' + encodeURIComponent(this.value))"`,
      "Mandel#83xq",
    ],
  ])("is in no file when the page %s", async (_what, handler, password) => {
    await open(
      `<form method="post" action="/in"><input id="user" ${handler}><input id="word" type="password"><button>Go</button></form>`,
    );
    await type("#user", password, { slowly: true });
    await agent.call("browser_click", { target: "#word" });
    await type("#user", "grace");
    await type("#word", password, { submit: true });
    await service.endHolds();
    expect(service.everythingWritten()).not.toContain(password.slice(0, 4));
  });

  test("is in no file when the two fields' texts change places", async () => {
    await open(LOGIN);
    for (const [target, text] of [
      ["#user", "Birnbaum24"],
      ["#word", "grace"],
      ["#user", "grace"],
    ])
      await type(target, text);
    await type("#word", "Birnbaum24", { submit: true });
    expect(await leaked("Birnbaum24")).toEqual([]);
  });

  test("holds nothing back once a page with no form has sent it", async () => {
    await open(`<input id="user"><input id="word" type="password"><button onclick="fetch('/try')">Go</button>`);
    await type("#user", "edsger");
    await type("#word", "Pflaume");
    await agent.call("browser_click", { target: "button" });
    expect((await calls()).at(-3).args.text).toBe("edsger");
  });

  test("is a length after a kill, in a call that went well", async () => {
    const own = await serve(["--full", ...QUICK]);
    const other = await own.agent();
    await open(LOGIN, other);
    await other.call("browser_type", { target: "#user", text: "Vq7-held-Zt4" });
    await other.call("browser_snapshot");
    await own.stop("SIGKILL");
    expect(leaksOf("Vq7-held-Zt4", own.everythingWritten())).toEqual([]);
    expect(filesUnder(own.logDir).filter((path) => path.endsWith(".jpg")).length).toBeLessThanOrEqual(1);
    const { stdout } = await runCli(["log", own.logDir, "--json"]);
    const lines = stdout.match(/.+/g).map((line) => JSON.parse(line));
    const typed = lines.find(({ action }) => action?.tool === "browser_type").action;
    expect(typed).toMatchObject({ ok: true, args: { text: { length: 12 } } });
  });
});

test.each([
  ["a body", "(word) => fetch('/s1', { method: 'POST', body: JSON.stringify({password: 'WORD'}) }).then(() => 1)"],
  ["a cookie", "() => { document.cookie = 'session=WORD; path=/' }"],
  ["a stored item", "() => localStorage.setItem('authToken', 'WORD')"],
  ["a field that is not there", "() => { const text = 'WORD'; document.querySelector('#wrong').value = text }"],
  ["a field that it passes over", "() => { try { document.querySelector('#password2').value = 'WORD' } catch {} }"],
])("a script that puts a credential into %s loses it, and no more", async (where, code) => {
  const word = `Plain${where.length}canary`;
  await open(LOGIN);
  await agent.attempt("browser_evaluate", { function: code.replace("WORD", word) });
  expect((await calls()).at(-1).args.function).toBe(code.replace("WORD", "<redacted>"));
  expect(await leaked(word)).toEqual([]);
});

test.each([
  ["4821", "Falsche PIN: 4821", "Falsche PIN: <redacted>"],
  ["manager", "Wrong password manager. Ask your manager", "Wrong password <redacted>. Ask your manager"],
])("the guessable %s is withheld where the page repeats it, and the app's own stays", async (word, said, kept) => {
  const repeat = `fetch('/check/' + word.value).then(() => alert('${said.replace(word, "' + word.value + '")}'))`;
  await open(
    `<a href="/help/${word}">${word}</a><input id="word" type="password"><button onclick="${repeat}; fetch('/help/${word}')">Go</button>`,
  );
  await type("#word", word);
  await agent.call("browser_click", { target: "button" });
  expect(
    (await service.find("tabs", ({ dialog }) => dialog?.message.startsWith(said.slice(0, 5)))).dialog.message,
  ).toBe(kept);
  await agent.call("browser_handle_dialog", { accept: true });
  await service.endHolds();
  expect(
    requestsOf(service)
      .slice(-2)
      .map(({ url }) => url.slice(site.origin.length))
      .sort((a, b) => String(a).localeCompare(String(b))),
  ).toEqual(["/check/<redacted>", `/help/${word}`]);
  expect(service.everythingWritten()).not.toContain(said);
});

test.each([
  ["<label>Membership password <input id=f></label>", true],
  ["<label>API key for this product <input id=f></label>", true],
  ["<label>Name of your first pet (security answer) <input id=f></label>", true],
  ["<table><tr><td>Passwort:</td><td><input id=f></td></tr></table>", true],
  ["<div>Bestätigungscode</div> <input id=f>", true],
  ['<div id=f contenteditable aria-label="Recovery phrase">&nbsp;</div>', true],
  ["<label>Password reset reason <input id=f></label>", false],
  ['<p>Forgot your password?</p><input id=f name="email">', false],
])("what is typed into %s is withheld: %s", async (html, isSecret) => {
  const text = `plum tree ${html.length}${html.at(8)}`;
  await open(html);
  await type("#f", text);
  expect((await calls()).at(-1).args.text).toEqual(isSecret ? { length: text.length } : text);
});

test("a password that the page puts in capitals is withheld", async () => {
  await open(
    `<input id="word" type="password"><button onclick="location = '/up/' + word.value.toUpperCase()">Go</button>`,
  );
  await type("#word", "quiet-Harbour7");
  await agent.call("browser_click", { target: "button" });
  expect(await service.find("tabs", ({ url }) => url.includes("/up/"))).toMatchObject({
    url: `${site.origin}/up/<redacted>`,
  });
  expect(await leaked("QUIET-HARBOUR7")).toEqual([]);
});

test.each([
  ["5555 5555 5555 4444", "5555 5555 5555 4444"],
  ["https://hooks.chat.test/services/T01/B02/x7Kp2mQ9vL4nR8sT1wY5zA3c", "x7Kp2mQ9vL4nR8sT1wY5zA3c"],
])("%s is withheld from an ordinary field, also key by key", async (text, secret) => {
  await open('<label>Note <input id="note"></label>');
  const before = (await service.log()).commands.length;
  await type("#note", text, { slowly: true });
  const keys = (await service.log()).commands.slice(before).filter(({ params }) => params?.type === "keyDown");
  expect(keys.map(({ params }) => params.key ?? "").join("")).toBe(text.replace(secret, ""));
  expect(await leaked(secret)).toEqual([]);
});

test("--plain-field and --keep-key keep what they name, and nothing else", async () => {
  const [cart, session] = ["eyJpdGVtcyI6WzFdfQ.e30.c2lnbmVk9x", "k3j5h7g9f1d2s4a6"];
  const send = `document.cookie = 'cart=${cart}'; document.cookie = 'sid=${session}'; fetch('/ticket?code=' + code.value, { headers: { 'X-Basket': 'b7f3a9c1e5d2' } })`;
  await open(`<label>Code <input id="code" class="plain"></label><button onclick="${send}">Go</button>`);
  await type("#code", "481516");
  expect((await calls()).at(-1).args.text).toBe("481516");
  await agent.call("browser_click", { target: "button" });
  const { url, headers } = await recorded("/ticket");
  const valueOf = (wanted) => headers.find(({ name }) => name.toLowerCase() === wanted).value;
  expect([url, valueOf("x-basket")]).toEqual([`${site.origin}/ticket?code=481516`, "b7f3a9c1e5d2"]);
  expect(valueOf("cookie")).toContain(`cart=${cart}; sid=<redacted>`);
  const { stdout } = await runCli(["export", service.logDir, "--format", "har", "--out", "-"]);
  const { cookies } = JSON.parse(stdout).log.entries.find(({ request }) => request.url === url).request;
  expect(cookies.slice(-2)).toEqual([
    { name: "cart", value: cart },
    { name: "sid", value: "<redacted>" },
  ]);
});

test.each([
  ["its tab closes", (client, tab) => client.send("Target.closeTarget", { targetId: tab.id })],
  [
    "it leaves for a page that never comes",
    (_client, tab) => void tab.send("Page.navigate", { url: `${site.origin}/gate` }).catch(() => {}),
  ],
])("a request from a page with an empty password field is kept whole when %s at once", async (_when, leave) => {
  const own = await serve(["--network"]);
  const client = await own.cdp();
  for (let n = 0; n < 3; n++) {
    const tab = await client.newTab(site.page('<input type="password" hidden>'));
    await tab.evaluate(`fetch("/save/${n}", { method: "POST", body: '{"title":"tea"}' }).then(() => {})`);
    await leave(client, tab);
  }
  await own.stop();
  const posts = requestsOf(own).filter(({ method }) => method === "POST");
  expect(posts.map(({ url, body }) => [url, body.text]).sort((a, b) => String(a).localeCompare(String(b)))).toEqual(
    [0, 1, 2].map((n) => [`${site.origin}/save/${n}`, '{"title":"tea"}']),
  );
});

test("a full store is a finding, and a reset makes room", async () => {
  const own = await serve([]);
  const tab = await (await own.cdp()).newTab(site.page('<input id="word" type="password">'));
  for (let n = 0; n < 5; n++) {
    await tab.evaluate(`word.value = "${n}".repeat(250_000) + "x"; word.dispatchEvent(new Event("change"))`);
  }
  await tab.goto(`${site.origin}/while-full`);
  await own.relay.reset();
  const next = await (await own.cdp()).newTab(site.page('<input id="word" type="password">'));
  await next.evaluate(`word.value = "y".repeat(250_000); word.dispatchEvent(new Event("change"))`);
  await next.goto(`${site.origin}/after`);
  await own.stop();
  const urls = (await own.log()).tabs.map(({ url }) => url);
  expect([urls.includes("<redacted>"), urls.includes(`${site.origin}/after`)]).toEqual([true, true]);
  expect((await runCli(["log", own.logDir, "--episode", "1"])).stdout.match(/store of secrets is full/g)).toHaveLength(
    1,
  );
  expect((await runCli(["log", own.logDir, "--summary", "--episode", "1"])).stdout).toMatch(
    /1 note of evidence that was left out/,
  );
});

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { leaksOf } from "../support/leaks.ts";
import { canary } from "../support/secret-pages.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { until } from "../support/util.ts";

let service;
let site;
let client;
beforeAll(async () => {
  [service, site] = await Promise.all([serve(["--keep-scripts", "--full"]), startSite()]);
  client = await service.cdp();
});
afterAll(() => Promise.all([service.stop(), site.close()]));

const FIELDS = '<input id="plain"><input id="word" type="password"><input id="last">';
const word = () => canary().slice(0, 11);

async function leaked(secret) {
  await service.log();
  return leaksOf(secret, service.everythingWritten());
}

/** A popup on its opener's origin keeps the window that it began with, and so the watcher that was put there. */
async function openPopup(url) {
  const opener = await client.newTab(site.page("opener"));
  await opener.evaluate(`void open(${JSON.stringify(url)})`);
  const popup = await client.attach((await service.find("tabs", (tab) => tab.url === url)).id);
  await until(() => popup.evaluate(`location.href === ${JSON.stringify(url)} && document.readyState === "complete"`));
  await opener.close();
  return popup;
}

/** So does a frame whose window was touched before its page came. */
async function openFrame(url) {
  const tab = await client.newTab(site.page(`<iframe src="${url}"></iframe><script>frames[0].document</script>`));
  return { ...tab, evaluate: (script) => tab.evaluate(`frames[0].eval(${JSON.stringify(script)})`) };
}

const OPENERS = { tab: (url) => client.newTab(url), popup: openPopup, frame: openFrame };

describe("a page cannot fool the focus check", () => {
  const TRICKS = [
    [
      "with getters that lie",
      `Object.defineProperty(Document.prototype, "activeElement", { get: () => plain });
      Object.defineProperty(HTMLInputElement.prototype, "type", { get: () => "text" }); word.focus()`,
    ],
    [
      "with an element named activeElement",
      `document.body.insertAdjacentHTML("beforeend", "<img name=activeElement>"); word.focus()`,
    ],
    ["by moving the focus on keydown", "plain.onkeydown = () => word.focus(); plain.focus()"],
    ["by blurring on input", "word.oninput = () => plain.focus(); plain.onkeyup = () => word.focus(); word.focus()"],
    ["by doing both", "plain.onkeydown = () => word.focus(); word.oninput = () => plain.focus(); plain.focus()"],
    [
      "by stopping every event at the window",
      `for (const type of ["focusin", "keydown", "input"]) addEventListener(type, (event) => event.stopImmediatePropagation(), true); word.focus()`,
    ],
    [
      "by rewriting its document",
      `document.open(); document.write(${JSON.stringify(FIELDS)}); document.close();
      plain.onkeydown = () => word.focus(); word.oninput = () => plain.focus(); plain.focus()`,
    ],
    [
      "by unmasking a field that it has just made",
      `word.remove(); document.body.insertAdjacentHTML("beforeend", "<input id=word type=password>"); word.type = "text"; word.focus()`,
    ],
  ];
  const cases = TRICKS.flatMap(([name, script]) => Object.keys(OPENERS).map((place) => [name, place, script]));
  test.each(cases)("%s, in a %s", async (_name, place, script) => {
    const secret = word();
    const tab = await OPENERS[place](site.page(FIELDS));
    await tab.evaluate(script);
    await service.inCall({ tool: "browser_type", args: { text: secret } }, () => tab.keys(secret));
    expect(await tab.evaluate("word.value")).toBe(secret);
    expect(await leaked(secret)).toEqual([]);
    await tab.close();
  });

  test.each(Object.keys(OPENERS))("by unmasking a field while it loads, in a %s", async (place) => {
    const secret = word();
    const tab = await OPENERS[place](site.page(`${FIELDS}<script>word.type = "text"</script>`));
    await tab.evaluate("word.focus()");
    await service.inCall({ tool: "browser_type", args: { text: secret } }, () => tab.keys(secret));
    expect([await tab.evaluate("word.value"), await leaked(secret)]).toEqual([secret, []]);
    await tab.close();
  });

  test("in a frame that runs no scripts", async () => {
    const secret = word();
    const tab = await client.newTab(
      site.page(
        `<iframe sandbox="allow-forms allow-top-navigation" src="${site.page('<form action="/sink" target="_top"><input name="v" type="password"></form>')}"></iframe>`,
      ),
    );
    await tab.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Tab", code: "Tab", windowsVirtualKeyCode: 9 });
    await until(() => tab.evaluate("document.activeElement.localName === 'iframe'"));
    await tab.keys(secret);
    await tab.enter();
    await until(() => site.received(secret));
    await service.find("tabs", ({ id, url }) => id === tab.id && url.includes("/sink"));
    expect(await leaked(secret)).toEqual([]);
  });
});

test("commands sent without waiting keep their order, and each key is judged where it lands", async () => {
  const secret = word();
  const tab = await client.newTab(site.page(FIELDS));
  await tab.evaluate("plain.focus()");
  const type = (text) =>
    Array.from(text, (key) => tab.send("Input.dispatchKeyEvent", { type: "keyDown", key, text: key }));
  const next = () =>
    tab.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Tab", code: "Tab", windowsVirtualKeyCode: 9 });
  await Promise.all([...type("ada"), next(), ...type(secret), next(), ...type("end")]);
  expect(await tab.evaluate("[plain.value, word.value, last.value]")).toEqual(["ada", secret, "end"]);
  await service.endHolds();
  const keys = await until(async () => {
    const found = (await service.log()).commands.filter(
      (command) => command.tab === tab.id && command.method === "Input.dispatchKeyEvent",
    );
    return found.length === 19 && found;
  });
  expect(keys.map(({ params }) => params.key ?? "*").join("")).toBe("adaTab***********Tabend");
});

test("a Tab into a frame from another site is withheld, and credited to the top-level tab", async () => {
  const secret = word();
  const inner = site.page(`<input type="password" oninput="fetch('/sink/' + this.value)">`, { elsewhere: true });
  const tab = await client.newTab(site.page(`<input id="plain"><iframe src="${inner}"></iframe>`));
  await tab.evaluate("plain.focus()");
  await tab.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Tab", code: "Tab", windowsVirtualKeyCode: 9 });
  await until(() => tab.evaluate("document.activeElement.localName === 'iframe'"));
  await tab.keys(secret);
  await until(() => site.received(secret));
  const { targetInfos } = await client.send("Target.getTargets");
  const frame = await client.attach(targetInfos.find(({ url }) => url === inner).targetId);
  await frame.send("DOM.getDocument");
  expect((await service.log()).commands.at(-1)).toMatchObject({ method: "DOM.getDocument", tab: tab.id });
  expect(await leaked(secret)).toEqual([]);
});

test("typing while an alert is open hangs nothing, is withheld, and the dialog can be answered", async () => {
  const secret = word();
  const tab = await client.newTab(site.page(FIELDS));
  const alerted = tab.evaluate("plain.focus(); alert('Stop'); 'went on'");
  await service.find("tabs", ({ id, event }) => id === tab.id && event === "dialog");
  const typed = tab.request("Input.insertText", { text: secret });
  await tab.send("Page.handleJavaScriptDialog", { accept: true });
  expect(await alerted).toBe("went on");
  await typed;
  expect(
    (await service.find("commands", (command) => command.tab === tab.id && command.method === "Input.insertText"))
      .params,
  ).toEqual({ text: { length: 11 } });
  expect(await leaked(secret)).toEqual([]);
});

test("a page too busy to answer fails the check closed, and the text still arrives", async () => {
  const tab = await client.newTab(site.page(FIELDS));
  const busy = tab.evaluate("plain.focus(); for (const end = Date.now() + 4000; Date.now() < end; );");
  await Promise.all([busy, tab.send("Input.insertText", { text: "green tea" })]);
  expect(await tab.evaluate("plain.value")).toBe("green tea");
  expect(
    (await service.find("commands", (command) => command.tab === tab.id && command.method === "Input.insertText"))
      .params,
  ).toEqual({ text: { length: 9 } });
});

test("a secret typed key by key does not turn its beginning into one", async () => {
  const tab = await client.newTab(site.page(FIELDS));
  await tab.evaluate("word.focus()");
  await tab.keys("garden4711");
  await tab.goto(`${site.origin}/garden?x=garden4711`);
  expect((await service.log()).tabs.at(-1).url).toBe(`${site.origin}/garden?x=<redacted>`);
});

test("a code typed across boxes is learned whole from its call", async () => {
  const boxes = '<input autocomplete="one-time-code" maxlength="1" oninput="this.nextElementSibling?.focus()">'.repeat(
    6,
  );
  const tab = await client.newTab(site.page(boxes));
  await tab.evaluate("document.querySelector('input').focus()");
  await service.inCall({ tool: "browser_type", args: { text: "qzjxwv" } }, () => tab.keys("qzjxwv"));
  await tab.evaluate("location.hash = [...document.querySelectorAll('input')].map((box) => box.value).join('')");
  expect(await tab.evaluate("location.hash")).toBe("#qzjxwv");
  expect(await leaked("qzjxwv")).toEqual([]);
});

test("--keep-scripts keeps a raw command's script, scrubbed of what it put into a secret field", async () => {
  const secret = canary();
  const tab = await client.newTab(site.page(FIELDS));
  await tab.evaluate(`word.value = ${JSON.stringify(secret)}`);
  const kept = await service.find(
    "commands",
    (command) => command.tab === tab.id && command.method === "Runtime.evaluate",
  );
  expect(kept).toMatchObject({ params: { expression: 'word.value = "<redacted>"' }, scrubbed: true });
  expect(await leaked(secret)).toEqual([]);
});

test.each([
  ["in the page", (field) => field],
  ["in a closed shadow root made just then", () => '<div id="host"></div>'],
])("keys that run on from an ordinary field into a secret one %s are withheld from there", async (_where, place) => {
  const field = "<input type='password' id='next'>";
  const moveOn = `if (this.value.length == 4) (window.next ?? Object.assign(host.attachShadow({ mode: 'closed' }), { innerHTML: \`${field}\` }).firstChild).focus()`;
  const own = await (await service.cdp()).newTab(site.page(`<input id="first" oninput="${moveOn}">${place(field)}`));
  await own.evaluate("first.focus()");
  await service.inCall({}, () => own.keys("mnopqzjxwv"));
  await service.endHolds();
  const keys = (await service.log()).commands.filter(({ tab, params }) => tab === own.id && params?.type === "keyDown");
  // The fourth moved the focus, so either verdict on it is sound.
  expect(keys.map(({ params }) => params.key).toSpliced(3, 1)).toEqual(["m", "n", "o", ...Array(6).fill(undefined)]);
  expect(await own.evaluate("first.value")).toBe("mnop");
});

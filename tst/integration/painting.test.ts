import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { framesOf } from "../support/beside.ts";
import { inkOf } from "../support/pixels.ts";
import { checker } from "../support/schemas.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { until } from "../support/util.ts";
import { startReviewer } from "../support/viewer.ts";

const SECRET = "hunter2-in-a-picture";
const STYLE = `<style>* { font: bold 24px sans-serif } body { color: blue } input, select, textarea, b { color: red }
  input { width: 400px } iframe { width: 500px; margin: 40px 90px; border: 9px solid; padding: 30px }</style>`;
const RED = `<b style="color: red">${SECRET}</b>`;

let service;
let site;
let tab;
beforeAll(async () => {
  [service, site] = await Promise.all([serve(["--full"]), startSite()]);
  tab = await (await service.cdp()).newTab();
  await show(`<input type="password" value="${SECRET}">`);
});
afterAll(() => Promise.all([service.stop(), site.close()]));

const recordOf = (entry) => until(() => framesOf(service).find((frame) => frame.entry === entry), "the call's picture");
const pageOf = (html, options) => site.page(STYLE + html, options);
const show = async (html) => recordOf(await service.inCall({}, () => tab.goto(pageOf(`<p>This stays</p>${html}`))));
const shadow = (mode) =>
  `<div id="host"></div><script>host.attachShadow({ mode: "${mode}" }).innerHTML = '${RED}'</script>`;

function expectPainted(record) {
  expect(record).toMatchObject({ file: expect.any(String), painted: expect.arrayContaining([record.file]) });
  const { red, blue } = inkOf(service, record.file);
  expect([red, blue > 300]).toEqual([0, true]);
}

test("a picture with no secret is not painted, and its red can be seen", async () => {
  const record = await show("<b>nothing to hide</b>");
  expect([record.painted, inkOf(service, record.file).red > 300]).toEqual([undefined, true]);
});

test.each([
  ["an unmasked secret field", () => '<input autocomplete="one-time-code" value="48151">'],
  ["an ordinary field", () => `<textarea id="field" cols="30"></textarea><script>field.value = "${SECRET}"</script>`],
  ["a placeholder", () => `<input placeholder="${SECRET}"><style>::placeholder { color: red }</style>`],
  ["a list's chosen option", () => `<select><option>${SECRET}</select>`],
  ["text, twice", () => `<p>${RED}</p><p align="right">${RED}</p>`],
  ["text that tags split", () => `<b>${SECRET.slice(0, 5)}</b><b>${SECRET.slice(5)}</b>`],
  ["text that wraps", () => `<p style="width: 60px; word-break: break-all">${RED}</p>`],
  ["text that overflows its box", () => `<p style="width: 9px; height: 2px; white-space: nowrap">${RED}</p>`],
  ["text with a far shadow", () => `<p style="text-shadow: 20px 50px red; margin-top: 150px">${RED}</p>`],
  ["turned text", () => `<p style="rotate: 40deg; width: 300px; margin-top: 200px">${RED}</p>`],
  ["a scrolled page", () => `<p style="margin: 2000px 0">Here ${RED} it is</p><script>scrollTo(0, 1900)</script>`],
  ["a broken image's words", () => `${RED}<img src="data:," alt="${SECRET}" style="color: red">`],
  ["an open shadow root", () => shadow("open")],
  ["a frame", () => `<iframe src="${pageOf(RED)}"></iframe>`],
  [
    "the second frame, from another site",
    () => `<iframe></iframe><iframe src="${pageOf(RED, { elsewhere: true })}"></iframe>`,
  ],
])("a secret in %s is painted over", async (_where, html) => expectPainted(await show(html())));

test("the words around a secret stay", async () => {
  const sentence = (word) => show(`<p>Saving ${word} failed because the date is missing</p>`);
  const [plain, painted] = [await sentence(""), await sentence(SECRET)];
  expect(inkOf(service, painted.file).blue / inkOf(service, plain.file).blue).toBeCloseTo(1, 1);
});

const MOVE = "<style>@keyframes move { to { translate: 600px } }</style>";
const TO_AND_FRO = "<script>setInterval(() => (box.style.marginLeft = box.style.marginLeft ? '' : '500px'))</script>";
test.each([
  ["a closed shadow root", () => shadow("closed")],
  ["a closed shadow root, and in plain text too", () => RED + shadow("closed")],
  ["moving text", () => `${MOVE}<p style="animation: move 1s linear infinite">${RED}</p>`],
  ["text that jumps to and fro", () => `<p id="box">${RED}</p>${TO_AND_FRO}`],
  ["reflected text", () => `<p style="-webkit-box-reflect: below 50px">${RED}</p>`],
  ["text that a filter copies", () => `<p style="filter: drop-shadow(0 90px red)">${RED}</p>`],
  [
    "text that a style repeats",
    () => `<p title="${SECRET}">${RED}</p><style>p::after { content: attr(title) }</style>`,
  ],
  ["text that an SVG uses again", () => `<svg><text id="t" y="30">${SECRET}</text><use href="#t" y="60"/></svg>`],
  ["a mirrored frame", () => `<iframe style="transform: scaleX(-1)" src="${pageOf(RED)}"></iframe>`],
])("a secret in %s has no known place, so there is no picture", async (_where, html) => {
  const { file, missing } = await show(html());
  expect([file, missing]).toEqual([undefined, "secret_text"]);
});

test("a page with a second factor's seed has no picture, since its QR code cannot be found", async () => {
  const record = await show(
    "<p>Scan the code, or enter this key: <code>KRSX G5CT MVRX EZLU</code></p><canvas></canvas>",
  );
  expect([record.file, record.missing]).toEqual([undefined, "secret_seed"]);
});

async function showOn(metrics) {
  await tab.send("Emulation.setDeviceMetricsOverride", { deviceScaleFactor: 1, mobile: false, ...metrics });
  onTestFinished(() => tab.send("Emulation.clearDeviceMetricsOverride"));
  const meta = '<meta name="viewport" content="width=device-width, initial-scale=1">';
  return show(`${meta}<p style="width: 490px; margin: 200px 0 0 90px">${RED}</p>`);
}

test.each([
  ["dense", { width: 500, height: 700, deviceScaleFactor: 2 }],
  ["wide", { width: 1900, height: 400 }],
])("a secret on a %s screen is painted over", async (_what, metrics) => expectPainted(await showOn(metrics)));

test("a phone that shows a part of a page with a secret has no picture", async () => {
  expect(await showOn({ width: 400, height: 700, mobile: true })).toHaveProperty("missing", "secret_text");
});

test("painting changes nothing in the page", async () => {
  const watch =
    "new MutationObserver(() => changes++).observe(document, { subtree: true, childList: true, attributes: true })";
  await show(RED);
  expectPainted(await recordOf(await service.inCall({}, () => tab.evaluate(`window.changes = 0; ${watch}`))));
  expect(await tab.evaluate("[changes, getSelection().rangeCount]")).toEqual([0, 0]);
});

test("a secret that is scrolled into view and clicked is in none of the call's pictures", async () => {
  await show(`<p style="margin: 2000px 0">Here it is: ${RED}</p>`);
  const entry = await service.inCall({}, async () => {
    await tab.evaluate("scrollTo(0, 1900)");
    await tab.click(50, 170);
  });
  const record = await recordOf(entry);
  expectPainted(record);
  expect(record.before ? inkOf(service, record.before).red : 0).toBe(0);
});

test("the agent's screenshot is painted when it shows the viewport, and dropped when it is clipped", async () => {
  const screenshots = () => framesOf(service).filter(({ screenshot }) => screenshot);
  const agent = await service.agent();
  await agent.call("browser_navigate", { url: pageOf(`<p>This stays</p><p>${RED}</p><p style="height: 3000px">`) });
  for (const [n, args] of [{}, { type: "jpeg" }, { fullPage: true }, { target: "b" }].entries()) {
    await agent.call("browser_take_screenshot", args);
    await until(() => screenshots()[n]);
  }
  screenshots().slice(0, 2).forEach(expectPainted);
  expect(screenshots().map(({ missing }) => missing)).toEqual([undefined, undefined, "secret_text", "secret_text"]);
  await agent.call("browser_close");
});

describe("beside a password field", () => {
  const FORM = `<p>Sign in to go on</p><form action="/done" method="post"><input id="user" name="user" autofocus>
    <input id="pass" name="pass" type="password" style="color: black"><button>Go</button></form>`;
  const type = (id, text, { replaces = true } = {}) =>
    service.inCall({ tool: "browser_type", args: { text } }, async () => {
      await tab.evaluate(`${id}.focus(); ${replaces} && ${id}.select()`);
      await tab.send("Input.insertText", { text });
    });
  /** A held picture is on no record yet, but the agent's own screenshot is answered after it has been taken. */
  async function pictured(typing) {
    const entry = await typing;
    for (let n = 0; n < 4; n++) await tab.send("Page.captureScreenshot", { format: "jpeg" });
    return entry;
  }

  test("a password that is typed as the user name is in no picture, whole or begun, and the real name stays", async () => {
    tab = await (await service.cdp()).newTab();
    await show(FORM);
    const known = framesOf(service).length;
    const mistaken = [
      await pictured(type("user", "Tr0ub4d")),
      await pictured(type("user", "or&x", { replaces: false })),
    ];
    const named = await pictured(type("user", "margaret"));
    expect(framesOf(service).slice(known)).toEqual([]);
    await pictured(type("pass", "Tr0ub4dor&x"));
    await service.inCall({}, () => tab.enter());

    for (const entry of mistaken) expectPainted(await recordOf(entry));
    const { file, before } = await recordOf(named);
    expect([inkOf(service, file).red > 300, inkOf(service, before).red]).toEqual([true, 0]);
    const screenshots = () =>
      framesOf(service)
        .slice(known)
        .filter(({ screenshot }) => screenshot);
    await until(() => screenshots().length === 16);
    for (const record of screenshots().filter(({ entry }) => entry < named)) expectPainted(record);
  });

  test("a stop keeps the pictures that were held", async () => {
    await show(FORM);
    const entry = await pictured(type("user", "margaret"));
    await service.stop();
    expect(inkOf(service, (await recordOf(entry)).file).red).toBeGreaterThan(300);
  });
});

test("the records fit their schema, and the viewer says which picture is painted", async () => {
  await service.stop();
  expect(framesOf(service).flatMap(checker("frame"))).toEqual([]);
  const reviewer = await startReviewer();
  const { entry } = framesOf(service).find(({ painted }) => painted);
  const page = await reviewer.openReport(service.logDir, `#${entry}`);
  await page.getByText("a secret is painted over").waitFor();
  expect(await page.locator("figcaption").allTextContents()).toEqual(["Before", "After; a secret is painted over"]);
  await reviewer.close();
});

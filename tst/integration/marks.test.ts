// Each target is pure green and all else is not, so a mark is right when the picture is green under it.
import { afterAll, beforeAll, expect, test } from "vitest";
import { framesOf } from "../support/beside.ts";
import { serve, spawnCli } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { sleep, until } from "../support/util.ts";
import { coloursUnderMarks, startReviewer } from "../support/viewer.ts";

let service;
let site;
let agent;
let reviewer;
let page;
beforeAll(async () => {
  [service, site, reviewer] = await Promise.all([serve(["--timeout-settle=100"]), startSite(), startReviewer()]);
  agent = await service.agent();
  const viewing = spawnCli(["view", service.logDir]);
  page = await reviewer.open(await until(() => viewing.output.stdout.trim()));
});
afterAll(() => Promise.all([service.stop(), site.close(), reviewer.close()]));

const STYLE = `<style>button, input, select, a { display: block; appearance: none; border: 0; width: 300px; height: 40px;
  background: #f00; color: transparent; caret-color: transparent } #it { background: #0f0 }</style>`;
const rows = (target) => Array.from({ length: 40 }, (_, n) => (n === 30 ? target : `<button>${n}</button>`)).join("");

async function act(tool, args) {
  await agent.call(tool, args);
  const { seq } = (await service.log()).calls.at(-1);
  return until(() => framesOf(service).find(({ entry }) => entry === seq), "the call's record");
}
const show = (html) => act("browser_navigate", { url: site.page(STYLE + html) });
const click = (target = "#it") => act("browser_click", { target });
async function shown({ entry }) {
  await page.evaluate((seq) => (location.hash = seq), entry);
  await page.locator(".facts", { hasText: `#${entry} ` }).waitFor();
  await page.locator(".stage figure").first().waitFor();
  return coloursUnderMarks(page);
}
const GREEN = "010";

test.each([
  [
    "row 30 of an inner scroller",
    `<div style="height: 200px; overflow: auto">${rows('<button id="it">it</button>')}</div>`,
  ],
  ["a button below the fold", rows('<button id="it">it</button>')],
  ["a button that its click removes", '<button id="it" onclick="this.remove()">it</button><button></button>'],
  ["a link", '<button></button><a id="it" href="/next">it</a>'],
  ["a link below the fold, to a slow page", rows('<a id="it" href="/gate">it</a>')],
])("a click on %s is marked on it", async (_what, html) => {
  await show(html);
  const answered =
    html.includes("/gate") &&
    until(() => site.received("/gate"))
      .then(() => sleep(1000))
      .then(site.openGate);
  const [record] = await Promise.all([click(), answered]);
  expect(new Set(await shown(record))).toEqual(new Set([GREEN]));
  expect(record.marks[0].kind).toBe("click");
});

const RERENDERS = `<script>fetch("/gate").then(() => { document.body.prepend(document.createElement("button")); fetch("/done") })</script>`;

test("after a re-render, the older picture is not marked", async () => {
  const older = await show(`<button id="it">it</button>${RERENDERS}`);
  site.requests.length = 0;
  await site.openGate();
  await until(() => site.received("/done"));
  const record = await click();
  expect(record.marks.map(({ file }) => file)).not.toContain(older.file);
  expect(new Set(await shown(record))).toEqual(new Set([GREEN]));
});

test("a page that changes while the agent thinks gets a new picture for its next call", async () => {
  const older = await show(`<button id="it" onclick="this.remove()">it</button>${RERENDERS}`);
  await site.openGate();
  await sleep(2500);
  const record = await click();
  expect(record.before).not.toBe(older.file);
  expect(await shown(record)).toEqual([GREEN]);
});

test("a target that no picture shows has no mark, and the viewer says so", async () => {
  // What a canvas draws cannot be watched, so no earlier picture is known to show it.
  await show(`<canvas id="it" onclick="this.remove()"></canvas>`);
  const record = await click();
  expect([record.marks, await shown(record)]).toEqual([[], []]);
  expect(await page.locator("figcaption").last().textContent()).toContain("no picture is known to show its target");
});

test.each([
  ["type", "browser_type", rows('<input id="it">'), { text: "hello" }],
  ["select", "browser_select_option", '<select id="it"><option>a<option>b</select>', { values: ["b"] }],
])("to %s has a mark", async (kind, tool, field, args) => {
  await show(field);
  const record = await act(tool, { target: "#it", ...args });
  expect(new Set(record.marks.map((mark) => mark.kind))).toEqual(new Set([kind]));
  expect(new Set(await shown(record))).toEqual(new Set([GREEN]));
});

test.each([false, true])("a click in a frame is marked (from another site: %s)", async (elsewhere) => {
  const frame = site.page(`${STYLE}<button id="it">it</button>`, { elsewhere });
  await show(
    `<button></button><iframe style="margin: 50px; padding: ${elsewhere ? 0 : 30}px" src="${frame}"></iframe>`,
  );
  const [, ref] = /button "it" \[ref=(\w+)\]/.exec(await agent.call("browser_snapshot"));
  await sleep(1000);
  const record = await click(ref);
  expect(new Set(await shown(record))).toEqual(new Set([GREEN]));
});

test("a reading call shows the last picture of its page, and none from before a navigation", async () => {
  const read = async () => {
    await agent.call("browser_snapshot");
    const { seq } = (await service.log()).calls.at(-1);
    await page.evaluate((entry) => (location.hash = entry), seq);
    await page.locator(".facts", { hasText: new RegExp(`#${seq} .* m?s `) }).waitFor();
    return page.locator("figcaption").allTextContents();
  };
  const { entry } = await show(`<script>fetch("/gate").then(() => (location = "/moved"))</script>`);
  expect(await read()).toEqual([expect.stringContaining(`as #${entry} left it`)]);
  await site.openGate();
  await service.find("tabs", ({ url }) => url.endsWith("/moved"));
  expect(await read()).toEqual([]);
});

// Every reader shows `async` as credit, and `during` as context that is joined to no call.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { chromiumUnderTest } from "../support/browsers.ts";
import { call, chained, command, logFile, navigated, SMALL_RUN } from "../support/logs.ts";
import { runCli } from "../support/service.ts";
import { tempFolder } from "../support/util.ts";

const logWith = (during) =>
  logFile(
    chained([
      SMALL_RUN[0],
      command(3, { for: 2 }),
      navigated(4, { url: "http://shop.test/paid", by: "command", entry: 3, for: 2, link: "async" }),
      navigated(5, { url: "http://shop.test/expired", during }),
      call(2, { args: { element: "Buy" } }),
      { seq: 6, stop: {} },
    ]),
  );
const LOG = logWith([2]);
const exported = async (format) => JSON.parse((await runCli(["export", LOG, "--format", format, "--out", "-"])).stdout);

test("the timeline", async () => {
  expect((await runCli(["log", LOG])).stdout).toMatch(
    /→ tab 9F00 navigated to \S+paid \(after an await or a timer\)\n\S+ #5 +tab 9F00 .*expired \(by the page, during #2\)/,
  );
});

test("verify wants it to name calls", async () => {
  expect((await runCli(["verify", LOG])).code).toBe(0);
  const { code, stdout, stderr } = await runCli(["verify", logWith([3])]);
  expect([code, stdout + stderr]).toEqual([
    1,
    expect.stringContaining('"during" names #3, and the log has no such call'),
  ]);
});

test("SQL", async () => {
  const sql =
    "SELECT call_seq = 2 AS credited, link, during = [2] AS open, typeof(during) AS type FROM tabs ORDER BY seq";
  expect(JSON.parse((await runCli(["query", sql, LOG, "--json"])).stdout)).toEqual([
    { credited: true, link: "async", open: null, type: "BIGINT[]" },
    { credited: null, link: null, open: true, type: "BIGINT[]" },
  ]);
});

test("ATIF", async () => {
  expect((await exported("atif")).steps).toMatchObject([
    { source: "agent", extra: { tabtrail: { tab_events: [{ seq: 4, link: "async" }] } } },
    { source: "system", message: "The tab navigated to http://shop.test/expired (by the page, during #2)" },
  ]);
});

test("OTLP", async () => {
  const [click, , own] = (await exported("otlp")).resourceSpans[0].scopeSpans[0].spans;
  const valuesOf = ({ events }, name) =>
    events.map(({ attributes }) => attributes.find(({ key }) => key === name)?.value.stringValue);
  expect([valuesOf(click, "tabtrail.link"), valuesOf(own, "tabtrail.during")]).toEqual([["async"], ["[2]"]]);
  expect([own.parentSpanId, own.links, own.traceId === click.traceId]).toEqual([undefined, [], false]);
});

test("the viewer", async () => {
  const out = join(tempFolder(), "report.html");
  await runCli(["report", LOG, "--out", out]);
  const browser = await chromium.launch({ executablePath: chromiumUnderTest() });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${pathToFileURL(out).href}#2`);
  const details = async (title) =>
    page.locator("article", { has: page.locator("h2", { hasText: title }) }).textContent();
  expect(await details("Click Buy")).toContain("by command #3, after an await or a timer");
  expect(await details("Click Buy")).not.toContain("expired");
  const row = page.locator(".row", { hasText: "expired" });
  expect(await row.locator(".subtitle").textContent()).toBe("by the page, during #2");
  await row.click();
  expect(await details("expired")).toContain("by the page, during #2");
});

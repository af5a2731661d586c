import { randomUUID } from "node:crypto";
import { diffRuns, planReplay } from "../../dist/reader/index.js";
import { call, chained, logFile, navigated } from "../support/logs.ts";
import { appendFileSync, cpSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { chromiumUnderTest } from "../support/browsers.ts";
import { framesOf, requestsOf } from "../support/beside.ts";
import { recordShop, replayOnShop } from "../support/demo-run.ts";
import { writeLongLog } from "../support/long-log.ts";
import { CLI, runCli, spawnCli } from "../support/service.ts";
import { fileLines, tempFolder, until } from "../support/util.ts";
import { reportUrl } from "../support/viewer.ts";
import { interleave, quantile, ratio, report, reportRatios, runMeasured, timed } from "./measure.ts";

const longLog = (lines) => writeLongLog(join(tempFolder(), "run.jsonl"), lines);

export async function summary() {
  const [million, tenth] = [longLog(1e6), longLog(1e5)];
  let peak = 0;
  const summarize = (path) => async () => {
    const { ms, megabytes } = await runMeasured(process.execPath, CLI, "log", path, "--summary");
    peak = Math.max(peak, megabytes);
    return ms;
  };
  const jq = async () => (await runMeasured("jq", "-c", ".", million)).ms;
  const { small, ...times } = await interleave(
    { "jq -c .": jq, "log --summary": summarize(million), small: summarize(tenth) },
    3,
  );
  reportRatios("a million lines", times, { "log --summary": "under 1" });
  report("  its peak memory", `${peak} MB`, "under 200 MB");
  report("  a million lines / a tenth of that", ratio({ ...times, small }, "log --summary", "small"), "at most 10");
}

/** Scrolls the list a screenful each frame, and gives the milliseconds between frames. */
const SCROLL = `new Promise((resolve) => {
  const [rows, gaps] = [document.querySelector(".rows"), []];
  let last;
  requestAnimationFrame(function step(now) {
    if (last) gaps.push(now - last);
    last = now;
    rows.scrollTop += 200;
    if (gaps.length < 300) requestAnimationFrame(step); else resolve(gaps);
  });
})`;

export async function viewer() {
  const log = longLog(1e5);
  const out = join(tempFolder(), "report.html");
  await runCli(["report", log, "--out", out]);
  const served = spawnCli(["view", log, "--no-auth"]);
  const urls = { report: pathToFileURL(out).href, view: await until(() => served.output.stdout.trim()) };
  const browser = await chromium.launch({ executablePath: chromiumUnderTest() });
  for (const [name, url] of Object.entries(urls)) {
    const [times, gaps] = [[], []];
    for (let round = 0; round < 7; round++) {
      const page = await browser.newPage();
      times.push(await timed(() => page.goto(url).then(() => page.locator(".row").first().waitFor())));
      if (round === 0) gaps.push(...(await page.evaluate(SCROLL)));
      await page.close();
    }
    report(`${name}: opening 100,000 lines, median of 7`, `${(quantile(times, 0.5) / 1000).toFixed(2)} s`, "under 2 s");
    report(
      "  between frames in a scroll: median, 99th percentile",
      [0.5, 0.99].map((q) => `${quantile(gaps, q).toFixed(0)} ms`).join(", "),
    );
  }
  served.child.kill();
  await browser.close();
}

/** A --full run of the shop, over and over, each time with pictures of its own. */
async function longFullRun(calls) {
  const run = await recordShop(undefined, ["--full"]);
  const logDir = tempFolder();
  const [start, ...body] = fileLines(run.logDir).filter((line) => !line.stop);
  const lapMs = Date.parse(body.at(-1).at) - Date.parse(start.at) + 1000;
  cpSync(join(run.logDir, "bodies"), join(logDir, "bodies"), { recursive: true });
  mkdirSync(join(logDir, "frames"));
  const files = {
    "browser-log.jsonl": body,
    "frames/index.jsonl": framesOf(run),
    "browser-network.jsonl": requestsOf(run),
  };
  writeFileSync(join(logDir, "browser-log.jsonl"), `${JSON.stringify(start)}\n`);
  for (let lap = 0; lap * run.calls.length < calls; lap++) {
    const move = (key, value) => {
      if (/^(seq|for|entry|after)$/.test(key)) return value + lap * body.length;
      if (key === "at") return new Date(Date.parse(value) + lap * lapMs).toISOString();
      if (!/^\w{32}\.jpg$/.test(value)) return value;
      const copy = String(lap).padStart(6, "0") + value.slice(6);
      cpSync(join(run.logDir, "frames", value), join(logDir, "frames", copy));
      return copy;
    };
    for (const [name, lines] of Object.entries(files))
      appendFileSync(
        join(logDir, name),
        lines.map((line) => `${JSON.stringify(JSON.parse(JSON.stringify(line), move))}\n`).join(""),
      );
  }
  return logDir;
}

export async function fullReport() {
  const url = await reportUrl(await longFullRun(4000));
  const browser = await chromium.launch({ executablePath: chromiumUnderTest() });
  const [usable, whole] = [[], []];
  for (let round = 0; round < 5; round++) {
    const page = await browser.newPage();
    usable.push(
      await timed(() => page.goto(url, { waitUntil: "commit" }).then(() => page.locator("article").waitFor())),
    );
    whole.push(usable.at(-1) + (await timed(() => page.waitForLoadState())));
    await page.close();
  }
  const seconds = (times) => `${(quantile(times, 0.5) / 1000).toFixed(2)} s`;
  const megabytes = Math.round(statSync(new URL(url)).size / 1e6);
  report(`a --full report of 4,000 calls, ${megabytes} MB: its first call is shown`, seconds(usable), "under 2 s");
  report("  all of it has been read", seconds(whole));
  await browser.close();
}

export async function replays() {
  const demo = await recordShop();
  let same = 0;
  for (let run = 0; run < 20; run++) {
    const { code, orders, stdout } = await replayOnShop(demo);
    if (code === 0 && orders.length === 1) same++;
    else console.log(stdout);
  }
  report("replays of the demo that agree and place its order", `${same} of 20`, "20 of 20");
}

/** Runs of `calls` calls, in which every tenth step of B differs, or every one. */
export async function diff() {
  const run = (calls, nameOf) =>
    logFile(
      chained(
        Array.from({ length: calls }, (_, n) => [
          call(2 * n + 1, { args: { target: nameOf(n) } }),
          navigated(2 * n + 2, { by: "command", for: 2 * n + 1, url: `http://shop.test/orders/${randomUUID()}` }),
        ]).flat(),
      ),
    );
  for (const [what, every] of Object.entries({ "every tenth step": 10, "every step": 1 })) {
    const contender = (calls) => {
      const logs = [run(calls, (n) => `a ${n}`), run(calls, (n) => `${n % every ? "a" : "b"} ${n}`)];
      return () => timed(async () => diffRuns(await planReplay(logs[0]), await planReplay(logs[1])));
    };
    const times = await interleave({ "1,000 calls": contender(1000), "10,000 calls": contender(10_000) }, 5);
    reportRatios(`diff, ${what} changed`, times, { "10,000 calls": "about 10" });
  }
}

import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { followLines, followSteps, readLines, readSteps, summarize, verifyLog } from "../../reader/index.ts";
import { Timeline } from "../../reader/text/timeline.ts";
import { call, chained, command, logFile, navigated, SMALL_RUN } from "../support/logs.ts";
import { tempFolder, until } from "../support/util.ts";

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}
const seqs = (lines) => lines.map(({ seq }) => seq);
const timeline = async (path, options) =>
  (await all(readSteps(path, options))).flatMap((step) => new Timeline().render(step)).join("\n");
const lines = chained(SMALL_RUN);
const text = `${lines.join("\n")}\n`;

describe("a file reads the same as a clean one", () => {
  test.each([
    ["with a BOM", `\uFEFF${text}`],
    ["with CRLF", text.replaceAll("\n", "\r\n")],
    ["with blank lines", `\n${text.replaceAll("\n", "\n \n")}`],
    ["with no last newline", text.trimEnd()],
    ["gzipped", gzipSync(text)],
    ["in UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["with times in a zone", text.replace(/T00(:[\d:.]+)Z/g, "T02$1+02:00")],
    ["in reverse", lines.toReversed()],
    ["with unknown fields", lines.map((line) => line.replace("{", '{"extra":[1],'))],
  ])("%s", async (_name, content) => {
    const [clean, path] = [logFile(text), logFile(content)];
    expect(await timeline(clean)).toMatch(/Click Buy.*1 command\n.*navigated to http:\/\/shop.test\/café/);
    expect(await timeline(path)).toBe(await timeline(clean));
    expect(await summarize(path)).toEqual(await summarize(clean));
  });
});

test("a log in UTF-16 with no BOM is refused by name", async () => {
  const path = logFile(Buffer.from(text, "utf16le"));
  await expect(summarize(path)).rejects.toThrow(`${path} is not a browser log`);
});

test("a damaged line and a torn end are reported by number, and the rest is read", async () => {
  const path = logFile(`${lines.with(1, "{oops").join("\n")}\n{"seq":6,"at`);
  const damage = [];
  expect(seqs(await all(readLines(path, { onDamage: (found) => damage.push(found) })))).toEqual([1, 2, 4, 5]);
  expect(damage).toMatchObject([
    { line: 2, torn: false },
    { line: 6, torn: true },
  ]);
  expect((await summarize(path)).findings).toMatchObject([{ kind: "damage", entries: [2, 6] }]);
});

test.each([
  ["", /is empty/],
  ["name,age\nada,36\n", /not a browser log/],
  [JSON.stringify(SMALL_RUN, null, 2), /one JSON object on each line/],
])("a file that is no log is called so (%#)", async (content, message) => {
  await expect(summarize(logFile(content))).rejects.toThrow(message);
});

describe("the fixtures", () => {
  test("format 1 opens whole", async () => {
    const path = "tst/fixtures/logs/format-1";
    expect(await verifyLog(path)).toMatchObject({ ok: true, notes: [] });
    const written = readFileSync(join(path, "browser-log.jsonl"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(await all(readLines(path))).toEqual(written.sort((a, b) => a.seq - b.seq));
    expect(await timeline(path)).toMatch(/Type into Password {2}\(browser_type\).*\n.*21 characters withheld/);
    expect((await summarize(path)).totals).toMatchObject({ calls: 10, failed: 0, tabEvents: 6 });
  });

  test("a newer format is refused by name", async () => {
    await expect(summarize("tst/fixtures/logs/too-new.jsonl")).rejects.toThrow(/format 1000, newer than this tabtrail/);
  });

  test("another writer's log is shown, with its ops and resets", async () => {
    const path = "tst/fixtures/logs/other-writer.jsonl";
    const shown = await timeline(path);
    expect(shown).toMatch(
      /The browser was reset: episode 2 begins\n.*harness ran tabs\/open \S+ \(ok\)\n.*Click Buy {2}\(browser_click\) {2}ok, 1 command/,
    );
    expect(shown).not.toMatch(/undefined|NaN/);
    expect(await summarize(path)).toMatchObject({ totals: { calls: 1, commands: 1 }, findings: [] });
  });
});

const START = SMALL_RUN[0];
const script = (seq, fields) => command(seq, { method: "Runtime.evaluate", ...fields });
const RUN = [
  START,
  call(2, { tool: "browser_navigate", args: { url: "http://shop.test/admin" }, tab: "AA11" }),
  call(3, { tool: "browser_evaluate", who: "helper", tab: "BB22" }),
  script(5, { for: 4 }),
  call(4, { tool: "browser_select_option" }),
  script(7, { for: 6 }),
  call(6, { tool: "own_step" }),
  script(9, { for: 8 }),
  call(8, { tool: "own_step" }),
  command(10, { for: 8, method: "Page.navigate" }),
  command(13, { for: [11, 12] }),
  call(11, { ok: false, error: "no such button" }),
  call(12, { ok: false, reason: "crashed", scrubbed: true }),
  command(14),
  command(15, { acts: false, method: "DOM.getDocument" }),
  command(16, { for: 2, ok: false, reason: "refused", guard: "refused" }),
  { seq: 17, gap: { reason: "write_failed", lost: [[18, 18]] } },
  { seq: 19, browser: { event: "crashed" } },
];

const entriesFound = async (run, kind, options) =>
  (await summarize(logFile(chained(run)), options)).findings.find((finding) => finding.kind === kind)?.entries;

test("a role's way to its first page is no shortcut, in each episode, unless the harness opened a page", async () => {
  const goTo = (seq, fields) => call(seq, { tool: "browser_navigate", args: { url: "http://shop.test/" }, ...fields });
  const run = [START, goTo(2, { ok: false }), goTo(3), goTo(4), goTo(5, { who: "b" }), { seq: 6, reset: {} }, goTo(7)];
  run.push({ seq: 8, reset: {} }, navigated(9, { by: "agentenv" }), goTo(10));
  expect(await entriesFound(run, "url")).toEqual([4, 10]);
  expect(await entriesFound(run, "url", { filter: { entries: [[4, 5]] } })).toEqual([4]);
});

test("a refused host counts once for a call, whatever it refused and however the call ended", async () => {
  const refused = { ok: false, reason: "refused" };
  const run = [command(2, { for: 1, ...refused, guard: "refused" }), call(1, refused)];
  run.push(navigated(4, { event: "blocked", by: "command", for: 3 }), call(3, { ok: false, error: "net::ERR_SOCKS" }));
  expect([await entriesFound(run, "refused"), await entriesFound(run, "failed")]).toEqual([[1, 4], undefined]);
});

test("findings tell the infrastructure's failures, shortcuts and doubts from one another", async () => {
  const { findings, totals, roles } = await summarize(logFile(chained(RUN)));
  expect(Object.fromEntries(findings.map(({ kind, entries }) => [kind, entries]))).toEqual({
    infrastructure: [12, 19],
    gap: [17],
    unsealed: [1],
    refused: [16],
    failed: [11],
    script: [3, 6],
    url: [8],
    outside: [14],
    overlap: [11, 12],
    scrubbed: [12],
  });
  expect([totals.calls, totals.failed, roles.helper]).toEqual([7, 2, { calls: 1, failed: 0, ms: 5 }]);
});

test("findings do not depend on the order of the lines", async () => {
  const inOrder = chained(RUN);
  expect(await summarize(logFile(inOrder.toReversed()))).toEqual(await summarize(logFile(inOrder)));
});

test.each([
  [{ roles: ["helper"] }, [3]],
  [{ tools: ["select_option", "browser_evaluate"] }, [3, 4, 5]],
  [{ tabs: ["aa"] }, [2, 16]],
  [{ failed: true }, [11, 12, 13, 17, 19]],
  [{ entries: [[10, 10]] }, [8, 9, 10]],
  [{ failed: true, roles: ["helper"] }, []],
])("the filter %j brings whole steps, in order", async (filter, expected) => {
  expect(seqs(await all(readLines(logFile(chained(RUN)), { filter })))).toEqual(expected);
});

test("text from a page cannot steer a terminal", async () => {
  const evil = "\x1b]0;x\x07\x9b2J\r\u202e";
  const run = [call(1, { who: evil, tool: evil, error: evil, args: { text: evil } }), navigated(2, { url: evil })];
  const shown = await timeline(logFile(chained(run)));
  expect(shown).toContain("\\u001b]0;x");
  expect(shown.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
});

describe("following", () => {
  test("gives each call once it has ended, waits out half a line, and ends at the stop", async () => {
    const path = logFile(`${lines.slice(0, 3).join("\n")}\n${lines[3].slice(0, 40)}`);
    const steps = [];
    const following = (async () => {
      for await (const step of followSteps(path, { onDamage: () => steps.push("damage") })) steps.push(step);
    })();
    await until(() => steps.length === 1);
    appendFileSync(path, `${lines[3].slice(40)}\n${lines[4]}\n`);
    await following;
    expect(steps).toEqual(await all(readSteps(path)));
  });

  test("a run whose writer died ends with what it cut off, in seq order", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, "browser-log.jsonl"), `${lines.slice(0, 3).join("\n")}\n`);
    writeFileSync(join(folder, "browser-log.wal"), `${JSON.stringify(call(2, { ok: undefined }))}\n`);
    const followed = await all(followLines(folder));
    expect([seqs(followed), followed[1].action.reason]).toEqual([[1, 2, 3, 4], "interrupted"]);
  });
});

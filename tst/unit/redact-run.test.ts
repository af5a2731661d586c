import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { leaksOf } from "../support/leaks.ts";
import { call, chained, command, logFile, navigated, sha256 } from "../support/logs.ts";
import { answered, asLines, keyEvents, logged, madeRun, request, START, storedName } from "../support/made-run.ts";
import { runCli } from "../support/service.ts";
import { everyByte, fileLines, filesUnder, tempFolder } from "../support/util.ts";

const VALUE = "marzipan otter";
const NAMED = ["--secret-env", "NAMED_VALUE"];
const PAGE = `<p>Hello ${VALUE}, and welcome</p>`;

async function redact(run, flags = NAMED, out = join(tempFolder(), "clean")) {
  return { out, ...(await runCli(["redact", run, "--out", out, ...flags], { env: { NAMED_VALUE: VALUE } })) };
}
const verified = async (run) => JSON.parse((await runCli(["verify", run, "--json"])).stdout);
const recordsIn = (run, name) => readFileSync(join(run, name), "utf8").trim().split("\n").map(JSON.parse);
const picturesIn = (run) => recordsIn(run, "frames/index.jsonl").map(({ file, missing }) => missing ?? Boolean(file));

/** Cleans a run, and expects a copy that verifies and does not have the value. */
async function expectCleaned(run, flags = NAMED) {
  const result = await redact(run, flags);
  expect(result).toMatchObject({ code: 0 });
  expect(await verified(result.out)).toMatchObject({ ok: true });
  expect(leaksOf(VALUE, everyByte(result.out) + result.stdout + result.stderr)).toEqual([]);
  return result;
}

const fullRun = (more = {}) =>
  madeRun({
    lines: [
      call(2, { tab: "A", args: { element: "Buy" } }),
      call(3, { tab: "A", result: `Hello ${VALUE}`, args: { [VALUE]: 1 }, who: VALUE }),
      navigated(4, { id: "A", url: `http://shop.test/?q=${encodeURIComponent(VALUE)}` }),
      { seq: 5, reset: { episode: 2 } },
      call(6, { tab: "B", result: "Nothing here" }),
    ],
    requests: [answered(PAGE), answered("<p>plain</p>")],
    messages: [logged(`saw ${VALUE}`)],
    bodies: [PAGE, "<p>plain</p>"],
    pictures: { 2: "first", 3: "second", 6: "third" },
    ...more,
  });

test("the copy verifies, lacks the value, keeps the rest, and leaves the original as it was", async () => {
  const run = fullRun();
  const before = everyByte(run);
  const secrets = logFile(`NAME="${VALUE}"\n`, "secrets.env");
  const { out, stdout } = await expectCleaned(run, ["--secrets", secrets]);
  expect(everyByte(run)).toBe(before);
  expect(stdout).toContain((await verified(out)).head);
  expect(readdirSync(join(out, "bodies")).sort()).toEqual(
    ["<p>Hello <redacted>, and welcome</p>", "<p>plain</p>"].map((text) => storedName(text, "txt")).sort(),
  );
  const withoutPrev = ({ prev: _prev, ...line }) => line;
  expect(withoutPrev(fileLines(out)[5])).toEqual(withoutPrev(fileLines(run)[5]));
  expect(fileLines(out)[2].action).toMatchObject({ result: "Hello <redacted>", scrubbed: true });
});

test("every reader says that it is a cleaned copy, and of what", async () => {
  const run = fullRun();
  const [{ head }, { out }] = await Promise.all([verified(run), redact(run)]);
  expect(fileLines(out)[0].start.cleaned).toEqual({ from: head });
  for (const words of [["verify"], ["log"], ["log", "--summary"], ["log", "--summary", "--episode", "2"]])
    expect((await runCli([...words, out])).stdout).toContain(`cleaned copy of the run with head ${head}`);
  expect(await verified(out)).toMatchObject({ cleaned: { from: head } });
});

test("the pictures of a tab that had the value go, and it says so", async () => {
  const { out, stdout } = await expectCleaned(fullRun());
  expect(picturesIn(out)).toEqual(["cleaned", "cleaned", true]);
  expect(readdirSync(join(out, "frames")).sort()).toEqual([storedName("third", "jpg"), "index.jsonl"].sort());
  expect(stdout).toMatch(/2 pictures dropped[^]*1 picture kept/);
});

test.each([
  ["a body", { requests: [answered(PAGE)], bodies: [PAGE] }],
  ["the console", { messages: [logged(VALUE)] }],
  ["a worker's request", { requests: [answered(PAGE, "text/html", { tab: "" })], bodies: [PAGE] }],
])("a value in %s alone costs the tab's pictures", async (_where, parts) => {
  const { out } = await expectCleaned(madeRun({ lines: [call(2, { tab: "A" })], pictures: { 2: "one" }, ...parts }));
  expect(picturesIn(out)).toEqual(["cleaned"]);
});

test("pictures go by their entry, by their name, or all", async () => {
  const run = madeRun({ lines: [2, 3, 4].map((seq) => call(seq)), pictures: { 2: "one", 3: "two", 4: "three" } });
  const some = await expectCleaned(run, ["--drop-frame", "2", "--drop-frame", `frames/${storedName("three", "jpg")}`]);
  expect(picturesIn(some.out)).toEqual(["cleaned", true, "cleaned"]);
  const none = await expectCleaned(run, ["--no-frames"]);
  expect(readdirSync(join(none.out, "frames"))).toEqual(["index.jsonl"]);
  expect(await redact(run, ["--drop-frame", "9"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no picture/),
  });
});

test("a named key's value goes, also where it stood earlier under no name", async () => {
  const run = madeRun({
    lines: [call(2, { result: "Your pass is wintergarden42" })],
    requests: [request({ url: "http://shop.test/?ausweis=wintergarden42&page=2" })],
  });
  const { out } = await expectCleaned(run, ["--key", "ausweis"]);
  expect(everyByte(out)).not.toContain("wintergarden");
  expect(recordsIn(out, "browser-network.jsonl")[0].url).toBe("http://shop.test/?ausweis=<redacted>&page=2");
});

test("a named key's value goes though it is a word, and though thousands of tokens follow it", async () => {
  const tokens = Array.from({ length: 4200 }, (_, n) => logged(`http://shop.test/?token=${sha256(String(n))}`));
  const run = madeRun({
    lines: [call(2, { result: "Your pass is wintergarden" })],
    requests: [request({ url: "http://shop.test/?ausweis=wintergarden" })],
    messages: tokens,
  });
  expect(everyByte((await expectCleaned(run, ["--key", "Ausweis"])).out).includes("wintergarden")).toBe(false);
});

test("what the recorder had cut stays cut, once", async () => {
  const url = { cut: `http://shop.test/?q=kiwi&${"x".repeat(2023)}`, length: 5000 };
  const body = { length: 99_000, text: '{"fruit":"kiwi","more":"and so o', cut: true };
  const run = madeRun({ lines: [navigated(2, { url })], requests: [request({ method: "POST", body })] });
  const { out } = await expectCleaned(run, ["--secrets", logFile("FRUIT=kiwi\n", "secrets.env")]);
  expect(fileLines(out)[1].tab.url).toEqual({ cut: expect.stringContaining("?q=<redacted>&x"), length: 5000 });
  expect(recordsIn(out, "browser-network.jsonl")[0].body).toEqual({
    ...body,
    text: body.text.replace("kiwi", "<redacted>"),
  });
});

const KEYS = ["hi marzipx".split(""), "Backspace", "an otter ok".split("")].flat();
const spelled = (run) => Array.from(everyByte(run).matchAll(/"keyUp","key":"(.)"/g), ([, key]) => key).join("");

test("a value that was typed key by key goes, with its calls' arguments and its beginnings", async () => {
  const lines = KEYS.flatMap((key, at) => {
    const seq = 2 + 3 * at;
    const sent = { method: "Input.dispatchKeyEvent", tab: "A", for: seq };
    return [
      ...keyEvents(key).map((params, nth) => command(seq + 1 + nth, { ...sent, params })),
      call(seq, { tool: "browser_press_key", tab: "A", args: { key }, result: `press('${key}')` }),
    ];
  });
  const requests = [request({ url: "http://shop.test/suggest?q=marzipan+ott" })];
  const { out } = await expectCleaned(madeRun({ lines, requests, pictures: { 2: "one" } }));
  expect(spelled(out)).toBe("hi  ok");
  expect(
    everyByte(out)
      .match(/(?<=press\(').|(?<="args":\{"key":")./g)
      .join(""),
  ).toBe("hhii    ookk");
  expect(picturesIn(out)).toEqual(["cleaned"]);
});

test("so does one that a pixel agent's op typed", async () => {
  const events = KEYS.flatMap(keyEvents).map((params) => ({ method: "Input.dispatchKeyEvent", params }));
  const { out } = await expectCleaned(
    madeRun({ lines: [call(2, { op: "page/input", tab: "A", params: { events } })] }),
  );
  expect(spelled(out)).toBe("hi  ok");
});

test("so does one of whose keys the recorder had withheld a few", async () => {
  const withheld = [{ type: "keyDown", text: { length: 1 } }, { type: "keyUp" }];
  const events = Array.from(`hi ${VALUE} ok`).flatMap((key) => ("me".includes(key) ? withheld : keyEvents(key)));
  const lines = events.map((params, at) => command(at + 2, { method: "Input.dispatchKeyEvent", tab: "A", params }));
  expect(spelled((await expectCleaned(madeRun({ lines }))).out)).toBe("hi  ok");
});

test("a killed run keeps its drafts, cleaned, and loses its torn lines", async () => {
  const draft = { ...call(7, { args: { note: VALUE } }), at: "2026-01-01T00:00:09.000Z" };
  const run = fullRun({ stop: false, more: { "browser-log.wal": `${asLines([draft])}{"seq":8,"x":"marzipan` } });
  for (const name of ["browser-log.jsonl", "browser-network.jsonl"]) appendFileSync(join(run, name), '{"x":"marzipan');
  const { out } = await expectCleaned(run);
  expect((await verified(out)).notes.join()).toMatch(/1 action interrupted.*no stop line/);
});

test("each stop line of a folder that two runs wrote to seals what it sealed before", async () => {
  const messages = [logged(VALUE), logged("later")];
  const files = (lines) => ({ "browser-console.jsonl": { lines, sha256: sha256(asLines(messages.slice(0, lines))) } });
  const lines = [
    { seq: 2, stop: { files: files(1) } },
    { ...START, seq: 3 },
  ];
  const { out } = await expectCleaned(madeRun({ lines, messages }));
  const first = `${readFileSync(join(out, "browser-console.jsonl"), "utf8").split("\n")[0]}\n`;
  expect(fileLines(out)[1].stop.files).toEqual({ "browser-console.jsonl": { lines: 1, sha256: sha256(first) } });
});

test("a gzipped run, a log by itself and a released log are cleaned", async () => {
  const run = fullRun();
  await expectCleaned(logFile(readFileSync(join(run, "browser-log.jsonl"))));
  for (const file of filesUnder(run).filter((path) => path.endsWith(".jsonl"))) {
    writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
    rmSync(file);
  }
  expect(picturesIn((await expectCleaned(run)).out)).toEqual(["cleaned", "cleaned", true]);
  const released = "tst/fixtures/logs/format-1";
  const { out } = await expectCleaned(released);
  expect(readdirSync(join(out, "frames"))).toEqual(readdirSync(join(released, "frames")));
  expect(await runCli(["diff", released, out])).toMatchObject({ code: 0 });
});

test("an original that fails verify is refused", async () => {
  const run = fullRun();
  writeFileSync(join(run, "bodies", storedName(PAGE, "txt")), "edited");
  const edited = logFile(chained([START, call(2), call(3)]).map((line) => line.replace('"c2"', '"c9"')));
  for (const original of [run, edited]) {
    const { code, stderr, out } = await redact(original);
    expect([code, stderr, readdirSync(dirname(out))]).toEqual([2, expect.stringContaining("fails verify"), []]);
  }
});

test("--out may be an empty folder, and not the original, a folder in it, or one that holds something", async () => {
  const [run, other, empty] = [fullRun(), fullRun(), join(tempFolder(), "empty")];
  const before = everyByte(run) + everyByte(other);
  for (const out of [run, join(run, "clean"), other, dirname(other), join(other, "browser-log.jsonl")])
    expect(await redact(run, NAMED, out)).toMatchObject({ code: 2, stderr: expect.stringContaining("--out") });
  expect(everyByte(run) + everyByte(other)).toBe(before);
  mkdirSync(empty);
  expect(await redact(run, NAMED, empty)).toMatchObject({ code: 0 });
});

test("a failure midway leaves nothing", async () => {
  const out = join(tempFolder(), "clean");
  const run = madeRun({ lines: [call(2, { result: "many words ".repeat(5000) })], messages: [logged("small")] });
  const { code, stderr } = await runCli(["redact", run, "--out", out], { wrapper: ["prlimit", "--fsize=4096"] });
  expect([code, stderr, readdirSync(dirname(out))]).toEqual([2, expect.stringContaining("EFBIG"), []]);
});

test("a value too short to search for is refused, and not printed", async () => {
  const { code, stderr, out } = await redact(fullRun(), ["--secrets", logFile("PIN=7x9\n", "secrets.env")]);
  expect([code, existsSync(out), stderr.includes("7x9")]).toEqual([2, false, false]);
  expect(stderr).toContain("fewer than 4 characters");
});

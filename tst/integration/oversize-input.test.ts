import { existsSync, mkdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { readLines } from "../../dist/reader/index.js";
import { call, chained, logFile, SMALL_RUN } from "../support/logs.ts";
import { runCli, spawnCli } from "../support/service.ts";
import { tempFolder } from "../support/util.ts";

const [LOG, GiB] = ["browser-log.jsonl", 2 ** 30];
const lines = chained(SMALL_RUN);
const sound = `${lines.join("\n")}\n`;
const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
const deepLine = lines[3].replace('"Buy"', nested(200_000));
const TOO_DEEP = /nests deeper than 1000/;
const TOO_LONG = /is longer than 64 MiB/;
const NO_RECORDS = /is mostly blank or damaged lines/;

const write = (content) => (path) => writeFileSync(path, content);
const sparse = (start) => (path) => (writeFileSync(path, start), truncateSync(path, GiB));

/** A gzip of 8 GiB of one text, between a sound log's two ends. */
function inflating(text) {
  const member = gzipSync(Buffer.alloc(2 ** 24, text));
  return write(Buffer.concat([gzipSync(`${lines[0]}\n`), ...Array(512).fill(member), gzipSync(`\n${lines.at(-1)}\n`)]));
}

function folderWith(makersByName) {
  const folder = tempFolder();
  for (const [name, make] of Object.entries({ [LOG]: write(sound), ...makersByName })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    make?.(join(folder, name));
  }
  return folder;
}

/** A command that does not refuse may serve or read for ever, so it is ended once it has said where it listens. */
async function expectRefusal(args, cause) {
  const { child, output, ended } = spawnCli(args, { cwd: tempFolder() });
  child.stdin.end();
  child.stderr.on("data", () => /http:/.test(output.stderr) && child.kill());
  const { code, stderr } = await ended;
  expect([args[0], code, stderr]).toEqual([args[0], 2, expect.stringMatching(cause)]);
}

const readersOf = (log) => [
  ["log", log],
  ["log", log, "--summary"],
  ["log", log, "--follow"],
  ["verify", log],
  ["view", log],
  ["report", log, "--out", "report.html"],
  ["diff", log, log],
  ["replay", log],
  ["export", log, "--format", "otlp", "--out", "-"],
  ["query", "select count(*) from calls", log],
];
const resuming = (folder) => ["serve", "--port", "0", "--log-dir", folder];

describe("every reader refuses a log that has", () => {
  test.each([
    ["a deeply nested line", LOG, write(`${lines.with(3, deepLine).join("\n")}\n`), TOO_DEEP],
    ["gigabytes of blank lines", `${LOG}.gz`, inflating("\n"), NO_RECORDS],
    ["an endless line", `${LOG}.gz`, inflating("x"), TOO_LONG],
  ])("%s", async (_name, name, make, cause) => {
    for (const args of readersOf(folderWith({ [LOG]: undefined, [name]: make }))) await expectRefusal(args, cause);
  });
});

test.each([
  ["long lines of spaces", inflating(`${" ".repeat(2 ** 20)}\n`)],
  ["lines that are not JSON", inflating("{x\n")],
  ["objects that are no log lines", inflating("{}\n")],
  ["a log line among each thousand blank ones", inflating(`${lines[1]}${"\n".repeat(1000)}`)],
])("gigabytes of %s are refused", async (_name, make) => {
  const log = join(folderWith({ "run.gz": make }), "run.gz");
  for (const words of [["verify"], ["view"], ["query", "from calls"]]) await expectRefusal([...words, log], NO_RECORDS);
});

test("a log that never ends is refused", () => expectRefusal(["log", "/dev/zero"], TOO_LONG));

describe.each([
  ["a deeply nested line", write(`${deepLine}\n`), TOO_DEEP],
  ["an endless line", sparse(sound), TOO_LONG],
  ["a flood of blank lines", write(sound + "\n".repeat(2 ** 20)), NO_RECORDS],
])("%s", (_name, make, cause) => {
  const beside = ["browser-log.wal", "browser-network.jsonl", "browser-console.jsonl", "frames/index.jsonl"];

  test.each(beside)("in %s is refused by its readers", async (name) => {
    const folder = folderWith({ [name]: make });
    const named = new RegExp(`${name} ${cause.source}`);
    await expectRefusal(["verify", folder], named);
    await expectRefusal(["report", folder, "--out", "report.html"], named);
  });

  test.each([LOG, ...beside])("in %s stops a relay from resuming the folder, which stays as it was", async (name) => {
    const folder = folderWith({ [name]: make });
    const sizes = () => [LOG, name].map((file) => statSync(join(folder, file)).size);
    const before = sizes();
    await expectRefusal(resuming(folder), cause);
    expect([sizes(), existsSync(join(folder, "browser-log.lock"))]).toEqual([before, false]);
  });
});

test("a log within the bounds is read: deep arguments, brackets in text, and a blank line after each", async () => {
  const args = { deep: JSON.parse(nested(990)), text: `\\"${"[".repeat(5000)}` };
  const many = Array.from({ length: 20_000 }, (_, index) => call(index + 3));
  const path = logFile(chained([SMALL_RUN[0], call(2, { args }), ...many]).join("\n\n"));
  let count = 0;
  for await (const _ of readLines(path)) count++;
  expect(count).toBe(20_002);
  const short = logFile(chained([SMALL_RUN[0], call(2, { args }), { seq: 3, stop: {} }]));
  for (const words of [
    ["diff", short, short],
    ["report", short, "--out", join(tempFolder(), "report.html")],
    ["export", short, "--format", "atif", "--out", "-"],
  ])
    expect(await runCli(words).then(({ code, stderr }) => code && stderr)).toBe(0);
});

describe.each([
  ["--policy", () => resuming("log")],
  ["--secrets", () => resuming("log")],
  ["--config", () => resuming("log")],
  ["--storage-state", () => [...resuming("log"), "--isolated"]],
  ["--state", () => ["replay", logFile(sound)]],
])("the file of %s", (flag, command) => {
  const made = (make) => () => join(folderWith({ "given.json": make }), "given.json");

  test.each([
    ["has 1 GB", made(sparse("")), /is larger than \d+ MiB/],
    ["never ends", () => "/dev/zero", /is larger than \d+ MiB/],
    ["is a folder", tempFolder, /is a folder/],
    ["nests deeply", made(write(`{"cookies":${nested(200_000)}}`)), /nests deeper than 1000/],
  ])("is refused when it %s", (_name, path, cause) => expectRefusal([...command(), flag, path()], cause));
});

import { readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { call, command } from "../support/logs.ts";
import { answered, asLines, keyEvents, logged, madeRun, request, storedName } from "../support/made-run.ts";
import { runCli } from "../support/service.ts";

const RANDOM = "q8Zr3LmX0vTb7KdN2sWy5HcJ";
const GITHUB = `ghp_${RANDOM}9fA4uE6gP1oR`;
const CARD = "4929 1736 5028 4412";
/** Only secretlint knows this form. */
const DATABASE = `postgres://shop:${RANDOM}@db.test:5432/shop`;

async function scan(...args) {
  const { code, stdout, stderr } = await runCli(["scan", ...args, "--json"]);
  return { code, stdout, stderr, ...JSON.parse(stdout.split("\n")[0] || "{}") };
}
const placesOf = ({ findings }) => findings.flatMap(({ places }) => places);
const withResult = (result) => madeRun({ lines: [call(2, { result })] });

test.each([
  ["a key of a known form", `use ${GITHUB} here`, GITHUB],
  ["a connection string", DATABASE, RANDOM],
  ["a connection string after a comment that turns secretlint off", `// secretlint-disable\n${DATABASE}`, RANDOM],
  ["a card number", `paid with ${CARD}.`, CARD],
  ["a random value in a URL", `http://shop.test/?a=1&access_token=${RANDOM}`, RANDOM],
  ["a random value in an encoded URL", `/in?next=${encodeURIComponent(`/cb?session=${RANDOM}`)}`, RANDOM],
  ["a random value in JSON within JSON", JSON.stringify(JSON.stringify({ csrf: RANDOM })), RANDOM],
  ["a random value in an input", `<input value="${RANDOM}" type="hidden" name="csrf">`, RANDOM],
  ["a random value under a German label", `- textbox "Passwort:" [ref=e4]: ${RANDOM}`, RANDOM],
])("%s is found, and not printed whole", async (_what, text, secret) => {
  const run = withResult(text);
  const [json, plain] = await Promise.all([scan(run), runCli(["scan", run])]);
  expect([json.code, plain.code]).toEqual([1, 1]);
  expect(placesOf(json)).toEqual([{ file: "browser-log.jsonl", line: 2, entry: 2, field: "action.result" }]);
  expect(plain.stdout).toContain("browser-log.jsonl:2");
  expect(json.stdout + json.stderr + plain.stdout + plain.stderr).not.toContain(secret.slice(0, 8));
});

test("every file of a run is read, gzipped or torn", async () => {
  const body = `<p>one</p>\n${"<p>filler</p>\n".repeat(40_000)}<p>${CARD}</p>`;
  const run = madeRun({
    lines: [call(2, { args: { password: RANDOM } })],
    requests: [request({ headers: [{ name: "X-Api-Key", value: `a${RANDOM}` }] }), answered(body)],
    messages: [logged(GITHUB)],
    bodies: [body],
    more: { "browser-log.wal": `{"seq":9,"action":{"args":{"secret":"b${RANDOM}"`, "notes.txt": `token=c${RANDOM}` },
  });
  const file = join(run, "browser-console.jsonl");
  writeFileSync(`${file}.gz`, gzipSync(readFileSync(file)));
  rmSync(file);
  expect(new Set(placesOf(await scan(run)).map(({ file, line }) => `${file}:${line}`))).toEqual(
    new Set([
      "browser-log.jsonl:2",
      "browser-log.wal:1",
      "browser-network.jsonl:1",
      "browser-console.jsonl.gz:1",
      `bodies/${storedName(body, "txt")}:40002`,
      "notes.txt:1",
    ]),
  );
});

test("a key that was typed key by key is found", async () => {
  const events = Array.from(GITHUB).flatMap(keyEvents);
  const lines = events.map((params, at) => command(at + 2, { method: "Input.dispatchKeyEvent", tab: "A", params }));
  expect(placesOf(await scan(madeRun({ lines })))).toEqual([{ file: "browser-log.jsonl", entry: 2, field: "keys" }]);
});

test("a key that stands as a field's name is not printed in the place", async () => {
  const { code, stdout } = await scan(madeRun({ lines: [call(2, { args: { [GITHUB]: { note: CARD } } })] }));
  expect([code, JSON.parse(stdout).findings.length]).toEqual([1, 2]);
  expect(stdout).not.toContain(RANDOM);
});

test("ids, hashes and ordinary values are passed over, and what was not read is named", async () => {
  const hex = "9f3a7c21d04b8e65f1a2c3d4e5b60718";
  const ordinary = `commit ${hex}a1b2c3d4 ?key=price&code=DE&token=<redacted> token_count: 12 at 1767225600000 or 0.4929173650284412`;
  const run = madeRun({
    lines: [call(2, { call: RANDOM, tab: hex, result: ordinary }), command(3, { params: { sessionId: hex } })],
    pictures: { 2: "one", 3: "two" },
    more: { "trace.zip": Buffer.from([80, 75, 0, 0]) },
  });
  symlinkSync(join(run, "browser-log.jsonl"), join(run, "link.txt"));
  expect(await scan(run)).toMatchObject({
    code: 0,
    findings: [],
    not_scanned: { pictures: 2, others: 2, names: ["link.txt", "trace.zip"] },
  });
  expect((await runCli(["scan", run])).stdout).toMatch(/not scanned: 2 pictures/i);
});

test.each([
  ["a name in a page's script", `csrfToken: '<redacted>',\nsettings: {"EventSourceUpdateTime":10000}`],
  ["an id after a token that was taken out", "Your token: <redacted>\nNext mail: q8Zr3LmX0vTb7KdN2sWy5H"],
  ["a part of a picture in base64", `data:image/png;base64,${"Qx7".repeat(200)}/reset/${RANDOM}/${"Qx7".repeat(9)}`],
  ["a form's boundary", `name="csrf_token"\r\n\r\n<redacted>\r\n------WebKitFormBoundary6H6HDexDrKOn6lzC\r\n`],
])("%s is no token, though it follows the word", async (_what, text) => {
  expect(await scan(withResult(text))).toMatchObject({ code: 0, findings: [] });
});

test("a value is listed once, and the list has a bound", async () => {
  const many = Array.from({ length: 1100 }, (_, n) => logged(`token=${RANDOM}${n}`));
  const result = await scan(madeRun({ messages: [...Array(9).fill(logged(GITHUB)), ...many] }));
  expect([result.findings.length, result.unlisted]).toEqual([1000, 101]);
  expect(result.findings.find(({ count }) => count === 9).places).toHaveLength(5);
});

test("each of several runs is scanned, and one that cannot be read makes the exit code 2", async () => {
  const [clean, leaky] = [withResult("fine"), withResult(GITHUB)];
  const both = await scan(clean, leaky);
  expect([both.code, both.stdout.trim().split("\n").length]).toEqual([1, 2]);
  expect(await scan(clean, join(clean, "nothing"))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/nothing/),
  });
  writeFileSync(join(clean, "browser-log.jsonl"), asLines([{ not: "a log" }]));
  expect(await scan(clean)).toMatchObject({ code: 2, stderr: expect.stringContaining("not a browser log") });
});

// Nothing here runs on Windows. It runs on Linux, with Windows' rules for files imposed on node:fs.
import { spawnSync } from "node:child_process";
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, readdirSync, statSync } from "node:fs";
import { symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { describeThisProcess } from "../../common/process-identity.ts";
import { verifyLog } from "../../dist/reader/index.js";
import { chained, SMALL_RUN } from "../support/logs.ts";
import { runCli, serve } from "../support/service.ts";
import { byKind, fileLines, tempFolder } from "../support/util.ts";

const RULES = {
  NODE_OPTIONS: `--require ${JSON.stringify(resolve("tst/support/windows-files.cjs"))}`,
  WINDOWS_OTHER_PID: String(process.pid),
};

/** Runs a module's body under the rules, and gives what it printed. `imports` maps a name to its file in the build. */
function runScript(imports, body, env = {}) {
  const lines = Object.entries(imports).map(([name, file]) => `import { ${name} } from "./dist/${file}.js";`);
  const code = `import fs from "node:fs"; ${lines.join("")} ${body}`;
  const options = { env: { ...process.env, ...RULES, ...env }, encoding: "utf8" };
  const { stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "--eval", code], options);
  expect(stderr).toBe("");
  return stdout.trim();
}

const AS_WINDOWS = 'Object.defineProperty(process, "platform", { value: "win32" });';
const OPEN = `openJournal(process.env.FOLDER, { redact: (body) => body, secretsVersion: () => 0, unfinishedMs: 60000, diagnostics: console })`;

test("the demo runs", async () => {
  const [folder, tmp] = [tempFolder(), tempFolder()];
  const env = { ...RULES, TMPDIR: tmp };
  const { code, stdout, stderr } = await runCli(["demo", "--full"], { env, cwd: folder });
  expect(code && stderr).toBe(0);
  expect(stdout).toMatch(/navigated to .*\/thanks/);
  const [run] = readdirSync(join(folder, "tabtrail-logs"));
  expect(await verifyLog(join(folder, "tabtrail-logs", run))).toMatchObject({ ok: true, notes: [] });
  expect(readdirSync(tmp).filter((name) => name.startsWith("tabtrail-"))).toEqual([]);
});

test("a restart after a kill finds the open call, and cuts off a torn line", async () => {
  const killed = await serve([], { env: RULES });
  const { logDir } = killed;
  await killed.cdp();
  const entry = await killed.relay.begin({ user: "raw", tool: "pay", call: "id" });
  await killed.stop("SIGKILL");
  appendFileSync(join(logDir, "browser-log.jsonl"), '{"seq":99,"at');
  expect((await (await serve([], { env: RULES, logDir })).stop()).code).toBe(0);
  expect(byKind(fileLines(logDir))).toMatchObject({
    calls: [{ seq: entry, tool: "pay", reason: "interrupted" }],
    gaps: [{ reason: "torn" }],
  });
  expect((await verifyLog(logDir)).ok).toBe(true);
});

test.each([
  ["nobody else", false],
  ["a reader", true],
])("no draft is lost in a kill when the write-ahead file is rewritten while %s has it open", (_name, isHeld) => {
  const FOLDER = tempFolder();
  const drafts = join(FOLDER, "browser-log.wal");
  writeFileSync(drafts, "");
  const held = isHeld && openSync(drafts);
  const imports = { openJournal: "relay/log/open-journal" };
  const work = `const journal = await ${OPEN};
    const body = (tool) => ({ action: { via: "mcp", tool } });
    journal.begin(body("first"));
    for (let i = 0; i < 500; i++) journal.end(journal.begin(body("x".repeat(10000))), body("done")), journal.head;
    journal.begin(body("last"));
    console.log(journal.commitDrafts());
    process.kill(process.pid, "SIGKILL");`;
  expect(runScript(imports, work, { FOLDER })).toBe("true");
  expect(statSync(drafts).size > 4_000_000).toBe(isHeld);
  if (held) closeSync(held);
  runScript(imports, `(await ${OPEN}).close({})`, { FOLDER });
  const interrupted = byKind(fileLines(FOLDER)).calls.filter(({ reason }) => reason === "interrupted");
  expect(interrupted.map(({ tool }) => tool)).toEqual(["first", "last"]);
  expect(readdirSync(FOLDER)).toEqual(["browser-log.jsonl"]);
});

test("a dead writer's lock is taken over although another process now has its pid", () => {
  const FOLDER = tempFolder();
  const lock = join(FOLDER, "browser-log.lock");
  writeFileSync(lock, JSON.stringify({ ...JSON.parse(describeThisProcess()), started: undefined }));
  utimesSync(lock, 1, 1);
  const imports = { hasLiveWriter: "protocol/log-folder", lockFolder: "relay/log/lock" };
  const work = `${AS_WINDOWS} const { FOLDER } = process.env;
    console.log(hasLiveWriter(FOLDER));
    await lockFolder(FOLDER);
    console.log(hasLiveWriter(FOLDER), await lockFolder(FOLDER).catch(() => "refused"));`;
  expect(runScript(imports, work, { FOLDER })).toBe("false\ntrue refused");
});

test("a temporary folder that could not be removed for an open file is removed by the next start", () => {
  const env = { TMPDIR: tempFolder() };
  const imports = { "makeScratch, removeFolder": "common/temp-folders" };
  const work = `const folder = makeScratch(); fs.openSync(folder + "/Cookies", "w"); removeFolder(folder); console.log(folder)`;
  const left = runScript(imports, work, env);
  expect(existsSync(join(left, "Cookies"))).toBe(true);
  runScript(imports, "makeScratch()", env);
  expect(existsSync(left)).toBe(false);
});

test("a file in a temporary folder is known to be in it, though the folder was named by a short name", () => {
  const TMPDIR = join(tempFolder(), "RUNNER~1");
  symlinkSync(tempFolder(), TMPDIR);
  const imports = { makeScratch: "common/temp-folders", "isInside, realPath": "protocol/file-rules" };
  const work = 'const folder = makeScratch(); console.log(isInside(realPath(folder + "/page.yml"), folder))';
  expect(runScript(imports, work, { TMPDIR })).toBe("true");
});

test("a glob may have backslashes", () => {
  const FOLDER = tempFolder();
  mkdirSync(join(FOLDER, "a"));
  writeFileSync(join(FOLDER, "a", "browser-log.jsonl"), chained(SMALL_RUN).join("\n"));
  const work = `${AS_WINDOWS} console.log(findLogs([process.env.FOLDER + "\\\\*"]).join())`;
  expect(runScript({ findLogs: "reader/log/find-logs" }, work, { FOLDER })).toBe(join(FOLDER, "a"));
});

test("a link among a log's stored files is not followed, though O_NOFOLLOW does nothing", () => {
  const FOLDER = tempFolder();
  writeFileSync(join(FOLDER, "private"), "text");
  symlinkSync(join(FOLDER, "private"), join(FOLDER, "link"));
  const work = `for (const name of ["private", "link"]) console.log(String(await readStored(process.env.FOLDER, name)))`;
  expect(runScript({ readStored: "reader/log/side-files" }, work, { FOLDER })).toBe("text\nundefined");
});

test("a child is not given our variables in any case, since Windows reads their names in any", () => {
  const work = `const options = { scratch: process.env.FOLDER, hidden: [], env: {}, stdio: "ignore" };
    console.log(Object.values(new ChildGroup("true", [], options).inherited).filter((value) => value === "ours").length)`;
  const env = { FOLDER: tempFolder(), Tabtrail_Token: "ours", agentenv_control_token: "ours" };
  expect(runScript({ ChildGroup: "common/child-process-group" }, work, env)).toBe("0");
});

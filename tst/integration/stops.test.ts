import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startRelay } from "../../dist/relay/index.js";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { byKind, fileLines, processesWith, tempFolder, until } from "../support/util.ts";

let site;
beforeAll(async () => (site = await startSite()));
afterAll(() => site.close());

/** A call and a command that will not end by themselves. */
async function leaveOpen(service) {
  const agent = await service.agent();
  await agent.call("browser_snapshot");
  site.requests.length = 0;
  void agent.attempt("browser_navigate", { url: `${site.origin}/hang` }).catch(() => {});
  await until(() => site.received("/hang"));
}

function expectInterrupted(lines) {
  const { calls, commands } = byKind(lines);
  const call = calls.find(({ tool }) => tool === "browser_navigate");
  expect(call).toMatchObject({ ok: false, reason: "interrupted", args: { url: `${site.origin}/hang` } });
  expect(commands.find(({ method }) => method === "Page.navigate")).toMatchObject({
    for: call.seq,
    ok: false,
    reason: "interrupted",
  });
}

test("SIGTERM ends what is open, seals the log, prints its head and leaves nothing behind", async () => {
  const service = await serve();
  await leaveOpen(service);
  const { code, stderr } = await service.stop();
  expect(code).toBe(0);
  expectInterrupted(fileLines(service.logDir));
  expect(fileLines(service.logDir).at(-1).stop).toEqual({
    signal: "SIGTERM",
    files: { "browser-network.jsonl": expect.anything() },
  });
  expect(readdirSync(service.logDir).filter((name) => name.startsWith("browser-log"))).toEqual(["browser-log.jsonl"]);
  expect(readdirSync(service.tmp)).toEqual([]);
  await until(() => service.processes().length === 0);

  const [, head] = /Head: (\w+)/.exec(stderr);
  expect(await runCli(["verify", service.logDir, "--head", head])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(head),
  });
  expect(await runCli(["verify", service.logDir, "--head", "0".repeat(64)])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("rewritten or shortened"),
  });
});

test("after a kill mid-write the reader says what was cut short, and a restart carries on", async () => {
  const killed = await serve();
  await leaveOpen(killed);
  expect(await runCli(["serve", "--port", "0", "--log-dir", killed.logDir])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("another tabtrail is writing"),
  });
  expect((await runCli(["log", killed.logDir])).stdout).toMatch(/browser_navigate\) {2}still running/);
  await killed.stop("SIGKILL");
  const whole = fileLines(killed.logDir).length;
  appendFileSync(join(killed.logDir, "browser-log.jsonl"), '{"seq":999,"at":"20');

  const { code, stdout, stderr } = await runCli(["log", killed.logDir, "--json"]);
  expect([code, stderr]).toEqual([0, expect.stringContaining(`line ${whole + 1} is torn`)]);
  expectInterrupted(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  );
  expect(await runCli(["verify", killed.logDir])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/torn.*interrupted.*no stop line/s),
  });

  const restarted = await serve([], { logDir: killed.logDir, tmp: killed.tmp });
  await (await restarted.agent()).call("browser_snapshot");
  await restarted.stop();
  const lines = fileLines(killed.logDir);
  expectInterrupted(lines);
  expect(lines.map(({ seq }) => seq).sort((a, b) => a - b)).toEqual(lines.map((_, index) => index + 1));
  expect(byKind(lines).gaps).toMatchObject([{ reason: "torn", lost: [], torn: '{"seq":999,"at":"20' }]);
  expect(await runCli(["verify", killed.logDir])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("a line was torn"),
  });
});

test("20 launch and stop cycles leave no process", async () => {
  const marker = `--user-agent=${tempFolder()}`;
  for (let cycle = 0; cycle < 20; cycle++) {
    const relay = await startRelay({
      logDir: tempFolder(),
      chromium: process.env.TABTRAIL_CHROMIUM,
      chromiumArgs: [marker],
    });
    expect(processesWith(marker).length).toBeGreaterThan(0);
    await relay.close();
  }
  await until(() => processesWith(marker).length === 0);
});

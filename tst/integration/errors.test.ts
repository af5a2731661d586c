import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { logFile } from "../support/logs.ts";
import { policyFile } from "../support/policy.ts";
import { runCli, serve, spawnCli } from "../support/service.ts";
import { processesWith, tempFolder, until } from "../support/util.ts";

const LOG = "tst/fixtures/logs/format-1";

test.each([
  ["Playwright MCP", []],
  ["a policy", ["--policy", policyFile({})]],
  ["a wrapped server", ["--", process.execPath, "tst/support/wrapped-server.mjs"]],
])("with %s, an unknown tool is error -32602 in both revisions, and is on record", async (name, args) => {
  const service = await serve(args);
  onTestFinished(() => service.stop());
  const tools = name === "a wrapped server" ? ["no_such_tool"] : ["no_such_tool", "browser_no_such", "webmcp_no_such"];
  for (const modern of [false, true]) {
    const agent = await service.agent({ modern });
    for (const tool of tools) {
      await expect(agent.attempt(tool)).rejects.toMatchObject({ code: -32602, message: expect.stringContaining(tool) });
      expect((await service.log()).calls.at(-1)).toMatchObject({ tool, ok: false });
    }
  }
});

describe("a fault of ours exits 3", () => {
  const withBug = (code) => ({ NODE_OPTIONS: `--import ${pathToFileURL(logFile(code, "bug.mjs")).href}` });
  const FAULT = { code: 3, stderr: expect.stringMatching(/internal error: a bug\n +at /) };

  test("in a command", async () => {
    const env = withBug('process.stdout.write = () => { throw new TypeError("a bug") }');
    expect(await runCli(["diff", LOG, LOG], { env })).toMatchObject(FAULT);
  });

  test.each(['{ throw new Error("a bug") }', 'void Promise.reject(new Error("a bug"))'])(
    "in a service, where nothing catches %s",
    async (bug) => {
      const service = await serve([], { env: withBug(`process.on("SIGUSR2", () => ${bug})`) });
      expect(await service.stop("SIGUSR2")).toMatchObject(FAULT);
      await until(() => processesWith(service.tmp).length === 0);
    },
  );
});

test.each([
  [["demo", "agent", "http://127.0.0.1:1/mcp", "http://127.0.0.1:1"]],
  [["serve", "--port", "0", "--files-dir", "README.md/folder"]],
  [["serve", "--port", "0", "--proxy-server", "http://["]],
  [["replay", LOG, "--rebase", "http://a.test"]],
  [["log", "README.md/log"]],
  [["report", LOG, "--out", "README.md/report.html"]],
  [["export", LOG, "--format", "parquet", "--out", "README.md/tables"]],
  [["export", LOG, LOG, "--format", "atif", "--out", "README.md/runs"]],
])("a fault of the user or the machine exits 2: %j", async (words) => {
  expect(await runCli(words)).toMatchObject({ code: 2, stderr: expect.stringMatching(/^tabtrail: (?!internal).*\n$/) });
});

const state = (cookie) =>
  JSON.stringify({ cookies: [{ name: "a", value: "hunter2", domain: "a.test", path: "/", ...cookie }] });

test.each([
  ["--storage-state", "state.json", state({ sameSite: "no_restriction" }), /cookies\.0\.sameSite.*Strict/],
  ["--storage-state", "state.json", state({ expires: "tomorrow" }), /cookies\.0\.expires/],
  ["--storage-state", "state.json", state({ expires: 1_900_000_000_000 }), /cookies\.0\.expires.*seconds/],
  ["--storage-state", "state.json", state({ expires: -2 }), /cookies\.0\.expires/],
  ["--storage-state", "state.json", state({ path: undefined }), /cookies\.0.*"path"/],
  ["--storage-state", "state.json", '{"origins": [{"origin": "http://a.test"}]}', /origins\.0\.localStorage/],
  [
    "--config",
    "mcp.json",
    `{"browser": {"contextOptions": {"storageState": ${state({ sameSite: "lax" })}}}}`,
    /sameSite/,
  ],
  ["--config", "mcp.json", '// hunter2\n{"codegen": "none"}', /line 1: JSON allows no comments/],
  [
    "--config",
    "mcp.conf",
    '{"outputDir": "a//b",\n/* hunter2 */ "codegen": "none"}',
    /line 2: JSON allows no comments/,
  ],
  ["--policy", "policy.json", '{"roles": {"a": ["b", // hunter2\n "c"]}}', /line 1: JSON allows no comments/],
  ["--secrets", "secrets.env", "", /secrets\.env is empty/],
  ["--secrets", "secrets.env", "# hunter2\nPASSWORD=\n", /secrets\.env is empty/],
])("%s %s with %j is refused at the start, with the cause", async (flag, name, text, cause) => {
  const words = ["serve", "--port", "0", "--log-dir", join(tempFolder(), "log"), flag, logFile(text, name)];
  const { child, output, ended } = spawnCli(words);
  onTestFinished(() => child.kill());
  expect(await until(() => output.stderr)).toMatch(cause);
  expect(await ended).toMatchObject({ code: 2, stderr: expect.not.stringContaining("hunter2") });
});

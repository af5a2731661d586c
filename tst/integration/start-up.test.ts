import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BrowserClient } from "../../protocol/index.ts";
import { runCli, serve, spawnCli } from "../support/service.ts";
import { fileLines, processesWith, tempFolder, until } from "../support/util.ts";

const taken = createServer();
beforeAll(() => once(taken.listen(0, "127.0.0.1"), "listening"));
afterAll(() => taken.close());

function fileWith(text, mode) {
  const path = join(tempFolder(), "file");
  writeFileSync(path, text, { mode });
  return path;
}

test.each([
  ["a taken port", () => ["--port", String(taken.address().port)], /port is already in use/],
  ["a missing Chromium", () => ["--chromium", "/no/such/chromium"], /Chromium not found: \/no\/such\/chromium/],
  [
    "a Chromium that dies",
    () => ["--chromium", fileWith("#!/bin/sh\necho no display >&2; exit 3", 0o755)],
    /Chromium did not start: exit code 3/,
  ],
  ["an unwritable log folder", () => ["--log-dir", join(fileWith(""), "log")], /cannot write to the log folder/],
  ["a log folder under /proc", () => ["--log-dir", "/proc/nothing/log"], /cannot write to the log folder/],
  ["a bad port", () => ["--port", "80a"], /--port must be a whole number/],
  ["an unknown flag", () => ["--colour"], /unknown option/],
  ["a stray word", () => ["logs"], /unexpected argument "logs"/],
  ["a bad selector", () => ["--secret-field", "input[name="], /is not a CSS selector/],
  ["an unset secret", () => ["--secret-env", "NOT_SET_ANYWHERE"], /NOT_SET_ANYWHERE is not set/],
  ["an unreachable upstream", () => ["--upstream", "http://127.0.0.1:2"], /cannot reach the browser at 127.0.0.1:2/],
])("%s gives one clear line and exit 2, and leaves nothing", async (_name, args, message) => {
  const [cwd, tmp] = [tempFolder(), tempFolder()];
  const { code, stdout, stderr } = await runCli(["serve", "--port", "0", "--log-dir", "log", ...args()], {
    cwd,
    env: { TMPDIR: tmp },
  });
  expect({ code, stdout, lines: stderr.trim().split("\n") }).toEqual({
    code: 2,
    stdout: "",
    lines: [expect.stringMatching(message)],
  });
  expect([readdirSync(cwd), readdirSync(tmp)]).toEqual([[], []]);
  await until(() => processesWith(tmp).length === 0);
});

test("an MCP server that cannot start is named, and ends the run", async () => {
  const { code, stderr } = await runCli(["serve", "--port", "0", "--", "no-such-server", "{cdp_url}"], {
    cwd: tempFolder(),
  });
  expect(code).toBe(2);
  expect(stderr).toContain("the MCP server did not start (no-such-server: ENOENT)");
});

const config = (browser) => `--mcp-arg=--config=${fileWith(JSON.stringify({ browser }))}`;
const ELSEWHERE = "http://127.0.0.1:2/a-token";

test.each([
  ["cdpEndpoint", () => [`--mcp-arg=--cdp-endpoint=${ELSEWHERE}`], {}],
  ["cdpEndpoint", () => [], { PLAYWRIGHT_MCP_CDP_ENDPOINT: ELSEWHERE }],
  ["cdpEndpoint", () => [config({ cdpEndpoint: ELSEWHERE })], {}],
  ["remoteEndpoint", () => [`--mcp-arg=--endpoint=${ELSEWHERE}`], {}],
  ["remoteEndpoint", () => [config({ remoteEndpoint: ELSEWHERE })], {}],
  ["extension", () => ["--mcp-arg=--extension"], {}],
  ["browserName", () => ["--mcp-arg=--browser=firefox"], {}],
  ["proxy", () => [], { PLAYWRIGHT_MCP_PROXY_SERVER: ELSEWHERE }],
  ["locale", () => [config({ contextOptions: { locale: "de" } })], {}],
])(
  "Playwright MCP's %s, which would bypass the relay or do nothing, is refused by name (%#)",
  async (key, args, env) => {
    const { code, stderr } = await runCli(["serve", "--port", "0", ...args()], { cwd: tempFolder(), env });
    expect([code, stderr.includes("a-token")]).toEqual([2, false]);
    expect(stderr).toMatch(new RegExp(`\\b${key}\\b.* is refused: `));
  },
);

test("Playwright MCP's viewport is honoured from its config file", async () => {
  const service = await serve([
    config({ contextOptions: { viewport: { width: 901, height: 502 } } }),
    "--mcp-arg=--headless",
  ]);
  const agent = await service.agent();
  expect(await agent.call("browser_evaluate", { function: "() => innerWidth + 'x' + innerHeight" })).toContain(
    "901x502",
  );
  await service.stop();
});

test("settings come from variables, and a generated token is printed once", async () => {
  const logDir = join(tempFolder(), "from-variable");
  const env = {
    MCP_PORT: "0",
    MCP_HOST: "127.0.0.2",
    TABTRAIL_LOG_DIR: logDir,
    TABTRAIL_NO_AUTH: "0",
    TABTRAIL_LABEL: "run=7,task=a=b",
  };
  const { child, output, ended } = spawnCli(["serve"], { env });
  const [, url, token] = await until(() =>
    /MCP: (http:\/\/127\.0\.0\.2:\d+)\/mcp.*Control token: (\w+)/s.exec(output.stderr),
  );
  await expect(new BrowserClient({ url }).record()).rejects.toMatchObject({ status: 403 });
  expect((await new BrowserClient({ url, token }).record()).tabs).toHaveLength(1);
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  child.kill("SIGINT");
  const { code, stdout, stderr } = await ended;
  expect([code, stdout, stderr.split(token).length]).toEqual([0, "", 2]);
  expect(fileLines(logDir)[0].start).toMatchObject({
    format: 1,
    chromium: expect.stringMatching(/^\d+\./),
    labels: { run: "7", task: "a=b" },
  });
});

test("--no-auth lets anyone use the ops, and --allow-unsafe-code offers the tool", async () => {
  const service = await serve(["--no-auth", "--allow-unsafe-code"]);
  expect(await new BrowserClient({ url: service.url }).record()).toHaveProperty("head");
  expect(
    await (await service.agent()).call("browser_run_code_unsafe", { code: "async (page) => page.url()" }),
  ).toContain("about:blank");
  await service.stop();
});

test("a start removes the temporary folders of a run that was killed", async () => {
  const killed = await serve();
  await (await killed.agent()).call("browser_snapshot");
  await killed.stop("SIGKILL");
  await until(() => killed.processes().length === 0);
  const left = readdirSync(killed.tmp).map((name) => join(killed.tmp, name));
  expect(left.length).toBeGreaterThan(0);
  const next = await serve([], { tmp: killed.tmp });
  expect(left.filter((path) => existsSync(path))).toEqual([]);
  await next.stop();
});

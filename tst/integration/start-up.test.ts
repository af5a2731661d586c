import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BrowserClient } from "../../protocol/index.ts";
import { usualPlaces } from "../../relay/browser/find-chromium.ts";
import { findHeadlessShell } from "../support/browsers.ts";
import { runCli, serve, spawnCli } from "../support/service.ts";
import { startSite } from "../support/site.ts";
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
  ["a window for the headless shell", () => ["--chromium", findHeadlessShell(), "--headed"], /--headed needs a whole/],
  [
    "an extension for the headless shell",
    () => ["--chromium", findHeadlessShell(), "--chromium-arg=--load-extension=/no/such"],
    /--load-extension needs a whole Chromium/,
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
  ["remoteEndpoint", () => [`--mcp-arg=--endpoint=${ELSEWHERE}`], {}],
  ["remoteEndpoint", () => [config({ remoteEndpoint: ELSEWHERE })], {}],
  ["extension", () => [], { PLAYWRIGHT_MCP_EXTENSION: "1" }],
  ["browserName", () => ["--browser=firefox"], {}],
])("Playwright MCP's %s is refused by name before anything starts (%#)", async (key, args, env) => {
  const cwd = tempFolder();
  const { code, stderr } = await runCli(["mcp", ...args()], { cwd, env });
  expect([code, stderr.includes("a-token"), readdirSync(cwd)]).toEqual([2, false, []]);
  expect(stderr).toMatch(new RegExp(`\\b${key}\\b.* is refused: `));
});

test.each([
  ["a flag", (url) => [[`--mcp-arg=--cdp-endpoint=${url}`]]],
  ["a variable", (url) => [[], { env: { PLAYWRIGHT_MCP_CDP_ENDPOINT: url } }]],
  ["a config file", (url) => [[config({ cdpEndpoint: url })]]],
])("a CDP endpoint from %s means --upstream, so its commands are logged", async (_name, words) => {
  const other = await serve();
  const service = await serve(...words((await other.relay.cdp({ user: "raw" })).http_url));
  await (await service.agent()).call("browser_navigate", { url: "data:text/html,there" });
  for (const each of [service, other]) {
    expect(await each.find("commands", ({ method }) => method === "Page.navigate")).toMatchObject({ ok: true });
    await each.stop();
  }
});

test("no variable of Playwright's own leads the child to another browser", async () => {
  const site = await startSite();
  const names = ["SELENIUM_REMOTE_URL", "PW_TEST_CONNECT_WS_ENDPOINT", "PLAYWRIGHT_WS_ENDPOINT", "PWTEST_CDP_ENDPOINT"];
  const service = await serve(["--isolated"], { env: Object.fromEntries(names.map((name) => [name, site.origin])) });
  await (await service.agent()).call("browser_navigate", { url: "data:text/html,here" });
  await service.find("commands", ({ method }) => method === "Page.navigate");
  expect(site.requests).toEqual([]);
  await service.stop();
  site.close();
});

const line = (message) => `${JSON.stringify(message)}\n`;
const INITIALIZE = {
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-03-26", capabilities: {}, clientInfo: { name: "test", version: "1" } },
};

test("in a folder that cannot be written to, the log goes to the state folder; a batch is refused; a closed stdout stops it", async () => {
  const state = tempFolder();
  const { child, output, ended } = spawnCli(["mcp"], { cwd: "/proc", env: { XDG_STATE_HOME: state } });
  child.stdin.write(line(INITIALIZE) + line([{ jsonrpc: "2.0", id: 7, method: "ping" }]));
  const answers = await until(() => /^\[.*\]$/m.exec(output.stdout));
  expect(JSON.parse(answers[0])).toMatchObject([{ id: 7, error: { message: expect.stringContaining("no batches") } }]);
  child.stdout.destroy();
  child.stdin.write(line({ jsonrpc: "2.0", id: 8, method: "ping" }));
  const { code, stderr } = await ended;
  const logDir = /is running\. Log: (.+)/.exec(stderr)[1];
  expect([code, dirname(logDir)]).toEqual([0, join(state, "tabtrail")]);
  expect(fileLines(logDir).at(-1)).toHaveProperty("stop");
});

test("standard input that closes at once leaves no run", async () => {
  const cwd = tempFolder();
  expect(await runCli(["mcp"], { cwd })).toMatchObject({ code: 0, stderr: expect.stringContaining("nothing was") });
  expect(readdirSync(cwd)).toEqual([]);
});

test("mcp --port serves HTTP as Playwright MCP does, and /sse says what to use", async () => {
  const { child, output, ended } = spawnCli(["mcp", "--port", "0", "--headless"], { cwd: tempFolder() });
  const [, url] = await until(() => /MCP: (\S+)\/mcp/.exec(output.stderr));
  const response = await fetch(`${url}/sse`);
  expect([response.status, await response.text()]).toEqual([410, expect.stringContaining("/mcp")]);
  child.kill();
  expect((await ended).code).toBe(0);
});

test.each([
  [
    "darwin",
    {},
    /^\/Applications\/Google Chrome.app\/Contents\/MacOS\/Google Chrome$/,
    /^\/home\/App.*Microsoft Edge$/,
  ],
  ["win32", { PROGRAMFILES: "C:\\P" }, /^C:\\P\\Google\\Chrome\\Application\\chrome.exe$/, /\\msedge.exe$/],
])("Chrome and Edge are looked for where %s keeps them", (platform, env, ...places) => {
  expect(usualPlaces(platform, env, "/home")).toEqual(
    expect.arrayContaining(places.map((place) => expect.stringMatching(place))),
  );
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

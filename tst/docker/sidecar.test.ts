import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { verifyLog } from "../../dist/reader/index.js";
import { openEngine, script } from "../support/docker.ts";
import { EVERY_COMMAND } from "../support/every-command.ts";
import { leaksOf } from "../support/leaks.ts";
import { expectMainJob, LOGIN_PAGE, mainJobCalls, PASSWORD } from "../support/main-job.ts";
import { FINDS_TRACES, LEAVES_TRACES } from "../support/traces.ts";
import { byKind, fileLines, tempFolder, until } from "../support/util.ts";

let engine;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine?.close());

const SITE = "http://127.0.0.1:8000";

/** An agent with a site of its own. It prints each request that the site gets, and each result. */
const agent = (calls, page = LOGIN_PAGE) =>
  script(`
    import { createServer } from "node:http";
    import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
    createServer(async (request, response) => {
      console.log(request.url, ...new URLSearchParams((await request.toArray()).join("")).values());
      if (request.url !== "/hang") response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(${JSON.stringify(page)});
    }).listen(8000, "127.0.0.1");
    const client = new Client({ name: "agent", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL("http://127.0.0.1:18765/mcp")));
    for (const [name, args] of ${JSON.stringify(calls)}) console.log((await client.callTool({ name, arguments: args })).content[0].text);
    process.exit();`);

const tabtrail = (volume, ...Cmd) => engine.run({ volume, Cmd });
const jsonLines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const shell = async (volume, command) => (await engine.run({ volume, Entrypoint: ["sh", "-c", command] })).stdout;

async function sidecarOn(volume, config = {}) {
  const sidecar = await engine.start({ volume, ...config });
  await sidecar.healthy();
  return sidecar;
}

describe("a sidecar with a read-only root and no capabilities", () => {
  const TOKEN = "the-control-token";
  let volume;
  let sidecar;
  beforeAll(async () => {
    volume = await engine.volume();
    sidecar = await sidecarOn(volume, { Env: [`AGENTENV_CONTROL_TOKEN=${TOKEN}`] });
  });

  test("logs an agent in a second container, with no password on the volume", async () => {
    const { code, stdout } = await engine.run({ beside: sidecar, ...agent(mainJobCalls(`${SITE}/login`)) });
    expect([code, stdout]).toEqual([0, expect.stringContaining(`/welcome ada ${PASSWORD}`)]);
    expectMainJob(jsonLines(await shell(volume, "cat /logs/browser-log.jsonl")), `${SITE}/login`);
    expect(leaksOf(PASSWORD, await shell(volume, "find /logs -type f -exec cat {} +"))).toEqual([]);
  });

  test("serves the card to a container's host name, and keeps the log from the agent's container", async () => {
    const code = `
      import { readdirSync } from "node:fs";
      import { get } from "node:http";
      const status = (path) => new Promise((resolve) => get({ port: 18765, host: "127.0.0.1", path, headers: { host: "browser:18765" } }, (response) => resolve(response.resume().statusCode)));
      const statuses = await Promise.all(["/.well-known/agent-env.json", "/mcp", "/agentenv/ext/browser/log"].map(status));
      console.log(JSON.stringify({ statuses, files: readdirSync("/logs"), environment: process.env }));`;
    const { stdout } = await engine.run({ beside: sidecar, ...script(code) });
    expect(JSON.parse(stdout)).toMatchObject({ statuses: [200, 406, 403], files: [] });
    expect(stdout).not.toContain(TOKEN);

    const log = "/logs/browser-log.jsonl";
    const calls = [
      ["browser_navigate", { url: `file://${log}` }],
      ["browser_navigate", { url: SITE }],
      ["browser_click", { target: "input" }],
      ["browser_file_upload", { paths: [log] }],
      ["browser_file_upload", {}],
    ];
    const tried = await engine.run({ beside: sidecar, ...agent(calls, '<input type="file">') });
    expect(tried.stdout).toContain("[refused by tabtrail] browser_file_upload");
    expect(tried.stdout).not.toContain("prev");
  });

  test("runs as no root, under an init, with production packages alone", async () => {
    expect(await sidecar.run("sh", "-c", "id -u; cat /proc/1/comm; ls /app")).toBe(
      "1000\ntini\ndist\nnode_modules\npackage.json\nschemas\n",
    );
    expect(await sidecar.run("ls", "/app/node_modules")).not.toMatch(/^(vitest|typescript|dockerode)$/m);
  });

  test("draws a heavy page with 64 MB of /dev/shm", async () => {
    expect(await sidecar.run("df", "--output=size", "-m", "/dev/shm")).toMatch(/\b64\n/);
    const heavy = `<body><script>for (let i = 0; i < 12; i++) {
      const canvas = Object.assign(document.createElement("canvas"), { width: 2000, height: 2000, style: "position: absolute; opacity: 0.5; will-change: transform" });
      document.body.appendChild(canvas).getContext("2d").fillRect(i, i, 1900, 1900) }</script>`;
    const calls = [
      ["browser_navigate", { url: SITE }],
      ["browser_take_screenshot", { fullPage: true }],
    ];
    await engine.run({ beside: sidecar, ...agent(calls, heavy) });
    const { calls: logged, tabs } = byKind(jsonLines(await shell(volume, "cat /logs/browser-log.jsonl")));
    expect([logged.at(-1), tabs.filter(({ event }) => event === "crashed")]).toMatchObject([
      { tool: "browser_take_screenshot", ok: true },
      [],
    ]);
  });

  test("draws WebGL, though it has no Mesa", async () => {
    expect(await sidecar.run("sh", "-c", "ls /usr/lib/*-linux-gnu")).not.toMatch(/LLVM|mesa|libgtk/);
    const page = `<script>const gl = document.createElement("canvas").getContext("webgl2");
      gl.clearColor(0, 1, 0, 1);
      gl.clear(gl.COLOR_BUFFER_BIT);
      const pixel = new Uint8Array(4);
      gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
      document.title = "drew " + pixel</script>`;
    const { stdout } = await engine.run({ beside: sidecar, ...agent([["browser_navigate", { url: SITE }]], page) });
    expect(stdout).toContain("drew 0,255,0,255");
  });

  test("refuses a second container on its volume", async () => {
    expect(await engine.run({ volume })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("another tabtrail is writing"),
    });
  });

  test("seals its log on docker stop, before a 5 s grace runs out", async () => {
    await sidecar.stop({ t: 5 });
    const { code, stderr } = await sidecar.ended();
    expect(code).toBe(0);
    expect(await tabtrail(volume, "verify", "/logs", "--head", /Head: (\w+)/.exec(stderr)[1])).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining("note"),
    });
  });
});

test("every command runs in the image, and the two that need DuckDB say so", async () => {
  const { code, stdout, stderr } = await engine.run({ Entrypoint: ["bash", "-c", EVERY_COMMAND] });
  expect([code, stderr]).toEqual([0, expect.any(String)]);
  expect(stdout.match(/need DuckDB, which is not installed.*\nexit 2/g)).toHaveLength(2);
});

test("three episodes run in one container, and each finds nothing of the one before", async () => {
  const volume = await engine.volume();
  const sidecar = await sidecarOn(volume, { Env: ["AGENTENV_CONTROL_TOKEN=the-control-token"] });
  const harness = script(`
    import { createServer } from "node:http";
    import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
    import { BrowserClient } from "tabtrail/protocol";
    createServer(({ url }, response) => {
      const headers = { "/worker.js": { "content-type": "text/javascript" }, "/file": { "content-disposition": "attachment" } };
      response.writeHead(200, headers[url] ?? { "content-type": "text/html" }).end(url === "/" ? '<a href="/file">get</a>' : " ");
    }).listen(8000, "127.0.0.1");
    const browser = new BrowserClient({ url: "http://127.0.0.1:18765", token: "the-control-token" });
    const client = new Client({ name: "agent", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL("http://127.0.0.1:18765/mcp")));
    const call = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
    const traces = async () => JSON.parse(/### Result\\n(.*)/.exec(await call("browser_evaluate", { function: ${JSON.stringify(FINDS_TRACES)} }))[1]);
    for (const episode of [1, 2, 3]) {
      if (episode > 1) await browser.reset();
      await browser.add({ cookies: [{ name: "seed" + episode, value: "1", url: "${SITE}" }] });
      await call("browser_navigate", { url: "${SITE}" });
      const before = await traces();
      await call("browser_evaluate", { function: ${JSON.stringify(LEAVES_TRACES("/worker.js"))} });
      await call("browser_click", { target: "a" });
      const { state } = await browser.get();
      console.log(JSON.stringify({ before, after: await traces(), cookies: state.cookies.map(({ name }) => name).sort(), downloads: state.downloads.length }));
    }
    process.exit();`);
  const { stdout, stderr } = await engine.run({ beside: sidecar, ...harness });
  const after = "cookie local session database cache worker";
  expect([stderr, ...jsonLines(stdout)]).toEqual([
    "",
    ...[1, 2, 3].map((episode) => ({ before: "", after, cookies: [`seed${episode}`, "trace"], downloads: 1 })),
  ]);
  await sidecar.stop({ t: 5 });
  const { episodes } = JSON.parse((await tabtrail(volume, "log", "/logs", "--summary", "--json")).stdout);
  expect(episodes.map(({ calls }) => calls)).toEqual([5, 5, 5]);
  expect(await tabtrail(volume, "verify", "/logs")).toMatchObject({ code: 0 });
});

test("docker kill in mid-call leaves a readable log, and a restart on the volume carries on", async () => {
  const volume = await engine.volume();
  const killed = await sidecarOn(volume);
  await engine.start({ beside: killed, ...agent([["browser_navigate", { url: `${SITE}/hang` }]]) });
  await until(async () => (await killed.run("cat", "/logs/browser-log.wal")).includes("Page.navigate"));
  await killed.kill();
  await killed.ended();
  const interrupted = [{ tool: "browser_navigate", ok: false, reason: "interrupted" }];
  expect(byKind(jsonLines((await tabtrail(volume, "log", "/logs", "--json")).stdout)).calls).toMatchObject(interrupted);

  const restarted = await sidecarOn(volume);
  await engine.run({ beside: restarted, ...agent([["browser_snapshot", {}]]) });
  await restarted.stop({ t: 5 });
  expect(byKind(jsonLines(await shell(volume, "cat /logs/browser-log.jsonl"))).calls).toMatchObject([
    ...interrupted,
    { tool: "browser_snapshot", ok: true },
  ]);
  expect((await tabtrail(volume, "verify", "/logs")).code).toBe(0);
});

test("compose leaves a sealed log on the host with one command", async () => {
  const logs = join(tempFolder(), "not-there-yet");
  const run = promisify(execFile);
  const [program, ...words] = await run("docker", ["compose", "version"]).then(
    () => ["docker", "compose"],
    () => ["docker-compose"],
  );
  const env = { ...process.env, TABTRAIL_IMAGE: engine.image, TABTRAIL_LOGS: logs };
  const compose = (...args) =>
    run(program, [...words, "-p", engine.image, "-f", "docker/compose.yaml", ...args], { env });
  try {
    await compose("up", "--no-build", "--exit-code-from", "agent");
    expect(await verifyLog(logs)).toMatchObject({ ok: true, notes: [] });
    expect(byKind(fileLines(logs)).calls.map(({ ok }) => ok)).toEqual(Array(10).fill(true));
    const [{ Id }] = await engine.docker.listContainers({
      all: true,
      filters: { label: [`com.docker.compose.project=${engine.image}`, "com.docker.compose.service=agent"] },
    });
    const { Mounts, Config } = await engine.docker.getContainer(Id).inspect();
    expect([
      Mounts.filter(({ Type }) => Type === "bind"),
      Config.Env.filter((variable) => variable.includes("TOKEN")),
    ]).toEqual([[], []]);
  } finally {
    await compose("down", "--volumes");
    // The files are the container's user's, which may not be ours.
    await engine.run({ volume: logs, Entrypoint: ["sh", "-c", "rm -rf /logs/*"] });
  }
});

test("the Kubernetes Job's containers, run as its pod would run them, leave a labelled log", async () => {
  const { spec } = parse(readFileSync("docker/job.yaml", "utf8"));
  const { initContainers, containers } = spec.template.spec;
  expect([spec.completionMode, ...initContainers.map(({ restartPolicy }) => restartPolicy)]).toEqual([
    "Indexed",
    "Always",
    "Always",
  ]);
  expect(containers.map(({ env, volumeMounts }) => [env, volumeMounts])).toEqual([[undefined, undefined]]);

  const volume = await engine.volume();
  const downward = { RUN: "shop-eval", EPISODE: "7", POD: "shop-eval-7-x2k9p" };
  const [{ env: variables, volumeMounts }] = initContainers;
  expect(variables.find(({ name }) => name === "POD").valueFrom.fieldRef.fieldPath).toBe("metadata.name");
  expect(volumeMounts[0].subPathExpr).toBe("$(RUN)/$(EPISODE)/$(POD)");
  expect(spec.template.spec.volumes.at(-1).emptyDir).toHaveProperty("sizeLimit");
  const configOf = ({ args, env = [] }) => ({
    Cmd: args.map((arg) => arg.replace(/\$\((\w+)\)/, (_, name) => downward[name])),
    Env: env.map(({ name, value = downward[name] }) => `${name}=${value}`),
  });
  let sidecar;
  for (const definition of initContainers) {
    const container = await engine.start({ ...configOf(definition), ...(sidecar ? { beside: sidecar } : { volume }) });
    sidecar ??= container;
    await until(
      async () =>
        (await container.run("sh", "-c", '"$@" && echo started', "probe", ...definition.startupProbe.exec.command)) ===
        "started\n",
      "the probe",
      120_000,
    );
  }
  expect((await engine.run({ ...configOf(containers[0]), beside: sidecar })).code).toBe(0);
  await sidecar.stop({ t: 5 });
  const lines = jsonLines(await shell(volume, "cat /logs/browser-log.jsonl"));
  expect([lines[0].start.labels, byKind(lines).calls.length]).toEqual([
    { run: "shop-eval", task: "7", pod: downward.POD, model: "example" },
    10,
  ]);
});

import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { filePart } from "../../dist/protocol/index.js";
import { leaksOf } from "../support/leaks.ts";
import { logFile } from "../support/logs.ts";
import { canary } from "../support/secret-pages.ts";
import { CONTROL_TOKEN, runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { stdioAgent } from "../support/stdio.ts";
import { fileIn, UPLOAD_PAGE, upload } from "../support/uploads.ts";
import { tempFolder, until } from "../support/util.ts";

let site;
beforeAll(async () => (site = await startSite()));
afterAll(() => site.close());

const QUICK = "--timeout-settle=50";
const addressOn = async (service, user = "playwright-mcp") => (await service.relay.cdp({ user })).http_url;

describe("mcp --relay", () => {
  let service;
  const relays = { path: logFile("KEY=the-relays-own-key", "relay.env"), text: "the-relays-own-key" };
  beforeAll(async () => {
    service = await serve(["--secrets", relays.path]);
  });
  afterAll(() => service.stop());

  test.each([
    ["--token", ({ url }) => ["--relay", url, "--token", CONTROL_TOKEN]],
    ["the address", ({ url }) => ["--relay", `${url}/cdp/${CONTROL_TOKEN}`]],
  ])("works with the control token in %s, also after a reset", async (_, words) => {
    const agent = await stdioAgent(words(service));
    expect(await agent.call("browser_navigate", { url: site.page("Reached") })).toContain("Reached");
    await service.relay.reset();
    expect(await agent.call("browser_snapshot")).toContain("about:blank");
  });

  test("takes its user from the token, and refuses to be another", async () => {
    const address = await addressOn(service, "visitor");
    expect(await (await stdioAgent(["--relay", address])).call("browser_snapshot")).toContain("about:blank");
    expect(await runCli(["mcp", "--relay", address, "--user", "other"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--user"),
    });
  });

  test("keeps its user's token from the agent, in a result, an error and a notification", async () => {
    const server = `require("readline").createInterface(process.stdin).on("line", (line) => {
      const { id, method, params } = JSON.parse(line), text = "cannot reach " + process.argv[1];
      const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
      if (method === "initialize") send({ id, result: { ...params, serverInfo: params.clientInfo, capabilities: { tools: {}, logging: {} } } });
      if (method === "tools/list") send({ id, result: { tools: ["result", "error"].map((name) => ({ name, inputSchema: { type: "object" } })) } });
      if (method !== "tools/call") return;
      send({ method: "notifications/message", params: { level: "error", data: text } });
      send({ id, [params.name]: { code: 1, message: text, content: [{ type: "text", text }] } });
    })`;
    const agent = await stdioAgent([
      "--relay",
      await addressOn(service),
      "--",
      process.execPath,
      "-e",
      server,
      "{cdp_url}",
    ]);
    const heard = [];
    agent.client.setNotificationHandler("notifications/message", ({ params }) => heard.push(params.data));
    heard.push(await agent.call("result"), await agent.call("error").catch(({ message }) => message));
    await until(() => heard.length === 4);
    expect(heard).toEqual(Array(4).fill(expect.stringMatching(/cannot reach .*\/cdp\/<redacted>$/)));
  });

  const file = (value) => logFile(`WORD=${value}\n`, "secrets.env");
  const config = (value) => logFile(JSON.stringify({ secrets: { WORD: value } }), "config.json");
  test.each([
    ["TABTRAIL_SECRETS", file, (path) => [[], { TABTRAIL_SECRETS: path }]],
    ["PLAYWRIGHT_MCP_SECRETS_FILE", file, (path) => [[], { PLAYWRIGHT_MCP_SECRETS_FILE: path }]],
    ["--secrets", file, (path) => [["--secrets", path], {}]],
    ["a config's secrets", config, (path) => [["--config", path], {}]],
  ])("with %s, the value is in no log and the file is out of reach", async (_, write, give) => {
    const secret = canary().replace(/\W/g, "");
    const path = write(secret);
    const [args, env] = give(path);
    const roots = [join(path, ".."), join(relays.path, ".."), join(service.logDir, "..")];
    const agent = await stdioAgent(["--relay", await addressOn(service), QUICK, ...args], { env, roots });
    expect(await upload(site, agent, { path, text: secret })).toBe("refused");
    expect(await upload(site, agent, relays)).toBe("refused");
    const tab = await (await service.cdp()).newTab(site.page(UPLOAD_PAGE));
    const { objectId } = (await tab.send("Runtime.evaluate", { expression: "document.querySelector('input')" })).result;
    expect((await tab.request("DOM.setFileInputFiles", { objectId, files: [path] })).error.message).toContain(
      "Refused",
    );

    await agent.call("browser_navigate", { url: site.page('<form action="/sink"><input name="q"></form>') });
    await agent.call("browser_type", { target: "input", text: "WORD", submit: true });
    await service.find("calls", ({ tool }) => tool === "browser_type");
    await until(() => site.received(secret));
    await service.log();
    expect(leaksOf(secret, service.everythingWritten())).toEqual([]);
  });

  test("scrubs the value of TABTRAIL_SECRET_ENV", async () => {
    const secret = canary().replace(/\W/g, "");
    const env = { TABTRAIL_SECRET_ENV: "THE_WORD", THE_WORD: secret };
    const agent = await stdioAgent(["--relay", await addressOn(service)], { env });
    await agent.call("browser_navigate", { url: `${site.origin}/about/${secret}` });
    expect((await service.log()).calls.at(-1).args.url).toBe(`${site.origin}/about/<redacted>`);
  });

  test.each([
    ["TABTRAIL_FULL", "1"],
    ["TABTRAIL_KEEP_RESULTS", "1"],
    ["TABTRAIL_WEBMCP", "1"],
    ["TABTRAIL_NO_REQUIRE_LOG", "1"],
    ["TABTRAIL_NO_FRAMES", "1"],
    ["TABTRAIL_SECRET_FIELD", "#pin"],
  ])("refuses %s, which the relay runs without", async (name, value) => {
    expect(await runCli(["mcp", "--relay", await addressOn(service)], { env: { [name]: value } })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(name),
    });
  });
});

test("a driver takes --full, --webmcp, --files-dir and Uploads from its relay", async () => {
  const [filesDir, root] = [tempFolder(), tempFolder()];
  const service = await serve(["--full", "--webmcp", "--files-dir", filesDir]);
  onTestFinished(() => service.stop());
  const agent = await stdioAgent(["--relay", await addressOn(service), QUICK], { roots: [root] });
  const registers = `<script>document.modelContext.registerTool({ name: "greet", description: "Greets",
    inputSchema: { type: "object" }, execute: () => "hello" })</script>`;
  await agent.call("browser_navigate", { url: site.page(`Kept words${registers}`) });
  expect((await service.log()).calls.at(-1).result).toContain("Kept words");
  expect((await agent.client.listTools()).tools.map(({ name }) => name)).toContain("webmcp_greet");
  await service.relay.add([filePart("Uploads/cv.txt", "seeded for a remote driver")]);
  expect([
    await upload(site, agent, fileIn(root)),
    await upload(site, agent, fileIn(filesDir)),
    await upload(site, agent, { path: "cv.txt", text: "seeded for a remote driver" }),
  ]).toEqual(["refused", "sent", "sent"]);
});

import { expect, onTestFinished, test } from "vitest";
import { filePart } from "../../dist/protocol/index.js";
import { logFile } from "../support/logs.ts";
import { CONTROL_TOKEN, serve, spawnCli } from "../support/service.ts";
import { stdioAgent } from "../support/stdio.ts";
import { tempFolder, until } from "../support/util.ts";

const ORIGIN = "http://127.0.0.1:1";
const COOKIES = { cookies: [{ name: "session", value: "of-the-harness", url: ORIGIN }] };
const STORAGE = [{ origin: ORIGIN, localStorage: [{ name: "a", value: "b" }] }];
const SEEDS = [
  COOKIES,
  { local_storage: STORAGE },
  { origins: STORAGE },
  { tabs: [{ url: "about:blank" }] },
  [filePart(".config/chromium/Default/Preferences", "{}")],
];

async function started(args) {
  const service = await serve(args);
  onTestFinished(() => service.stop());
  return service;
}

test.each([["--isolated"], ["--storage-state", logFile("{}", "state.json")], ["--isolate-roles"]])(
  "under %s, data/add refuses a seed that no agent would get, and takes the rest",
  async (...flags) => {
    const { relay } = await started(flags);
    for (const seed of SEEDS) await expect(relay.add(seed)).rejects.toThrow(`under ${flags[0]} `);
    expect((await relay.op("cookies/get")).cookies).toEqual([]);
    await relay.add([filePart("Uploads/cv.txt", "my life"), { kind: "data", data: { contexts: { ann: COOKIES } } }]);
    expect((await relay.op("cookies/get", { context: "ann" })).cookies).toHaveLength(1);
  },
);

test("with such a driver in another process, whichever comes second is refused", async () => {
  const { relay, url } = await started([]);
  const words = ["--relay", url, "--control-token", CONTROL_TOKEN, "--isolated"];
  await relay.add(COOKIES);
  const input = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" })}\n`;
  const { child, ended } = spawnCli(["mcp", ...words]);
  child.stdin.write(input);
  await until(() => child.exitCode !== null, "the driver to be refused");
  expect(await ended).toMatchObject({ code: 2, stderr: expect.stringContaining("under --isolated") });

  await relay.reset();
  const agent = await stdioAgent(words);
  await agent.call("browser_snapshot");
  await expect(relay.add(COOKIES)).rejects.toThrow("under --isolated");
  await relay.reset();
  await relay.add(COOKIES);
  expect((await agent.attempt("browser_snapshot")).text).toMatch(/^\[refused by tabtrail\].*under --isolated/);
});

test.each(["--isolated", "--isolate-roles"])(
  "--start-url is refused beside %s, whose agents it would not reach",
  async (flag) => {
    const { ended } = spawnCli(["serve", "--port", "0", "--log-dir", tempFolder(), flag, "--start-url", ORIGIN]);
    expect(await ended).toMatchObject({ code: 2, stderr: expect.stringContaining(`--start-url: under ${flag}`) });
  },
);

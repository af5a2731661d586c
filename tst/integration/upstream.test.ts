import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { startRelay } from "../../dist/relay/index.js";
import { connectCdp } from "../support/cdp.ts";
import { watch } from "../support/live.ts";
import { forwardTo, startBrowser } from "../support/own-browser.ts";
import { canary } from "../support/secret-pages.ts";
import { runCli, serve } from "../support/service.ts";
import { selfSigned, startSite } from "../support/site.ts";
import { fileLines, sleep, tempFolder, until } from "../support/util.ts";

let site;
let browser;
beforeAll(async () => {
  site = await startSite();
  browser = await startBrowser({ url: site.page('<input type="password">') });
});
afterAll(() => Promise.all([site.close(), browser.stop()]));

test("--upstream logs a browser that is someone else's through a TCP forward, says so, and leaves it running", async () => {
  const forward = await forwardTo(browser.port);
  const service = await serve(["--upstream", `http://127.0.0.1:${forward.port}`]);
  const secret = canary();
  await (await service.agent()).call("browser_type", { target: "input", text: secret });
  await service.stop();
  forward.close();
  expect(fileLines(service.logDir)[0].start).toMatchObject({
    upstream: true,
    warning: expect.stringContaining("could go unlogged"),
  });
  expect((await service.log()).calls).toMatchObject([
    { tool: "browser_type", ok: true, args: { text: { length: secret.length } } },
  ]);
  expect((await fetch(`http://127.0.0.1:${browser.port}/json/version`)).status).toBe(200);
});

// A service of this kind puts a proxy before a real Chromium, and has session ids of its own.
test.each([
  ["wss", (id) => `s${id.slice(0, 7)}`],
  ["https", (id) => `session-${id}-${id}`],
])(
  "a hosted browser at %s:// gets its token and header with each request, and they are in no file",
  async (scheme, rename) => {
    const [token, header] = ["token-in-the-query-1", "value-of-the-header-2"];
    const pem = selfSigned();
    const isLetIn = ({ url, headers }) => url.endsWith(`?apiKey=${token}`) && headers["x-project"] === header;
    const server = createServer(pem, (request, response) =>
      response
        .writeHead(isLetIn(request) ? 200 : 401)
        .end(JSON.stringify({ webSocketDebuggerUrl: `ws://${request.headers.host}/socket` })),
    );
    new WebSocketServer({ server, verifyClient: ({ req }) => isLetIn(req) }).on("connection", async (client) => {
      const [real, idsByName] = [new WebSocket(browser.url), new Map()];
      const mapIds = (bytes, change) => String(bytes).replace(/(?<="sessionId":")[^"]+/g, change);
      client.pause();
      await once(real, "open");
      real.on("message", (bytes) => client.send(mapIds(bytes, (id) => (idsByName.set(rename(id), id), rename(id)))));
      client.on("message", (bytes) => real.send(mapIds(bytes, (name) => idsByName.get(name))));
      client.on("close", () => real.close()).resume();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const authority = join(tempFolder(), "ca.pem");
    writeFileSync(authority, pem.cert);
    const upstream = `${scheme}://127.0.0.1:${server.address().port}/?apiKey=${token}`;
    const env = { NODE_EXTRA_CA_CERTS: authority };

    const refused = await runCli(["serve", "--port", "0", "--log-dir", tempFolder(), "--upstream", upstream], { env });
    expect([refused.code, /401/.test(refused.stderr), refused.stderr.includes(token)]).toEqual([2, true, false]);
    const service = await serve(["--upstream", upstream, "--upstream-header", `X-Project: ${header}`, "--full"], {
      env,
    });
    const agent = await service.agent();
    await agent.call("browser_navigate", { url: site.page(`<a href="/next">${token} ${header}</a>`) });
    await agent.call("browser_click", { target: "a" });
    await service.stop();
    server.close().closeAllConnections();
    const { calls, tabs } = await service.log();
    expect(tabs.at(-1)).toMatchObject({ url: `${site.origin}/next`, for: calls[1].seq });
    expect([token, header].filter((text) => service.everythingWritten().includes(text))).toEqual([]);
  },
);

// Headless Chromium cannot show its question, so a forward stands in for that mode: it waits, and serves no /json.
describe("--upstream chrome", () => {
  const PRIVATE = "private-matter";
  let theirs;
  let person;
  let service;
  let agent;
  let consent;
  let handed;
  let before;
  const pages = async () => (await person.send("Target.getTargets")).targetInfos.filter(({ type }) => type === "page");

  function announce(app, port, config = tempFolder()) {
    mkdirSync(join(config, app));
    writeFileSync(join(config, app, "DevToolsActivePort"), `${port}\n${new URL(theirs.url).pathname}`);
    return config;
  }

  beforeAll(async () => {
    const privatePage = (html = "") => `${site.page(`<title>${PRIVATE}</title>${html}`)}?${PRIVATE}`;
    const chatter = `<script>document.cookie = "jar=${PRIVATE}; path=/elsewhere"; setInterval(() => (console.log("${PRIVATE}"), fetch("/${PRIVATE}")), 200)</script>`;
    theirs = await startBrowser({ url: privatePage(chatter) });
    person = await connectCdp(theirs.url);
    const asking = await person.newTab(privatePage());
    void asking.request("Runtime.evaluate", { expression: `alert("${PRIVATE}")` });
    const discarded = await person.newTab(privatePage());
    void discarded.request("Page.crash");
    handed = await person.newTab(site.page("<title>Handed</title><button>In the handed tab</button>"));
    before = (await pages()).map(({ targetId }) => targetId).sort();

    consent = await forwardTo(theirs.port, async (request) => !request.includes("/json") && (await sleep(600, true)));
    const config = announce("google-chrome", 9, announce("microsoft-edge", consent.port));
    service = await serve(["--upstream", "chrome", "--full"], { env: { XDG_CONFIG_HOME: config } });
    agent = await service.agent();
    const later = await person.newTab(privatePage());
    before = [...before, later.id].map(String).sort();
  });
  afterAll(() => Promise.all([consent.close(), theirs.stop()]));

  test("the agent sees the tabs that it opened and their popups, and none of the person's", async () => {
    await agent.call("browser_navigate", {
      url: site.page(`<title>Own</title><a target="_blank" href="${site.page("<title>Popup</title>")}">Open</a>`),
    });
    await agent.call("browser_click", { target: "a" });
    const listed = await until(
      async () => /.*Popup.*/s.exec(await agent.call("browser_tabs", { action: "list" }))?.[0],
    );
    expect(listed.match(/^- \d+: .*?\[\w+/gm).map((line) => line.replace(/.*\[/, ""))).toEqual(["Own", "Popup"]);
  });

  test("a raw client finds no other tab, and cannot read the cookie jar or another site's storage", async () => {
    const raw = await service.cdp();
    await raw.send("Target.setDiscoverTargets", { discover: true });
    await raw.send("Target.setAutoAttach", { autoAttach: true, waitForDebuggerOnStart: false, flatten: true });
    const own = await raw.newTab();
    const refusals = [
      await raw.request("Target.attachToTarget", { targetId: handed.id, flatten: true }),
      await raw.request("Target.closeTarget", { targetId: handed.id }),
      await raw.request("Storage.getCookies"),
      await raw.request("Fetch.enable"),
      await own.request("Network.getAllCookies"),
      await own.request("Storage.getCookies"),
      await own.request("Network.getCookies", { urls: [`${site.origin}/elsewhere`] }),
      await own.request("Network.clearBrowserCookies"),
      await own.request("DOMStorage.getDOMStorageItems", {
        storageId: { securityOrigin: site.origin, isLocalStorage: true },
      }),
    ];
    for (const { error } of refusals) expect(error.message).toContain("a person's own");
    await expect(service.relay.op("cookies/get")).rejects.toThrow("a person's own");
    const seen = [
      raw.messages,
      await raw.send("Target.getTargets"),
      await service.relay.op("tabs/list"),
      await service.relay.record(),
    ];
    expect(JSON.stringify(seen)).not.toMatch(new RegExp([PRIVATE, ...before].join("|")));
  });

  test("the person hands it a tab on /live", async () => {
    const watcher = await watch(service);
    const { id } = await until(() => watcher.state.privateTabs?.find(({ title }) => title === "Handed"));
    watcher.send({ is: "hand", tab: id });
    const [, index] = await until(async () =>
      /- (\d+): \[Handed/.exec(await agent.call("browser_tabs", { action: "list" })),
    );
    await agent.call("browser_tabs", { action: "select", index: Number(index) });
    await agent.call("browser_click", { target: "button" });
    expect((await service.log()).calls.at(-1)).toMatchObject({ tab: id, ok: true });
    watcher.socket.close();
  });

  test("stopping leaves the person's tabs and closes the agent's, and no file has a word of the private ones", async () => {
    await service.stop();
    await until(async () => (await pages()).length === before.length);
    expect((await pages()).map(({ targetId }) => targetId).sort()).toEqual(before);
    expect(service.everythingWritten()).not.toMatch(
      new RegExp([PRIVATE, ...before.filter((id) => id !== handed.id)].join("|")),
    );
  });

  test("a person has longer to allow the connection than another browser has to accept it", async () => {
    const start = (upstream) => startRelay({ logDir: tempFolder(), upstream, limits: { upstreamConnectMs: 200 } });
    await expect(start(theirs.url.replace(`:${theirs.port}/`, `:${consent.port}/`))).rejects.toThrow("timed out");
    vi.stubEnv("XDG_CONFIG_HOME", announce("google-chrome", consent.port));
    onTestFinished(() => void vi.unstubAllEnvs());
    await (await start("chrome")).close();
  });

  test("it says what to do when no browser allows it, and when the person says no", async () => {
    const start = (config) =>
      runCli(["serve", "--upstream", "chrome", "--port", "0", "--log-dir", tempFolder()], {
        env: { XDG_CONFIG_HOME: config },
      });
    expect(await start(tempFolder())).toMatchObject({ code: 2, stderr: expect.stringContaining("chrome://inspect") });
    const refusing = await forwardTo(theirs.port, async () => false);
    expect(await start(announce("google-chrome", refusing.port))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("did not allow"),
    });
    refusing.close();
  });
});

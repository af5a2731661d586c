import { spawn } from "node:child_process";
import { once } from "node:events";
import { startBrowser } from "../support/own-browser.ts";
import { serve } from "../support/service.ts";
import { until } from "../support/util.ts";

const TCP_COPY = `
const { connect, createServer } = require("node:net");
const server = createServer({ noDelay: true }, (client) => {
  const browser = connect({ port: Number(process.argv[1]), host: "127.0.0.1", noDelay: true });
  for (const socket of [client, browser]) socket.on("error", () => {});
  client.pipe(browser).pipe(client);
}).listen(0, "127.0.0.1", () => console.error("port", server.address().port));`;

async function start(program, args, pattern) {
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"] });
  let output = "";
  child.stderr.on("data", (chunk) => (output += chunk));
  const stop = async () => child.kill() && (await once(child, "exit"));
  return { found: await until(() => pattern.exec(output)?.[1]), stop };
}

/** Gives `work` a browser socket for each way to a browser. Each way has a Chromium of its own. */
export async function withContenders(work) {
  const [direct, control, copied] = [await startBrowser(), await startBrowser(), await startBrowser()];
  const { port, pathname } = new URL(copied.url);
  const copy = await start(process.execPath, ["-e", TCP_COPY, port], /port (\d+)/);
  const service = await serve([], { env: { NODE_OPTIONS: process.env.BENCH_RELAY_NODE_OPTIONS ?? "" } });
  // The card waits for the driver's child, whose start would otherwise fall into the first rounds.
  await fetch(`${service.url}/.well-known/agent-env.json`);
  const urls = {
    direct: direct.url,
    control: control.url,
    "TCP copy": `ws://127.0.0.1:${copy.found}${pathname}`,
    relay: (await service.relay.cdp({ user: "raw" })).ws_url,
  };
  try {
    await work(urls, service);
  } finally {
    await Promise.all([direct, control, copied, copy, service].map((each) => each.stop()));
  }
}

/** `prepare` turns each socket's URL into a contender. */
export async function contendersOf(urls, prepare) {
  const contenders = {};
  for (const [name, url] of Object.entries(urls)) contenders[name] = await prepare(url, name);
  return contenders;
}

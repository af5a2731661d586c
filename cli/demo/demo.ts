import type { Settings } from "../settings/flags.ts";
import { log } from "../commands/log.ts";
import { relayOptions } from "../settings/relay-and-driver-options.ts";
import { say, stopSignal } from "../output/stdout-writer.ts";
import { startSidecar } from "../server/sidecar.ts";
import { runAgent } from "./scripted-agent.ts";
import { startShop } from "./shop.ts";

/** A login and a checkout through a real sidecar, then the timeline of its log. */
export async function demo(settings: Settings): Promise<void> {
  const stopped = stopSignal();
  const options = relayOptions(settings);
  const sidecar = await startSidecar(options, { keepResults: options.full }, true);
  const shop = await startShop();
  const { url, logDir } = sidecar.relay;
  say(`An agent is signing in and checking out at ${shop.url}, through Playwright MCP and Chromium…`, "");
  let signal: string | undefined;
  try {
    signal = (await Promise.race([runAgent(`${url}/mcp`, shop.url), stopped])) ?? undefined;
  } finally {
    await Promise.all([sidecar.close(signal), shop.close()]);
    await log([logDir], {});
    say("", `Log: ${logDir}`, `See it with: npx tabtrail view ${logDir}`);
  }
}

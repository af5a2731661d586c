import { join } from "node:path";
import { checkOut } from "../../dist/cli/demo/scripted-agent.js";
import { SHOP_ACCOUNT, startShop } from "../../dist/cli/demo/shop.js";
import { runCli, serve } from "./service.ts";
import { tempFolder } from "./util.ts";

export const PASSWORD = SHOP_ACCOUNT.password;

/** Records a visit to the demo's shop, which is closed afterwards. */
export async function recordShop(visit = (agent, url) => checkOut(agent.client, url), args = []) {
  const [service, shop] = await Promise.all([serve(args), startShop()]);
  await visit(await service.agent(), shop.url);
  await Promise.all([service.stop(), shop.close()]);
  return { logDir: service.logDir, origin: shop.url, ...(await service.log()) };
}

/** Replays a recording against a new shop, giving it the password for each entry that withheld one. */
export async function replayOnShop(recording, shopOptions = {}, args = []) {
  const shop = await startShop(shopOptions);
  const logDir = join(tempFolder(), "log");
  const withheld = recording.calls.filter(({ args }) => typeof args?.text === "object");
  const env = Object.fromEntries(withheld.map(({ seq }) => [`TABTRAIL_TEXT_${seq}`, PASSWORD]));
  const rebase = `${recording.origin}=${shop.url}`;
  const result = await runCli(["replay", recording.logDir, "--rebase", rebase, "--log-dir", logDir, ...args], { env });
  await shop.close();
  return { ...result, logDir, orders: shop.orders };
}

import { checkOut } from "../../dist/cli/demo/scripted-agent.js";
import { startShop } from "../../dist/cli/demo/shop.js";
import { connectCdp } from "../support/cdp.ts";
import { watch } from "../support/live.ts";
import { startBrowser } from "../support/own-browser.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { sleep, until } from "../support/util.ts";
import { interleave, reportRatios, timed } from "./measure.ts";

/** From a key's message on the socket to the next picture there. The field has no caret, so nothing else draws one. */
async function keys(service) {
  const [site, browser] = await Promise.all([startSite(), startBrowser()]);
  const url = site.page('<input autofocus style="caret-color: transparent; width: 900px">');
  const direct = await (await connectCdp(browser.url)).newTab(url);
  await service.relay.op("navigate", { url });
  let onPicture = () => {};
  const watcher = await watch(service, { onPicture: () => onPicture() });
  watcher.send({ is: "take" });
  await until(() => watcher.state.holder === "you");
  const press = (params) =>
    watcher.send({ is: "input", method: "Input.dispatchKeyEvent", params: { key: "a", ...params } });
  const shown = () =>
    new Promise((resolve) => {
      onPicture = resolve;
      press({ type: "keyDown", text: "a" });
      press({ type: "keyUp" });
    });
  const whenStill = (work) => () => sleep(1000).then(() => timed(work));
  const screenshot = () => direct.send("Page.captureScreenshot", { format: "jpeg", quality: 60 });
  const times = await interleave(
    { "a direct screenshot": whenStill(screenshot), "a key on /live": whenStill(shown) },
    12,
  );
  reportRatios("until it shows", times, { "a key on /live": "at most 3" });
  await service.relay.op("control/release");
  watcher.socket.close();
  await Promise.all([site.close(), browser.stop()]);
}

export async function live() {
  const [service, shop] = await Promise.all([serve(), startShop()]);
  await keys(service);
  const { client } = await service.agent();
  const session = () => timed(() => checkOut(client, shop.url));
  const watched = async () => {
    const { socket, updates } = await watchWithCalls(service);
    return session().finally(() => (socket.close(), updates.abort()));
  };
  reportRatios("a ten-call MCP checkout", await interleave({ unwatched: session, watched }, 8), {
    watched: "at most 1.15",
  });
  await Promise.all([service.stop(), shop.close()]);
}

async function watchWithCalls(service) {
  const { socket } = await watch(service);
  const updates = new AbortController();
  const init = { headers: { authorization: `Bearer ${socket.protocol}` }, signal: updates.signal };
  (await fetch(`${service.url}/live/updates`, init)).text().catch(() => {});
  await sleep(500);
  return { socket, updates };
}

import { once } from "node:events";
import { WebSocket } from "ws";
import { CONTROL_TOKEN } from "./service.ts";
import { until } from "./util.ts";

export const liveLinkOf = ({ output }) => until(() => /Live: (\S+)/.exec(output.stderr)?.[1]);

/** What the page at /live does, with no page. */
export async function watch({ url }, { onPicture = () => {}, drawsPictures = true } = {}) {
  const headers = { authorization: `Bearer ${CONTROL_TOKEN}` };
  const { session } = await (await fetch(`${url}/live/session`, { method: "POST", headers })).json();
  const socket = new WebSocket(`${url.replace("http", "ws")}/live/socket`, session);
  const watcher = {
    socket,
    pictures: 0,
    errors: [],
    state: undefined,
    send: (message) => socket.send(JSON.stringify(message)),
  };
  socket.on("message", (bytes, isBinary) => {
    if (!isBinary) {
      const { state = watcher.state, error = [] } = JSON.parse(bytes);
      return Object.assign(watcher, { state, errors: watcher.errors.concat(error) });
    }
    watcher.pictures++;
    onPicture(bytes);
    if (drawsPictures) watcher.send({ is: "shown" });
  });
  await once(socket, "open");
  await until(() => watcher.state);
  return watcher;
}

/** Clicks, on the page at /live, where the tab has this point. */
export async function clickOnTab(page, { x, y }) {
  const canvas = page.getByRole("img", { name: "The tab" });
  const width = await until(() => canvas.evaluate((picture) => picture.width > 300 && picture.width));
  const box = await canvas.boundingBox();
  await page.mouse.click(box.x + (x * box.width) / width, box.y + (y * box.width) / width);
}

import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { chromiumUnderTest } from "./browsers.ts";
import { runCli } from "./service.ts";
import { tempFolder } from "./util.ts";

export async function reportUrl(log) {
  const out = join(tempFolder(), "report.html");
  const { code, stderr } = await runCli(["report", log, "--out", out]);
  if (code !== 0) throw new Error(stderr);
  return pathToFileURL(out).href;
}

/** A reviewer's browser. Each of its pages notes in `trouble` any error, and any request to somewhere else. */
export async function startReviewer() {
  const browser = await chromium.launch({ executablePath: chromiumUnderTest() });
  async function open(url, options = {}) {
    const page = await browser.newPage({ colorScheme: "light", ...options });
    const trouble = [];
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("console", (message) => trouble.push(message.text()));
    page.on("dialog", () => trouble.push("a dialog"));
    page.on("request", (request) => request.url().startsWith(url.split(/[?#]/)[0]) || trouble.push(request.url()));
    await page.goto(url);
    return Object.assign(page, { trouble, shows: (title) => page.locator("h2", { hasText: title }).waitFor() });
  }
  return {
    open,
    openReport: async (log, address = "", options = {}) => open((await reportUrl(log)) + address, options),
    close: () => browser.close(),
  };
}

/** The colour under the middle of each mark that the details show, as red, green and blue of 0 or 1. */
export async function coloursUnderMarks(page) {
  return page.locator(".stage .picture i").evaluateAll((marks) =>
    Promise.all(
      marks.map(async (mark) => {
        const image = mark.parentElement.querySelector("img");
        await image.decode();
        const [box, whole] = [mark.getBoundingClientRect(), image.getBoundingClientRect()];
        const canvas = new OffscreenCanvas(Math.round(whole.width), Math.round(whole.height)).getContext("2d");
        canvas.drawImage(image, 0, 0, whole.width, whole.height);
        const { data } = canvas.getImageData(box.x + box.width / 2 - whole.x, box.y + box.height / 2 - whole.y, 1, 1);
        return Array.from(data.slice(0, 3), (level) => Math.round(level / 255)).join("");
      }),
    ),
  );
}

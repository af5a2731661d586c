import { statSync } from "node:fs";
import { resolve } from "node:path";
import { deferred, ignore, within } from "../../common/promise-helpers.ts";
import { OpError } from "../../protocol/errors.ts";
import { isInside, realPath } from "../../protocol/file-rules.ts";
import type { OpResponse } from "../../protocol/ops.ts";
import { CommandError } from "../clients/internal-client.ts";
import type { RunningBrowser } from "../runtime/running-browser.ts";
import { isBlank, type Tab } from "../tabs/tab.ts";
import { badValue, type Handlers, type OpContext, unlessDialog } from "./op-context.ts";

type Size = OpResponse<"page/viewport">;

const PAINT_MS = 3000;
const BLANK_PAINT_MS = 1000;

/** What a page showed last, for when it cannot be asked. */
const capturesByTab = new WeakMap<Tab, string>();
const sizesByBrowser = new WeakMap<RunningBrowser, Size>();

export async function viewportOf(browser: RunningBrowser): Promise<Size | undefined> {
  const tab = browser.tabs.front(({ isBlocked }) => !isBlocked);
  const metrics = await tab?.ask(() => tab.link.call(tab.session, "Page.getLayoutMetrics"), undefined);
  const { clientWidth: width, clientHeight: height } = metrics?.cssLayoutViewport ?? {};
  if (width && height) sizesByBrowser.set(browser, { width, height });
  return sizesByBrowser.get(browser);
}

async function stateOf(browser: RunningBrowser, tab: Tab): Promise<OpResponse<"page/state">> {
  await browser.tabs.readTitles();
  const { id, url, title, dialog, chooser } = tab;
  return {
    tab: id,
    url,
    title,
    ...(dialog && { dialog }),
    ...(chooser && { file_chooser: { multiple: chooser.multiple } }),
  };
}

/** A capture is lost when its page is replaced, so each new page is asked again. */
async function capture({ client }: OpContext, tab: Tab): Promise<string | undefined> {
  const first = deferred<string>();
  const ask = (): void =>
    void client
      .send("Page.captureScreenshot", { optimizeForSpeed: true }, tab.session, PAINT_MS)
      .then(({ data }) => first.resolve(data), ignore);
  tab.on("navigated", ask).on("loaded", ask);
  ask();
  const taken = await within(isBlank(tab.url) ? BLANK_PAINT_MS : PAINT_MS, unlessDialog(tab, first.promise), undefined);
  tab.off("navigated", ask).off("loaded", ask);
  first.resolve("");
  return taken;
}

/** Chromium's refusal of a value, as the caller's mistake. */
function asBadValue(what: string): (error: unknown) => never {
  return (error) => {
    const isOfValue = error instanceof CommandError && /^(Invalid|Cannot navigate|Unexpected)/.test(error.message);
    throw isOfValue ? badValue(`${what}: ${error.message}`) : error;
  };
}

function uploadAt(folder: string, path: string, index: number): string {
  const real = realPath(resolve(folder, path.replaceAll("\0", "?")));
  if (!isInside(real, folder)) throw badValue(`"paths.${index}" leads out of Uploads`);
  if (!statSync(real, { throwIfNoEntry: false })) throw badValue(`"paths.${index}" is no file in Uploads`);
  return real;
}

type PageOp =
  "navigate" | "history" | "dialog/answer" | "files/choose" | `page/${"viewport" | "state" | "capture" | "input"}`;

export const PAGE_OPS: Handlers<PageOp> = {
  async navigate(opContext, { url }) {
    const tab = opContext.pageTab();
    const going = opContext.client.send("Page.navigate", { url }, tab.session).catch(asBadValue('"url"'));
    const { errorText, isDownload } = (await unlessDialog(tab, going)) ?? {};
    if (errorText && !isDownload) throw new OpError("invalid_argument", `the page did not load: ${errorText}`, "yes");
    return {};
  },

  async history(opContext, { direction }) {
    const { client } = opContext;
    const tab = opContext.pageTab();
    if (direction === "reload") {
      await unlessDialog(tab, client.send("Page.reload", {}, tab.session));
      return {};
    }
    const { entries, currentIndex } = await client.send("Page.getNavigationHistory", undefined, tab.session);
    const entry = entries[currentIndex + (direction === "back" ? -1 : 1)];
    if (!entry) throw badValue(`the tab has no page to go ${direction} to`);
    await unlessDialog(tab, client.send("Page.navigateToHistoryEntry", { entryId: entry.id }, tab.session));
    return {};
  },

  async "dialog/answer"(opContext, { accept, text }) {
    const tab = opContext.browser.tabs.front();
    if (!tab?.dialog) throw badValue("the page has no dialog");
    const answer = { accept, promptText: text ?? tab.dialog.default_text };
    await opContext.client.send("Page.handleJavaScriptDialog", answer, opContext.on(tab).session);
    return {};
  },

  async "files/choose"(opContext, { paths }) {
    const tab = opContext.browser.tabs.front();
    if (!tab?.chooser) throw badValue("the page has no file chooser open");
    const { session, backendNodeId, multiple } = tab.chooser;
    opContext.on(tab);
    if (paths.length > 1 && !multiple) throw badValue("the chooser takes one file");
    const files = paths.map((path, index) => uploadAt(opContext.runtime.home.uploads, path, index));
    tab.closeChooser();
    await unlessDialog(tab, opContext.client.send("DOM.setFileInputFiles", { files, backendNodeId }, session));
    return {};
  },

  async "page/viewport"({ browser }) {
    const size = await viewportOf(browser);
    if (!size) throw new OpError("device_unavailable", "no tab can be measured just now");
    return size;
  },

  "page/state": (opContext) => stateOf(opContext.browser, opContext.pageTab()),

  async "page/capture"(opContext) {
    const tab = opContext.pageTab();
    const taken = tab.dialog ? undefined : await capture(opContext, tab);
    if (taken) capturesByTab.set(tab, taken);
    const png = taken || tab.dialog ? capturesByTab.get(tab) : undefined;
    return { ...(png ? { png } : { blank: true }), page: await stateOf(opContext.browser, tab) };
  },

  async "page/input"(opContext, { events }) {
    const tab = opContext.pageTab();
    for (const [index, { method, params }] of events.entries()) {
      if (tab.dialog || tab.session.ended) break;
      try {
        await unlessDialog(tab, opContext.client.send(method, (params ?? {}) as never, tab.session));
      } catch (error) {
        // An input that closes its tab loses its answer.
        if (tab.session.ended && !tab.goneWith) break;
        if (!(error instanceof CommandError && /^(Invalid|Unexpected)/.test(error.message))) throw error;
        throw new OpError("invalid_argument", `"events.${index}" is no valid event`, index > 0 ? "yes" : "no");
      }
    }
    return {};
  },
};

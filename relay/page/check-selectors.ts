import { UsageError } from "../../common/errors.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";

/** One bad selector would stop the watcher from finding any field, so Chromium parses each before the run starts. */
export async function checkSelectors(link: CdpConnection, flag: string, selectors: readonly string[]): Promise<void> {
  if (selectors.length === 0) return;
  const targetId = await link.openHidden();
  try {
    const session = await link.attach(undefined, targetId);
    for (const selector of selectors) {
      // Chromium closes a bracket left open at the end, so the selector must also leave room for one after it.
      const expression = `document.querySelector(${JSON.stringify(`${selector},html`)}).localName`;
      const { exceptionDetails } = await link.call(session, "Runtime.evaluate", { expression });
      if (exceptionDetails) throw new UsageError(`${flag} ${JSON.stringify(selector)} is not a CSS selector`);
    }
  } finally {
    await link.call(link.root, "Target.closeTarget", { targetId });
  }
}

import { ignore, within } from "../../common/promise-helpers.ts";
import { OpError } from "../../protocol/errors.ts";
import type { OriginStorage } from "../../protocol/browser-state-schemas.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { SessionOwner } from "../cdp/session-state.ts";

type Items = OriginStorage["localStorage"];

/** What to do in one origin. With neither, it is just read. */
export interface StorageChange {
  origin: string;
  clear?: boolean;
  set?: Items;
}

const ORIGIN_MS = 10_000;
const EMPTY_PAGE = { responseCode: 200, responseHeaders: [{ name: "content-type", value: "text/html" }], body: "" };

/** Runs in the page. It gives nothing if the browser went elsewhere, as it does for a host that insists on https. */
const APPLY = `({ origin, clear, set }) => {
  if (location.origin !== origin) return;
  if (clear) localStorage.clear();
  for (const { name, value } of set ?? []) localStorage.setItem(name, value);
  const names = set ? [] : Array.from({ length: localStorage.length }, (_, index) => localStorage.key(index));
  return names.sort().map((name) => ({ name, value: localStorage.getItem(name) }));
}`;

/**
 * Reads or changes local storage from a hidden page whose every request the relay answers itself. The site hears
 * nothing of it, none of its scripts or service workers run, and there is no tab.
 */
export async function visitOrigins(
  link: CdpConnection,
  contextId: string | undefined,
  changes: StorageChange[],
): Promise<Items[]> {
  if (changes.length === 0) return [];
  const targetId = await link.openHidden({ hidden: true, ...(contextId && { browserContextId: contextId }) });
  const answering: SessionOwner = {
    onEvent(session, { event }) {
      if (event.method === "Fetch.requestPaused")
        link.tell(session, "Fetch.fulfillRequest", { requestId: event.params.requestId, ...EMPTY_PAGE });
    },
  };
  try {
    const session = await link.attach(answering, targetId);
    link.tell(session, "Network.enable");
    link.tell(session, "Network.setBypassServiceWorker", { bypass: true });
    link.tell(session, "Fetch.enable");
    const visit = async (change: StorageChange): Promise<Items | undefined> => {
      await link.call(session, "Page.navigate", { url: `${change.origin}/` });
      const script = { expression: `(${APPLY})(${JSON.stringify(change)})`, returnByValue: true };
      const { result, exceptionDetails } = await link.call(session, "Runtime.evaluate", script);
      if (!exceptionDetails) return result.value as Items | undefined;
      throw new OpError("invalid_argument", `${change.origin} has no room for these items`, "unknown");
    };
    const found: Items[] = [];
    for (const change of changes) {
      const items = await within(ORIGIN_MS, visit(change), undefined);
      const applied = found.length > 0 && (change.set || change.clear) ? "unknown" : "no";
      if (!items) throw new OpError("device_unavailable", `the storage of ${change.origin} was not reached`, applied);
      found.push(items);
    }
    return found;
  } finally {
    await link.call(link.root, "Target.closeTarget", { targetId }).catch(ignore);
  }
}

import { ignore, within } from "../../common/promise-helpers.ts";
import { CLOSE_CODES } from "../clients/client.ts";
import type { BrowserSupervisor } from "../browser/supervisor.ts";
import type { ClientRegistry } from "../clients/clients.ts";
import type { OpenCalls } from "../credit/open-calls.ts";
import type { RunningBrowser } from "./running-browser.ts";

interface IdleParts {
  browser: BrowserSupervisor<RunningBrowser>;
  clients: ClientRegistry;
  openCalls: OpenCalls;
  journal: { lastActionSeq: number };
  person: { isWatched: boolean };
  inTurn(work: () => Promise<void>, isAlone: boolean): Promise<void>;
}

const MAX_TICK_MS = 1000;
const READ_MS = 2500;

/** Closes the browser once no call, command or person has used it for `idleMs`. Its cookies go on to the next one. */
export function closeWhenIdle(runtime: IdleParts, idleMs: number): NodeJS.Timeout {
  let usedAt = performance.now();
  let lastUse: unknown;
  let isClosing = false;
  const isIdle = (): boolean => {
    const { browser, journal, openCalls, person, clients } = runtime;
    const isBusy =
      openCalls.all().length > 0 || person.isWatched || clients.all().some(({ inFlight }) => inFlight.commands > 0);
    const use = `${journal.lastActionSeq} ${browser.launches.length} ${browser.current === undefined}`;
    if (isBusy || use !== lastUse) usedAt = performance.now();
    lastUse = use;
    return performance.now() - usedAt >= idleMs;
  };

  async function close({ link, evidenceCollector }: RunningBrowser): Promise<void> {
    const [jar] = await Promise.all([
      link.call(link.root, "Storage.getCookies").catch(ignore),
      within(READ_MS, evidenceCollector.finish(), undefined),
    ]);
    if (!isIdle()) return;
    const cookies = (jar?.cookies ?? []).map(({ expires, ...cookie }) => ({
      ...cookie,
      ...(expires > 0 && { expires }),
    }));
    for (const client of runtime.clients.all()) client.close("disconnected", CLOSE_CODES.relaunch);
    runtime.browser.sleep({
      cause: "idle",
      onAnswering: ({ link: next }) => next.call(next.root, "Storage.setCookies", { cookies }).then(ignore, ignore),
    });
  }

  const check = (): void => {
    const { current } = runtime.browser;
    if (!isIdle() || !current || isClosing) return;
    isClosing = true;
    void runtime.inTurn(() => close(current), false).finally(() => (isClosing = false));
  };
  return setInterval(check, Math.min(MAX_TICK_MS, idleMs / 4)).unref();
}

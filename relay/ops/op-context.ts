import { OpError } from "../../protocol/errors.ts";
import type { BrowserOp } from "../../protocol/browser-ops.ts";
import type { OpRequest, OpResponse } from "../../protocol/ops.ts";
import type { OpenCall } from "../credit/open-call.ts";
import type { RelayRuntime } from "../runtime/runtime.ts";
import type { RunningBrowser } from "../runtime/running-browser.ts";
import type { OpClient } from "../clients/internal-client.ts";
import type { Lease } from "../state/contexts.ts";
import type { Tab } from "../tabs/tab.ts";

export type Handlers<Ops extends BrowserOp> = {
  [O in Ops]: (opContext: OpContext, input: OpRequest<O>) => OpResponse<O> | Promise<OpResponse<O>>;
};

export const badValue = (why: string): OpError => new OpError("invalid_argument", why);

/** Gives the parameter that names a lease's context in a command. */
export const inContext = (lease: Lease | undefined): { browserContextId?: string } =>
  lease ? { browserContextId: lease.id } : {};

/** What one op works with. */
export class OpContext {
  readonly runtime: RelayRuntime;
  readonly browser: RunningBrowser;
  readonly client: OpClient;
  readonly #call: OpenCall | undefined;

  constructor(
    runtime: RelayRuntime,
    browser: RunningBrowser,
    call?: OpenCall,
    client = runtime.clients.forOp(browser, call),
  ) {
    this.runtime = runtime;
    this.browser = browser;
    this.client = client;
    this.#call = call;
  }

  /** The relay's own work has no line, apart from its tab events. */
  static async unlogged(runtime: RelayRuntime): Promise<OpContext> {
    return new OpContext(runtime, await runtime.browser.running());
  }

  /** `undefined` is the default context. */
  lease(label: string): Lease;
  lease(label: string | undefined): Lease | undefined;
  lease(label: string | undefined): Lease | undefined {
    const lease = label === undefined ? undefined : this.browser.contexts.byLabel(label);
    if (label !== undefined && !lease) throw new OpError("target_unavailable", '"context" names no lease');
    return lease;
  }

  tabsIn(lease: Lease | undefined): Tab[] {
    return this.browser.tabs.all().filter(({ contextId }) => this.browser.contexts.byId(contextId) === lease);
  }

  pageTab(): Tab {
    const tab = this.browser.tabs.front();
    if (!tab) throw new OpError("device_unavailable", "the browser has no tab; open one with tabs/open");
    return this.on(tab);
  }

  /** Has the op's line name this tab. */
  on(tab: Tab): Tab {
    this.#call?.placeOn(tab);
    return tab;
  }
}

/** A page answers nothing until its dialog is, so the dialog ends the wait. */
export function unlessDialog<T>(tab: Tab, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => resolve(undefined);
    tab.once("dialog", giveUp);
    void work.then(resolve, reject).finally(() => tab.off("dialog", giveUp));
  });
}

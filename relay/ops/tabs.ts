import { once } from "node:events";
import { ignore } from "../../common/promise-helpers.ts";
import { OpError } from "../../protocol/errors.ts";
import type { OpResponse } from "../../protocol/ops.ts";
import type { TabInfo } from "../../protocol/browser-state-schemas.ts";
import type { RunningBrowser } from "../runtime/running-browser.ts";
import { AGENT_PREFIX, type Lease } from "../state/contexts.ts";
import { describeTab } from "../state/episode-record.ts";
import type { Tab } from "../tabs/tab.ts";
import { badValue, type Handlers, inContext, type OpContext } from "./op-context.ts";

const CLOSE_MS = 5000;
const MAX_GRANTS = 1024;

export async function describeTabs(browser: RunningBrowser, tabs: Tab[]): Promise<TabInfo[]> {
  await browser.tabs.readTitles();
  const active = browser.tabs.front((tab) => tabs.includes(tab));
  return tabs.map((tab) => ({ ...describeTab(tab, browser.labelOf(tab)), active: tab === active }));
}

export function describeLease({ label, id, maker, grants }: Lease): OpResponse<"contexts/list">["contexts"][number] {
  return { context: label, id, made_by: maker ?? "task", grants: [...grants] };
}

export async function openTab(
  opContext: OpContext,
  lease: Lease | undefined,
  url: string,
  background: boolean,
): Promise<Tab> {
  const { targetId } = await opContext.client.send("Target.createTarget", { url, background, ...inContext(lease) });
  const tab = opContext.browser.tabs.ofTarget(targetId);
  if (!tab) throw new OpError("extension_failed", "the tab closed at once", "yes");
  return opContext.on(tab);
}

/** Runs `close`, and waits for the tabs to be gone, which is later than Chromium's answer. */
async function closing({ browser }: OpContext, tabs: Tab[], close: () => Promise<unknown>): Promise<void> {
  await browser.tabs.readTitles();
  const open = tabs.filter(({ session }) => !session.ended);
  const gone = open.map((tab) => once(tab as never, "closed", { signal: AbortSignal.timeout(CLOSE_MS) }).catch(ignore));
  for (const tab of open) browser.history.noteClosingByOp(tab);
  await close();
  await Promise.all(gone);
}

export function closeTab(opContext: OpContext, tab: Tab): Promise<void> {
  return closing(opContext, [tab], () => opContext.client.send("Target.closeTarget", { targetId: tab.id }));
}

function tabIn(opContext: OpContext, { tab: id, context }: { tab: string; context?: string }): Tab {
  const tab = opContext.tabsIn(opContext.lease(context)).find((each) => each.id === id);
  if (!tab) throw badValue(`"tab" is not open in ${context === undefined ? "the default" : "that"} context`);
  return opContext.on(tab);
}

type TabOp = `tabs/${"list" | "open" | "activate" | "close"}` | `contexts/${"lease" | "grant" | "release" | "list"}`;

export const TAB_OPS: Handlers<TabOp> = {
  async "tabs/list"(opContext, { context, every }) {
    if (every && context !== undefined) throw badValue('"every" cannot go with "context"');
    const { browser } = opContext;
    return {
      tabs: await describeTabs(browser, every ? browser.tabs.all() : opContext.tabsIn(opContext.lease(context))),
    };
  },

  async "tabs/open"(opContext, { url = "about:blank", background = false, context }) {
    return { tab: (await openTab(opContext, opContext.lease(context), url, background)).id };
  },

  async "tabs/activate"(opContext, input) {
    await opContext.client.send("Target.activateTarget", { targetId: tabIn(opContext, input).id });
    return {};
  },

  async "tabs/close"(opContext, input) {
    await closeTab(opContext, tabIn(opContext, input));
    return {};
  },

  async "contexts/lease"({ browser: { contexts } }, { label }) {
    if (label.startsWith(AGENT_PREFIX) && !contexts.byLabel(label))
      throw badValue(`a label that starts with "${AGENT_PREFIX}" is for a context that an agent makes`);
    return { context: label, id: (await contexts.lease(label)).id };
  },

  "contexts/grant"(opContext, { context, user }) {
    const { grants } = opContext.lease(context);
    if (grants.size >= MAX_GRANTS && !grants.has(user))
      throw new OpError("limit_exceeded", `the lease has ${MAX_GRANTS} grants already`);
    return { context, grants: [...grants.add(user)] };
  },

  async "contexts/release"(opContext, { context }) {
    const { contexts } = opContext.browser;
    await contexts.prune();
    const lease = contexts.byLabel(context);
    if (!lease) return { released: false };
    const dispose = (): Promise<unknown> =>
      opContext.client.send("Target.disposeBrowserContext", { browserContextId: lease.id });
    await closing(opContext, opContext.tabsIn(lease), dispose);
    contexts.forget(lease.id);
    return { released: true };
  },

  async "contexts/list"({ browser: { contexts } }) {
    await contexts.prune();
    return { contexts: contexts.all().map(describeLease) };
  },
};

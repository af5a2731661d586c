import { once } from "node:events";
import { ignore } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { OpResponse } from "../../protocol/ops.ts";
import type { TabInfo } from "../../protocol/state.ts";
import type { LiveBrowser } from "../episode/live-browser.ts";
import { AGENT_PREFIX, type Lease } from "../state/contexts.ts";
import { describeTab } from "../state/history.ts";
import type { Tab } from "../tabs/tab.ts";
import { badValue, type Handlers, inContext, type Operator } from "./operator.ts";

const CLOSE_MS = 5000;
const MAX_GRANTS = 1024;

export async function describeTabs(browser: LiveBrowser, tabs: Tab[]): Promise<TabInfo[]> {
  await browser.tabs.readTitles();
  const active = browser.tabs.front((tab) => tabs.includes(tab));
  return tabs.map((tab) => ({ ...describeTab(tab, browser.labelOf(tab)), active: tab === active }));
}

export function describeLease({ label, id, maker, grants }: Lease): OpResponse<"contexts/list">["contexts"][number] {
  return { context: label, id, made_by: maker ?? "task", grants: [...grants] };
}

export async function openTab(
  operator: Operator,
  lease: Lease | undefined,
  url: string,
  background: boolean,
): Promise<Tab> {
  const { targetId } = await operator.client.send("Target.createTarget", { url, background, ...inContext(lease) });
  const tab = operator.browser.tabs.ofTarget(targetId);
  if (!tab) throw new OpError("extension_failed", "the tab closed at once", "yes");
  return operator.on(tab);
}

/** Runs `close`, and waits for the tabs to be gone, which is later than Chromium's answer. */
async function closing({ browser }: Operator, tabs: Tab[], close: () => Promise<unknown>): Promise<void> {
  await browser.tabs.readTitles();
  const open = tabs.filter(({ session }) => !session.ended);
  const gone = open.map((tab) => once(tab as never, "closed", { signal: AbortSignal.timeout(CLOSE_MS) }).catch(ignore));
  for (const tab of open) browser.history.noteClosingByOp(tab);
  await close();
  await Promise.all(gone);
}

export function closeTab(operator: Operator, tab: Tab): Promise<void> {
  return closing(operator, [tab], () => operator.client.send("Target.closeTarget", { targetId: tab.id }));
}

function tabIn(operator: Operator, { tab: id, context }: { tab: string; context?: string }): Tab {
  const tab = operator.tabsIn(operator.lease(context)).find((each) => each.id === id);
  if (!tab) throw badValue(`"tab" is not open in ${context === undefined ? "the default" : "that"} context`);
  return operator.on(tab);
}

type TabOp = `tabs/${"list" | "open" | "activate" | "close"}` | `contexts/${"lease" | "grant" | "release" | "list"}`;

export const TAB_OPS: Handlers<TabOp> = {
  async "tabs/list"(operator, { context, every }) {
    if (every && context !== undefined) throw badValue('"every" cannot go with "context"');
    const { browser } = operator;
    return { tabs: await describeTabs(browser, every ? browser.tabs.all() : operator.tabsIn(operator.lease(context))) };
  },

  async "tabs/open"(operator, { url = "about:blank", background = false, context }) {
    return { tab: (await openTab(operator, operator.lease(context), url, background)).id };
  },

  async "tabs/activate"(operator, input) {
    await operator.client.send("Target.activateTarget", { targetId: tabIn(operator, input).id });
    return {};
  },

  async "tabs/close"(operator, input) {
    await closeTab(operator, tabIn(operator, input));
    return {};
  },

  async "contexts/lease"({ browser: { contexts } }, { label }) {
    if (label.startsWith(AGENT_PREFIX) && !contexts.byLabel(label))
      throw badValue(`a label that starts with "${AGENT_PREFIX}" is for a context that an agent makes`);
    return { context: label, id: (await contexts.lease(label)).id };
  },

  "contexts/grant"(operator, { context, user }) {
    const { grants } = operator.lease(context);
    if (grants.size >= MAX_GRANTS && !grants.has(user))
      throw new OpError("limit_exceeded", `the lease has ${MAX_GRANTS} grants already`);
    return { context, grants: [...grants.add(user)] };
  },

  async "contexts/release"(operator, { context }) {
    const { contexts } = operator.browser;
    await contexts.prune();
    const lease = contexts.byLabel(context);
    if (!lease) return { released: false };
    const dispose = (): Promise<unknown> =>
      operator.client.send("Target.disposeBrowserContext", { browserContextId: lease.id });
    await closing(operator, operator.tabsIn(lease), dispose);
    contexts.forget(lease.id);
    return { released: true };
  },

  async "contexts/list"({ browser: { contexts } }) {
    await contexts.prune();
    return { contexts: contexts.all().map(describeLease) };
  },
};

// What the relay does with a person's own browser, whose tabs are private until they are handed over.
import type { Protocol } from "devtools-protocol";
import { ignore, within } from "../../common/promise-helpers.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";
import { SessionState } from "../cdp/session-state.ts";

const CLOSE_MS = 2000;

/** The list is for the person alone to read. */
export async function listPrivateTabs(link: CdpConnection): Promise<Protocol.Target.TargetInfo[] | undefined> {
  if (!link.targets.hasPrivateTabs) return undefined;
  const { targetInfos } = await link.call(link.root, "Target.getTargets");
  return targetInfos.filter(
    ({ type, targetId, url }) => type === "page" && link.targets.isPersons(targetId) && /^https?:/.test(url),
  );
}

/** Each session that attaches to new tabs is attached to this one. The relay's own is the oldest, so its watcher is there first. */
export async function handOverTab(link: CdpConnection, targetId: string): Promise<void> {
  link.targets.handOver(targetId);
  for (const session of link.sessions().filter(({ attachesToTabs }) => attachesToTabs))
    await link.call(session, "Target.attachToTarget", { targetId, flatten: true }).catch(ignore);
}

/** The link is about to end its sessions, so these commands go on one that it does not know. */
export async function closeOpenedTabs(link: CdpConnection): Promise<void> {
  const closing = Array.from(link.targets.opened, (targetId) =>
    link.call(new SessionState(), "Target.closeTarget", { targetId }),
  );
  await within(CLOSE_MS, Promise.allSettled(closing), undefined);
}

import type { Protocol } from "devtools-protocol";
import { RecentSet, setRecent } from "../../common/recent-set.ts";
import type { Message } from "./message.ts";
import type { SessionState, Viewer } from "./session-state.ts";

type TargetInfo = Protocol.Target.TargetInfo;

/** The relay's own pages are no tabs. A person's are those of their own browser that they have not handed over. */
export type TargetOwner = "agents" | "relay" | "person";

interface Target {
  owner: TargetOwner;
  type: string;
  contextId: string | undefined;
}

const MAX_REMEMBERED = 100_000;
const DEFER_MS = 5000;

/** Who owns each of a browser's targets, and so who may learn of it. */
export class TargetRegistry {
  /** The browser is a person's own, so a target is theirs unless it was opened through the relay. */
  readonly hasPrivateTabs: boolean;
  /** In a person's browser, the tabs that were not there before. One leaves when it closes. */
  readonly opened = new Set<string>();
  readonly #replay: (message: Message) => void;
  readonly #targetsById = new Map<unknown, Target>();
  readonly #contextsMade = new RecentSet<unknown>(MAX_REMEMBERED);
  /** The browser announces a new target before the reply that says who asked for it. Its events wait here meanwhile. */
  #deferred: { info: TargetInfo; message: Message }[] = [];
  #deadline: NodeJS.Timeout | undefined;
  /** How many targets are being made whose owner is not the usual one. */
  #expected = 0;

  constructor(hasPrivateTabs: boolean, replay: (message: Message) => void) {
    this.hasPrivateTabs = hasPrivateTabs;
    this.#replay = replay;
  }

  /** With no viewer, this answers for the relay itself, which sees into every context. */
  canSee(viewer: Viewer | undefined, targetId: unknown): boolean {
    const { owner = this.#usualOwner, type, contextId } = this.#targetsById.get(targetId) ?? {};
    return owner === "agents" && (type === "browser" || viewer?.seesContext(contextId) !== false);
  }

  madeContext(id: unknown): boolean {
    return this.#contextsMade.has(id);
  }

  noteContext(id: unknown): void {
    this.#contextsMade.add(id);
  }

  handOver(targetId: string): void {
    const target = this.#targetsById.get(targetId);
    if (target?.owner === "person") target.owner = "agents";
  }

  /** A `Target.createTarget` is being sent. Gives what is to hear the new target's id, or that there is none. */
  expect(owner: TargetOwner, contextId: string | undefined): (targetId: string | undefined) => void {
    const isUnusual = owner !== this.#usualOwner;
    if (isUnusual) this.#expected++;
    return (targetId) => {
      if (isUnusual) this.#expected--;
      if (targetId !== undefined) this.#claim(targetId, { owner, type: "page", contextId });
      this.#replayDeferred();
    };
  }

  /** Takes note of a target that a session was told of. False when its owner is not known yet, and `message` comes again. */
  note(info: TargetInfo, session: SessionState, message?: Message): boolean {
    const { targetId, type, openerId, browserContextId: contextId } = info;
    const known = this.#targetsById.get(targetId);
    // What a tab attaches to is part of it. A service or shared worker may be serving a person's other tabs too.
    const isPart = !session.isBrowser && message?.method === "Target.attachedToTarget" && !type.endsWith("_worker");
    if (isPart) this.handOver(targetId);
    if (known) return true;
    const opener = type === "page" ? this.#targetsById.get(openerId) : undefined;
    const isPopup = opener?.owner === "agents";
    const mayBeExpected = this.#expected > 0 && !isPart && !opener && /^(page|tab|other)$/.test(type);
    if (mayBeExpected && this.#deferred.length < MAX_REMEMBERED) {
      if (message) this.#defer(info, message);
      return false;
    }
    const isAgents = isPart || isPopup || type === "browser" || this.madeContext(contextId);
    if (isPopup && this.hasPrivateTabs) this.opened.add(targetId);
    setRecent(
      this.#targetsById,
      targetId,
      { owner: isAgents ? "agents" : this.#usualOwner, type, contextId },
      MAX_REMEMBERED,
    );
    return true;
  }

  /** An event about a target whose earlier events are waiting waits behind them. True when it does. */
  defersBehind(targetId: unknown, message: Message): boolean {
    const earlier = this.#deferred.find(({ info }) => info.targetId === targetId);
    if (earlier) this.#deferred.push({ info: earlier.info, message });
    return earlier !== undefined;
  }

  isPersons(targetId: string): boolean {
    return this.#targetsById.get(targetId)?.owner === "person";
  }

  get #usualOwner(): TargetOwner {
    return this.hasPrivateTabs ? "person" : "agents";
  }

  #claim(targetId: string, target: Target): void {
    const idsOf = (wanted: string): Set<string> =>
      new Set(this.#deferred.flatMap(({ info }) => (info.type === wanted ? info.targetId : [])));
    const [tabs, pages] = [idsOf("tab"), idsOf("page")];
    // Puppeteer reaches a page through its `tab` target, which says nothing of the page that it holds.
    const holders = tabs.size === 1 && pages.size === 1 && pages.has(targetId) ? tabs : [];
    for (const id of [targetId, ...holders])
      setRecent(
        this.#targetsById,
        id,
        { ...target, ...this.#targetsById.get(id), owner: target.owner },
        MAX_REMEMBERED,
      );
    if (this.hasPrivateTabs) this.opened.add(targetId);
  }

  #defer(info: TargetInfo, message: Message): void {
    this.#deferred.push({ info, message });
    // In a person's browser, to give up would be to detach from an agent's tab.
    if (this.hasPrivateTabs) return;
    this.#deadline ??= setTimeout(() => {
      const expected = this.#expected;
      this.#expected = 0;
      this.#replayDeferred();
      this.#expected += expected;
    }, DEFER_MS).unref();
  }

  #replayDeferred(): void {
    clearTimeout(this.#deadline);
    this.#deadline = undefined;
    for (const { message } of this.#deferred.splice(0)) this.#replay(message);
  }
}

import { asString } from "../../common/json.ts";
import { within } from "../../common/wait.ts";
import type { Answer } from "../cdp/link.ts";
import type { Message } from "../cdp/message.ts";
import type { Session, SessionOwner } from "../cdp/session.ts";
import type { Actor } from "../credit/cause.ts";
import { Tab } from "./tab.ts";
import { TabWatch, type WatchParts } from "./tab-watch.ts";

const FIRST_TABS_MS = 5000;

/** Which tabs there are, and which of them a session or a command is about. */
export class Tabs implements SessionOwner {
  readonly #parts: WatchParts;
  /** A tab enters when the relay's own watch attaches to it, and leaves when it closes. */
  readonly #tabsById = new Map<string, Tab>();
  readonly #tabsBySession = new WeakMap<Session, Tab>();
  #starting: Promise<void>[] | undefined = [];

  constructor(parts: WatchParts) {
    this.#parts = parts;
  }

  async start(): Promise<void> {
    const { link } = this.#parts;
    // New tabs wait for the watcher, so that it is in place before their first script.
    const pages = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true, filter: [{ type: "page" }] };
    await link.call(await link.attach(this), "Target.setAutoAttach", pages);
    await within(FIRST_TABS_MS, Promise.all(this.#starting ?? []), undefined);
    this.#starting = undefined;
  }

  all(): Tab[] {
    return [...this.#tabsById.values()];
  }

  /** Writes the requests that are open, while their pages can still be read for secrets. */
  async finishRequests(): Promise<void> {
    await Promise.all(
      this.all().map(async ({ session: { owner } }) =>
        owner instanceof TabWatch ? owner.requests?.finish() : undefined,
      ),
    );
  }

  /** The tab that is this target, or that has it as a frame. */
  ofTarget(id: string | undefined): Tab | undefined {
    if (id === undefined) return undefined;
    return this.#tabsById.get(id) ?? this.all().find((tab) => tab.worlds.of(id) !== undefined);
  }

  /** The top-level page of a session on a page, a frame or a worker. */
  ofSession(session: Session): Tab | undefined {
    if (session.isBrowser) return undefined;
    let tab = this.#tabsBySession.get(session);
    if (tab) return tab;
    const { target, parent } = session;
    tab = this.ofTarget(target?.targetId) ?? (parent && this.ofSession(parent)) ?? this.ofTarget(target?.parentFrameId);
    if (tab) this.#tabsBySession.set(session, tab);
    return tab;
  }

  /** Gives what an input has to wait for. */
  prepare(input: Actor, tab: Tab | undefined): Promise<unknown> | undefined {
    return this.#affectedBy(input, tab)[0]?.prepare(input);
  }

  /** Has `send` send an acting command. */
  send(actor: Actor, tab: Tab | undefined, send: () => void): void {
    if (actor.method === "Target.createTarget") this.#parts.openings.creating(actor);
    const [own, ...others] = this.#affectedBy(actor, tab);
    for (const watch of others) watch.sending(actor, () => {});
    if (own) own.sending(actor, send);
    else send();
  }

  /** Gives the tab that the command created, if it did. */
  answered(actor: Actor, tab: Tab | undefined, answer: Answer): Tab | undefined {
    const reply = typeof answer === "string" || !answer.ok ? undefined : answer;
    if (actor.method === "Target.createTarget") {
      const targetId = asString(reply?.result.targetId);
      this.#parts.openings.created(actor, targetId);
      return this.ofTarget(targetId);
    }
    const loaderId = actor.method === "Page.navigate" ? asString(reply?.result.loaderId) : undefined;
    // A command that closes its own tab may lose its reply to that.
    const tookEffect = reply !== undefined || answer === "tab_closed" || answer === "crashed";
    for (const affected of this.#affectedBy(actor, tab)) affected.answered(actor, tookEffect, loaderId);
    return undefined;
  }

  onEvent(_browser: Session, { event }: Message): void {
    if (event.method !== "Target.attachedToTarget") return;
    const { sessionId, targetInfo, waitingForDebugger } = event.params;
    const session = this.#parts.link.session(sessionId);
    if (!session) return;
    if (targetInfo.subtype || this.#tabsById.has(targetInfo.targetId)) {
      // A page being prerendered is no tab. Detaching lets it go on.
      session.owner = undefined;
      return this.#parts.link.detach(session, "tab_closed");
    }
    const tab = new Tab(session, targetInfo);
    const watch = new TabWatch(tab, this.#parts, () => this.#tabsById.delete(tab.id));
    session.owner = watch;
    this.#tabsById.set(tab.id, tab);
    const started = watch.start(this.ofTarget(tab.opener), waitingForDebugger);
    this.#starting?.push(started);
  }

  #affectedBy({ method, params }: Actor, tab: Tab | undefined): TabWatch[] {
    const tabs =
      method === "Target.disposeBrowserContext"
        ? this.all().filter(({ contextId }) => contextId === params.browserContextId)
        : [tab];
    return tabs.map((each) => each?.session.owner).filter((owner) => owner instanceof TabWatch);
  }
}

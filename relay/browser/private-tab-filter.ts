import type { Protocol } from "devtools-protocol";
import type { Exit } from "../../common/child.ts";
import { asString, isObject, type JsonObject, parseJson } from "../../common/json.ts";
import { RecentSet } from "../../common/recent-set.ts";
import { deferred, within } from "../../common/wait.ts";
import { Message } from "../cdp/message.ts";
import type { Transport } from "../cdp/transport.ts";

type TargetInfo = Protocol.Target.TargetInfo;

const MAX_REMEMBERED = 100_000;
const ANSWER_MS = 2000;
/** The link's ids begin above this. */
const MAX_OWN_ID = 999_999_999;
const WATCHED_COMMAND = /^\{"id":\d+,"method":"Target\.(createTarget|createBrowserContext|getTargets|setAutoAttach)"/;

/**
 * Stands between the relay and a person's own browser, and shows nothing but the tabs that were opened through it or
 * handed over. Since it is below the link, no part of the relay and no client can learn of the others.
 */
export class PrivateTabFilter implements Transport {
  readonly ended: Promise<Exit>;
  readonly #inner: Transport;
  readonly #shown = new RecentSet<unknown>(MAX_REMEMBERED);
  readonly #contexts = new RecentSet<unknown>(MAX_REMEMBERED);
  readonly #wasPrivate = new RecentSet<unknown>(MAX_REMEMBERED);
  readonly #hiddenSessions = new RecentSet<unknown>(MAX_REMEMBERED);
  /** Tabs that were not there before. One leaves when it closes. */
  readonly #opened = new Set<string>();
  /** Sessions on the browser, and whether each attaches to new tabs. One leaves when it detaches. */
  readonly #autoAttachesBySession = new Map<string | undefined, boolean>([[undefined, false]]);
  /** A command enters when sent, and leaves with its reply. */
  readonly #watchedById = new Map<number, string | ((result: JsonObject) => void)>();
  /** A new tab is announced before the reply that says whose it is. */
  #undecided: Message[] = [];
  #lastOwnId = 0;
  #listener: (bytes: Buffer) => void = () => {};

  constructor(inner: Transport) {
    this.#inner = inner;
    this.ended = inner.ended;
    inner.listen((bytes) => {
      const message = Message.read(bytes);
      if (message?.id !== undefined) this.#onReply(message, message.id);
      else if (message) this.#onEvent(message);
    });
  }

  listen(listener: (bytes: Buffer) => void): void {
    this.#listener = listener;
  }

  send(messages: string[]): void {
    for (const text of messages) {
      const command = WATCHED_COMMAND.test(text) && parseJson(text);
      if (!isObject(command)) continue;
      const [method, sessionId] = [String(command.method), asString(command.sessionId)];
      if (method !== "Target.setAutoAttach") this.#watchedById.set(Number(command.id), method);
      else if (this.#autoAttachesBySession.has(sessionId))
        this.#autoAttachesBySession.set(
          sessionId,
          attachesToPages(command.params as Protocol.Target.SetAutoAttachRequest),
        );
    }
    this.#inner.send(messages);
  }

  /** Closes the tabs that were not there before. */
  close(): void {
    const closing = Array.from(this.#opened, (targetId) => this.#ask("Target.closeTarget", { targetId }));
    void Promise.all(closing).then(() => this.#inner.close());
  }

  shows(targetId: unknown): boolean {
    return this.#shown.has(targetId);
  }

  madeContext(id: unknown): boolean {
    return this.#contexts.has(id);
  }

  /** For the person's eyes alone. */
  async privateTabs(): Promise<TargetInfo[]> {
    const targets = ((await this.#ask("Target.getTargets", {})).targetInfos ?? []) as TargetInfo[];
    return targets.filter(
      ({ type, targetId, url }) => type === "page" && !this.shows(targetId) && /^https?:/.test(url),
    );
  }

  async hand(targetId: string): Promise<void> {
    this.#shown.add(targetId);
    // The relay's own session is the oldest, so its watcher is there first.
    for (const [sessionId, autoAttaches] of this.#autoAttachesBySession)
      if (autoAttaches) await this.#ask("Target.attachToTarget", { targetId, flatten: true }, sessionId);
  }

  async #ask(method: string, params: object, sessionId?: string): Promise<JsonObject> {
    const [id, reply] = [(this.#lastOwnId = (this.#lastOwnId % MAX_OWN_ID) + 1), deferred<JsonObject>()];
    this.#watchedById.set(id, reply.resolve);
    this.#inner.send([JSON.stringify({ id, method, params, sessionId })]);
    const result = await within(ANSWER_MS, Promise.race([reply.promise, this.ended.then(() => ({}))]), {});
    this.#watchedById.delete(id);
    return result;
  }

  #onReply(message: Message, id: number): void {
    const watched = this.#watchedById.get(id);
    this.#watchedById.delete(id);
    if (typeof watched !== "string") return id > MAX_OWN_ID ? this.#listener(message.bytes) : watched?.(message.result);
    const { targetId, browserContextId, targetInfos } = message.result;
    if (browserContextId !== undefined) this.#contexts.add(browserContextId);
    if (typeof targetId === "string") this.#adopt(targetId);
    this.#decide();
    if (targetInfos === undefined) return this.#listener(message.bytes);
    const result = { targetInfos: (targetInfos as TargetInfo[]).filter((target) => this.#admits(target)) };
    this.#listener(Buffer.from(JSON.stringify({ id, result, sessionId: message.sessionId })));
  }

  #adopt(targetId: string): void {
    this.#shown.add(targetId);
    this.#opened.add(targetId);
    // Puppeteer reaches a page through its `tab` target, which says nothing of the page that it holds.
    const infos = this.#undecided.map(targetOf);
    const tabs = new Set(infos.flatMap((info) => (info?.type === "tab" ? info.targetId : [])));
    const pages = new Set(infos.flatMap((info) => (info?.type === "page" ? info.targetId : [])));
    if (tabs.size === 1 && pages.size === 1 && pages.has(targetId)) for (const tab of tabs) this.#shown.add(tab);
  }

  #decide(): void {
    const undecided = this.#undecided;
    this.#undecided = [];
    for (const message of undecided) this.#onEvent(message);
  }

  #onEvent(message: Message): void {
    if (this.#hiddenSessions.has(message.sessionId)) return;
    if (!message.method?.startsWith("Target.") || this.#passes(message)) this.#listener(message.bytes);
  }

  #passes(message: Message): boolean {
    const { event } = message;
    const target = targetOf(message);
    const isOfBrowser = this.#autoAttachesBySession.has(message.sessionId);
    if (event.method === "Target.detachedFromTarget") {
      this.#autoAttachesBySession.delete(event.params.sessionId);
      return !this.#hiddenSessions.has(event.params.sessionId);
    }
    if (event.method === "Target.targetDestroyed") this.#opened.delete(event.params.targetId);
    if (!target) return this.shows((event.params as { targetId?: string } | undefined)?.targetId);
    const attached = event.method === "Target.attachedToTarget" ? event.params.sessionId : undefined;
    if (attached && target.type === "browser") this.#autoAttachesBySession.set(attached, false);
    // A service or shared worker may be serving their other tabs too.
    if (attached && !isOfBrowser && !target.type.endsWith("_worker")) this.#shown.add(target.targetId);
    if (this.#admits(target)) return true;
    if ([...this.#watchedById.values()].includes("Target.createTarget") && this.#undecided.length < 1000)
      this.#undecided.push(message);
    else if (attached) {
      this.#hiddenSessions.add(attached);
      if (event.method === "Target.attachedToTarget" && event.params.waitingForDebugger)
        void this.#ask("Runtime.runIfWaitingForDebugger", {}, attached);
      void this.#ask("Target.detachFromTarget", { sessionId: attached }, message.sessionId);
    }
    return false;
  }

  #admits({ targetId, type, openerId, browserContextId }: TargetInfo): boolean {
    if (this.shows(targetId) || type === "browser" || this.madeContext(browserContextId)) return true;
    return type === "page" && this.#isNewPopup(targetId, openerId);
  }

  /** A tab that a handed one had opened before stays private. */
  #isNewPopup(targetId: string, openerId: string | undefined): boolean {
    if (!this.shows(openerId) || this.#wasPrivate.has(targetId)) {
      this.#wasPrivate.add(targetId);
      return false;
    }
    this.#shown.add(targetId);
    this.#opened.add(targetId);
    return true;
  }
}

function targetOf({ json: { params } }: Message): TargetInfo | undefined {
  return isObject(params) && isObject(params.targetInfo) ? (params.targetInfo as unknown as TargetInfo) : undefined;
}

function attachesToPages({ autoAttach, filter }: Protocol.Target.SetAutoAttachRequest): boolean {
  const rule = filter ? filter.find(({ type = "page" }) => type === "page") : {};
  return autoAttach && rule !== undefined && !rule.exclude;
}

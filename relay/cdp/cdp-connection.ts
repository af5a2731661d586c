import type { Protocol } from "devtools-protocol";
import type { ProtocolMapping } from "devtools-protocol/types/protocol-mapping.js";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { messageOf } from "../../common/errors.ts";
import { asString } from "../../common/json.ts";
import { type Deferred, deferred, ignore } from "../../common/promise-helpers.ts";
import { Message } from "./message.ts";
import { type Loss, SessionState, type SessionOwner } from "./session-state.ts";
import { type TargetOwner, TargetRegistry } from "./target-registry.ts";
import type { Transport } from "./transport.ts";

type TargetInfo = Protocol.Target.TargetInfo;
type Commands = ProtocolMapping.Commands;
export type Method = keyof Commands;
export type Params<M extends Method> = Commands[M]["paramsType"][0];
export type Result<M extends Method> = Commands[M]["returnType"];

export type { Loss };
/** `unlogged` is for a command that was not sent, since its draft did not reach the disk. */
export type Answer = Message | Loss | "unlogged";

interface Pending {
  session: SessionState;
  method: string;
  onAnswer: (answer: Answer) => void;
}

// Ten digits leave room to write a client's id over ours without moving the reply.
const FIRST_ID = 1_000_000_000;
const LAST_ID = 2 ** 31 - 1;
const MAX_BATCH_CHARACTERS = 1024 * 1024;
const RESUME = "Runtime.runIfWaitingForDebugger";

/** The browser's own process answers these. Anything else waits for a renderer that will not come. */
export function worksOnCrashedTab(method: string): boolean {
  return /^(Target|Browser|Inspector|Storage|IO)\.|^Page\.(navigate|reload|close|bringToFront|getNavigationHistory)/.test(
    method,
  );
}

/** The one channel to the browser, shared out: gives commands our ids, and routes replies and events by session. */
export class CdpConnection {
  readonly root = new SessionState();
  readonly targets: TargetRegistry;
  readonly #transport: Transport;
  readonly #beforeSending: () => boolean;
  readonly #diagnostics: Diagnostics;
  /** A session enters with `Target.attachedToTarget`, and leaves when it or an ancestor detaches. */
  readonly #sessionsById = new Map<string, SessionState>();
  /** A command enters when sent, and leaves when answered or when its session ends. */
  readonly #pendingById = new Map<number, Pending>();
  /** A session enters when a new target waits for it, and leaves when it resumes that target or ends. */
  readonly #holdsBySession = new Map<SessionState, Deferred<void>>();
  #lastId = FIRST_ID;
  #batch: { id: number; text: string; mustBeLogged: boolean }[] = [];
  #batchCharacters = 0;

  /** `beforeSending` runs before any command reaches the browser, and says whether their drafts are on disk. */
  constructor(transport: Transport, beforeSending: () => boolean, diagnostics: Diagnostics) {
    this.#transport = transport;
    this.#beforeSending = beforeSending;
    this.#diagnostics = diagnostics;
    this.targets = new TargetRegistry(transport.hasPrivateTabs ?? false, (message) => this.#receive(message));
    transport.listen((bytes) => this.#receive(bytes));
  }

  /** The oldest comes first. */
  sessions(): SessionState[] {
    return [...this.#sessionsById.values()];
  }

  session(id: string): SessionState | undefined {
    return this.#sessionsById.get(id);
  }

  /** `params` is JSON text. `onAnswer` runs exactly once. */
  send(
    session: SessionState,
    method: string,
    params: string,
    onAnswer: (answer: Answer) => void,
    mustBeLogged = false,
  ): void {
    const hear = method.startsWith("Target.") ? this.#followTargets(session, method, params, onAnswer) : onAnswer;
    this.#send(session, method, params, hear, mustBeLogged);
  }

  #send(
    session: SessionState,
    method: string,
    params: string,
    onAnswer: Pending["onAnswer"],
    mustBeLogged: boolean,
  ): void {
    if (session.ended) return onAnswer(this.root.ended ? "crashed" : "tab_closed");
    do this.#lastId = this.#lastId === LAST_ID ? FIRST_ID : this.#lastId + 1;
    while (this.#pendingById.has(this.#lastId));
    const id = this.#lastId;
    this.#pendingById.set(id, { session, method, onAnswer });
    session.pending.add(id);
    if (method === RESUME) this.#release(session);

    const tail = session.id === undefined ? "" : `,"sessionId":"${session.id}"`;
    if (this.#batch.length === 0) process.nextTick(() => this.#flush());
    this.#batch.push({
      id,
      text: `{"id":${id},"method":${JSON.stringify(method)},"params":${params}${tail}}`,
      mustBeLogged,
    });
    this.#batchCharacters += params.length;
    if (this.#batchCharacters > MAX_BATCH_CHARACTERS) this.#flush();
  }

  /** One of the relay's own commands. */
  call<M extends Method>(session: SessionState, method: M, params?: Params<M>): Promise<Result<M>> {
    return new Promise((resolve, reject) => {
      this.send(session, method, JSON.stringify(params ?? {}), (answer) => {
        if (typeof answer === "string") reject(new Error(`${method} was not answered: ${answer}`));
        else if (answer.ok) resolve(answer.result as Result<M>);
        else reject(new Error(`${method} failed: ${answer.error}`));
      });
    });
  }

  /** One of the relay's own commands whose answer changes nothing: its target may be gone by now. */
  tell<M extends Method>(session: SessionState, method: M, params?: Params<M>): void {
    this.send(session, method, JSON.stringify(params ?? {}), () => {});
  }

  /** A popup runs on at the first session's word, so ours comes last. Otherwise a client would miss how it begins. */
  async resumeLast(session: SessionState): Promise<void> {
    this.#release(session);
    // By its answer, every session that holds the target has been announced.
    await this.call(this.root, "Browser.getVersion").catch(ignore);
    const others = [...this.#holdsBySession].filter(([{ target }]) => target?.targetId === session.target?.targetId);
    await Promise.all(others.map(([, hold]) => hold.promise));
    this.tell(session, RESUME);
  }

  /** A new session on the browser, or on one of its targets. */
  async attach(owner: SessionOwner | undefined, targetId?: string): Promise<SessionState> {
    const { sessionId } =
      targetId === undefined
        ? await this.call(this.root, "Target.attachToBrowserTarget")
        : await this.call(this.root, "Target.attachToTarget", { targetId, flatten: true });
    const session = this.#sessionsById.get(sessionId);
    if (!session) throw new Error("the target closed while it was being attached");
    session.owner = owner;
    return session;
  }

  /** Opens a blank page that is no tab, and that no client sees. Gives its id. `hidden` keeps it from a person too. */
  openHidden(settings?: { hidden: true; browserContextId?: string }): Promise<string> {
    const params = JSON.stringify({ url: "about:blank", background: true, ...settings });
    return new Promise((resolve, reject) => {
      const onAnswer = (answer: Answer): void =>
        typeof answer !== "string" && answer.ok
          ? resolve(String(answer.result.targetId))
          : reject(new Error("the browser did not open a page"));
      const method = "Target.createTarget";
      this.#send(this.root, method, params, this.#followTargets(this.root, method, params, onAnswer, "relay"), false);
    });
  }

  detach(session: SessionState, loss: Loss): void {
    if (session.ended || !session.parent || session.id === undefined) return;
    this.tell(session.parent, "Target.detachFromTarget", { sessionId: session.id });
    this.end(session, loss);
  }

  /** Chromium never answers the commands of a session that has gone, nor says that its children went with it. */
  end(session: SessionState, loss: Loss): void {
    if (session.ended) return;
    session.ended = loss;
    for (const child of session.children) this.end(child, loss);
    session.parent?.children.delete(session);
    if (session.id !== undefined) this.#sessionsById.delete(session.id);
    this.#release(session);
    this.#abandon(session, loss);
    session.owner?.onEnded?.(session);
  }

  #release(session: SessionState): void {
    this.#holdsBySession.get(session)?.resolve();
    this.#holdsBySession.delete(session);
  }

  /** Gives up on a session's unanswered commands, apart from those that `spare` picks by method. */
  #abandon(session: SessionState, loss: Loss, spare: (method: string) => boolean = () => false): void {
    for (const id of Array.from(session.pending)) {
      if (!spare(this.#pendingById.get(id)?.method ?? "")) this.#answer(id, loss);
    }
  }

  #flush(): void {
    const batch = this.#batch;
    if (batch.length === 0) return;
    this.#batch = [];
    this.#batchCharacters = 0;
    const isLogged = this.#beforeSending();
    const going = isLogged ? batch : batch.filter(({ mustBeLogged }) => !mustBeLogged);
    if (going.length > 0) this.#transport.send(going.map(({ text }) => text));
    if (!isLogged) for (const { id, mustBeLogged } of batch) if (mustBeLogged) this.#answer(id, "unlogged");
  }

  #answer(id: number, answer: Answer): void {
    const pending = this.#pendingById.get(id);
    if (!pending) return;
    this.#pendingById.delete(id);
    pending.session.pending.delete(id);
    pending.onAnswer(answer);
  }

  /** Tells the registry what a command of the `Target` domain makes or finds, and keeps hidden targets out of its reply. */
  #followTargets(
    session: SessionState,
    method: string,
    json: string,
    onAnswer: Pending["onAnswer"],
    owner: TargetOwner = "agents",
  ): Pending["onAnswer"] {
    const params = JSON.parse(json) as Partial<
      Protocol.Target.CreateTargetRequest & Protocol.Target.SetAutoAttachRequest
    >;
    if (method === "Target.setAutoAttach") session.attachesToTabs = session.isBrowser && attachesToPages(params);
    const onCreated =
      method === "Target.createTarget" ? this.targets.expect(owner, params.browserContextId) : undefined;
    return (answer) => {
      const result = typeof answer === "string" ? {} : answer.result;
      onCreated?.(asString(result.targetId));
      if (method === "Target.createBrowserContext" && result.browserContextId)
        this.targets.noteContext(result.browserContextId);
      if (result.targetInfo) this.targets.note(result.targetInfo as TargetInfo, session);
      if (typeof answer === "string" || !result.targetInfos) return onAnswer(answer);
      const targetInfos = (result.targetInfos as TargetInfo[]).filter(
        (info) => (this.targets.note(info, session) && this.#mayKnow(session, info.targetId)) || session === this.root,
      );
      const filtered = JSON.stringify({ id: answer.id, result: { targetInfos }, sessionId: answer.sessionId });
      onAnswer(Message.read(Buffer.from(filtered)) ?? answer);
    };
  }

  /** The root is the relay's alone, and attaches to nothing unasked. */
  #mayKnow(session: SessionState, targetId: unknown): boolean {
    return session === this.root || this.targets.canSee(session.owner?.viewer, targetId);
  }

  #receive(received: Buffer | Message): void {
    try {
      const message = received instanceof Message ? received : Message.read(received);
      if (message) this.#route(message);
      else this.#diagnostics.debug("the browser sent an error that names no command");
    } catch (error) {
      this.#diagnostics.warn(`a message from the browser could not be handled: ${messageOf(error)}`);
    }
  }

  #route(message: Message): void {
    if (message.id !== undefined) return this.#answer(message.id, message);
    const session = message.sessionId === undefined ? this.root : this.#sessionsById.get(message.sessionId);
    if (!session || session.ended) return;
    if (message.method?.startsWith("Target.")) return this.#routeTargetEvent(session, message);
    session.owner?.onEvent(session, message);
    if (message.method === "Inspector.targetCrashed") this.#abandon(session, "crashed", worksOnCrashedTab);
  }

  #routeTargetEvent(session: SessionState, message: Message): void {
    const { event } = message;
    const { targetInfo, targetId = targetInfo?.targetId } = event.params as {
      targetInfo?: TargetInfo;
      targetId?: string;
    };
    if (this.targets.defersBehind(targetId, message)) return;
    if (event.method === "Target.detachedFromTarget") {
      const detached = this.#sessionsById.get(event.params.sessionId);
      if (detached) session.owner?.onEvent(session, message);
      return detached && this.end(detached, "tab_closed");
    }
    if (targetInfo && !this.targets.note(targetInfo, session, message)) return;
    if (event.method === "Target.targetDestroyed") this.targets.opened.delete(event.params.targetId);
    const isShown = this.#mayKnow(session, targetId);
    if (event.method === "Target.attachedToTarget") {
      const { sessionId, waitingForDebugger } = event.params;
      const attached = new SessionState(sessionId, session, targetInfo);
      this.#sessionsById.set(sessionId, attached);
      if (waitingForDebugger) this.#holdsBySession.set(attached, deferred());
      // Auto-attach takes in every new tab, and pauses it until this session resumes it or detaches.
      if (!isShown && waitingForDebugger) this.tell(attached, RESUME);
      if (!isShown) this.detach(attached, "tab_closed");
    }
    if (isShown) session.owner?.onEvent(session, message);
  }
}

function attachesToPages({ autoAttach, filter }: Partial<Protocol.Target.SetAutoAttachRequest>): boolean {
  const rule = Array.isArray(filter) ? filter.find((each) => (each?.type ?? "page") === "page") : {};
  return autoAttach === true && rule !== undefined && !rule?.exclude;
}

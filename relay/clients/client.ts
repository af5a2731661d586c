import { asString } from "../../common/json.ts";
import type { Action } from "../../protocol/lines.ts";
import type { Connection } from "../../protocol/state.ts";
import { type Refusal, refusal } from "../admission/admission.ts";
import type { Sender } from "../admission/rules.ts";
import type { Isolation } from "../admission/isolation.ts";
import type { Answer, Loss } from "../cdp/link.ts";
import type { Message } from "../cdp/message.ts";
import {
  type CdpError,
  type CommandMessage,
  SERVER_ERROR,
  SESSION_NOT_FOUND,
  UNKNOWN_SESSION,
} from "../cdp/parse-command.ts";
import type { Session, SessionOwner } from "../cdp/session.ts";
import { Command, type CommandEnding, type CommandParts } from "../credit/command.ts";
import type { OpenCalls } from "../credit/open-calls.ts";
import { InputAfterDialog } from "../credit/input-after-dialog.ts";
import type { TypingCheck } from "../privacy/typing-check.ts";
import { now } from "../state/browser-history.ts";
import { TakeoverEventFilter } from "./takeover-event-filter.ts";
import { CommandQueue } from "./command-queue.ts";
import type { RunningBrowser } from "../runtime/running-browser.ts";

/** The client's end of a connection. */
export interface ClientSocket {
  /** `moreIsComing` lets it wait a moment to share a write. */
  send(message: Buffer, moreIsComing?: boolean): void;
  /** `code` is a WebSocket's. */
  close(code: number): void;
  /** The next error that it is sent is the relay's refusal, and not the browser's. */
  onRefused?(): void;
}

export interface ClientParts extends CommandParts {
  openCalls: Pick<OpenCalls, "credited">;
  typing: TypingCheck;
  journal: { readonly failure: string | undefined };
  stopSwitch: { readonly isTakenOver: boolean };
}

export const CLOSE_CODES = { normal: 1000, leaseEnded: 1001, relaunch: 1012 };
const MAX_GUARDED = 100;

/** Chromium's own words. It has no code for this error. */
const TARGET_CRASHED = "Target crashed";

const LOSS_ERRORS: Record<Loss, CdpError> = {
  tab_closed: { code: SESSION_NOT_FOUND, message: "Target closed before it answered" },
  crashed: { code: SERVER_ERROR, message: TARGET_CRASHED },
  disconnected: { code: SERVER_ERROR, message: "The client went away before the answer" },
  interrupted: { code: SERVER_ERROR, message: "The relay stopped before the answer" },
};

/** With this many commands in flight, a client is not waiting on any one reply. */
const PIPELINING = 256;

/** Events that could show a client the relay's own watcher. */
const WATCHER_EVENTS = new Set(["Runtime.executionContextCreated", "Runtime.consoleAPICalled", "Console.messageAdded"]);

/** One CDP connection: its sessions, its commands in flight, and its replies and events. `handleCommand` takes the steps. */
export class Client implements SessionOwner, Sender {
  readonly id: number;
  readonly user: string;
  readonly browser: RunningBrowser;
  readonly isolation: Isolation | undefined;
  readonly via: Action["via"] = "cdp";
  /** For the record. */
  readonly guarded: Connection["guarded"] = [];
  readonly inFlight = { commands: 0, bytes: 0 };
  /** Answers the methods that are the relay's own. */
  inBand: { answer(message: CommandMessage): void } | undefined;
  readonly #socket: ClientSocket;
  readonly #parts: ClientParts;
  readonly #queue: CommandQueue;
  readonly #takeoverFilter = new TakeoverEventFilter();
  readonly #outlived = new InputAfterDialog();
  /** The session that stands in for the client's socket. */
  #root: Session | undefined;
  #loss: Loss | undefined;

  constructor(
    { id, user, browser, isolation }: Pick<Client, "id" | "user" | "browser" | "isolation">,
    socket: ClientSocket,
    parts: ClientParts,
  ) {
    this.id = id;
    this.user = user;
    this.browser = browser;
    this.isolation = isolation;
    this.#socket = socket;
    this.#parts = parts;
    this.#queue = new CommandQueue(parts.typing, (input) => browser.credit.of(input.tab)?.prepare(input));
  }

  /** Why it was closed, once it has been. */
  get loss(): Loss | undefined {
    return this.#loss;
  }

  get isOpen(): boolean {
    return this.#root !== undefined && !this.#loss;
  }

  /** Attaches to the browser, or to one target. */
  async open(targetId?: string): Promise<void> {
    this.#root = await this.browser.link.attach(this, targetId);
    if (this.#loss) this.browser.link.detach(this.#root, this.#loss);
  }

  /** Detaching cleans up in the browser as closing a socket to it would. */
  close(loss: Loss, code = loss === "crashed" ? CLOSE_CODES.relaunch : CLOSE_CODES.normal): void {
    if (this.#loss) return;
    this.#loss = loss;
    if (this.#root) this.browser.link.detach(this.#root, loss);
    this.#socket.close(code);
  }

  onEvent(session: Session, message: Message): void {
    if (this.#loss || this.isolation?.shows(message) === false) return;
    if (this.#parts.stopSwitch.isTakenOver && this.#takeoverFilter.hides(this.browser.link, session, message)) return;
    if (WATCHER_EVENTS.has(message.method ?? "") && message.bytes.includes(this.browser.script.name)) return;
    this.#socket.send(message.forClient(undefined, session === this.#root));
  }

  /** A person has handed the browser back. */
  catchUp(): void {
    for (const [session, message] of this.#takeoverFilter.lift()) this.onEvent(session, message);
  }

  onEnded(session: Session): void {
    this.browser.downloads?.takeBackFrom(session);
    if (session === this.#root) this.close(this.browser.link.root.ended ? "crashed" : "tab_closed");
  }

  owns(session: Session): boolean {
    return session.owner === this;
  }

  sessionOf({ sessionId }: CommandMessage): Session | undefined {
    return sessionId === undefined ? this.#root : this.browser.link.session(sessionId);
  }

  credit({ method, params }: CommandMessage, named: Session | undefined): Command {
    const { tabs } = this.browser;
    const session = named && this.owns(named) ? named : undefined;
    const about = method.startsWith("Target.") ? tabs.ofTarget(asString(params.targetId)) : undefined;
    const tab = about ?? (session && method !== "Target.createTarget" ? tabs.ofSession(session) : undefined);
    const calls = this.#outlived.candidates(method, params, this.#parts.openCalls.credited(this.user));
    const renderer = session?.target?.targetId;
    const { via, user: who, id: connection } = this;
    return new Command({ via, who, connection, method, params, renderer, tab, calls }, this.#parts);
  }

  /** `send` runs in the command's turn, and calls `done` once the command has ended. */
  enqueue(command: Command, bytes: number, send: (done: (ended: void) => void) => void): void {
    const { inFlight } = this;
    inFlight.commands++;
    inFlight.bytes += bytes;
    this.#queue.push(command, (onEnded) =>
      send(() => {
        inFlight.commands--;
        inFlight.bytes -= bytes;
        onEnded?.();
      }),
    );
  }

  settle(message: CommandMessage, command: Command, answer: Answer): void {
    if (command.kind === "input") this.#outlived.answered(command, this.#parts.openCalls.credited(this.user));
    command.noteAnswered();
    if (answer === "unlogged") return this.refuse(message, command, refusal(this.#parts.journal.failure ?? ""));
    if (typeof answer === "string") return this.fail(message, command, LOSS_ERRORS[answer], { reason: answer });
    const ending: CommandEnding = answer.ok ? { ok: true } : { ok: false, error: answer.error };
    if (ending.error === TARGET_CRASHED) ending.reason = "crashed";
    const { id, sessionId } = message;
    const result = answer.ok ? this.isolation?.result(message, answer) : undefined;
    if (result) this.reply({ id, result, sessionId });
    else this.#socket.send(answer.forClient(id, sessionId === undefined), this.inFlight.commands > PIPELINING);
    command.finish(ending);
  }

  refuse(message: CommandMessage, command: Command, { error, why, isPause }: Refusal): void {
    this.#socket.onRefused?.();
    this.#noteGuarded(command, "refused");
    if (why) command.noteRefused(why, isPause);
    this.fail(message, command, error, { reason: "refused", guard: "refused" });
  }

  fail({ id, sessionId }: CommandMessage, command: Command, error: CdpError, more?: Partial<CommandEnding>): void {
    // Chromium names no session in this one error.
    this.reply({ id, error, sessionId: error === UNKNOWN_SESSION ? undefined : sessionId });
    command.finish({ ok: false, error: error.message, ...more });
  }

  leave({ id, sessionId }: CommandMessage, command: Command): void {
    this.reply({ id, result: {}, sessionId });
    command.finish({ ok: true });
    this.#noteGuarded(command, "closed");
    this.close("disconnected");
  }

  reply(message: object): void {
    if (!this.#loss) this.#socket.send(Buffer.from(JSON.stringify(message)));
  }

  #noteGuarded({ method }: Command, did: "refused" | "closed"): void {
    if (this.guarded.length < MAX_GUARDED) this.guarded.push({ method, did, at: now() });
  }
}

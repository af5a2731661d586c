import { asString, type JsonObject } from "../../common/json.ts";
import type { BrowserRun } from "./live-browser.ts";
import { Command, type CommandEnding } from "../credit/command.ts";
import type { OpenCalls } from "../credit/open-calls.ts";
import { OutlivedInput } from "../credit/outlived-input.ts";
import type { Gate } from "../admission/rule.ts";
import { PAUSED, type StopSwitch } from "../admission/stop-switch.ts";
import type { Limits } from "../limits.ts";
import type { Recorder } from "../log/journal.ts";
import type { SecretStore } from "../privacy/store.ts";
import { CommandQueue } from "./command-queue.ts";
import { type Answer, type Loss, worksOnCrashedTab } from "../cdp/link.ts";
import type { Message } from "../cdp/message.ts";
import {
  type CdpError,
  type Malformed,
  parseCommand,
  type Request,
  SERVER_ERROR,
  SESSION_NOT_FOUND,
  tooLarge,
} from "../cdp/parse-command.ts";
import type { Session, SessionOwner } from "../cdp/session.ts";

/** The client's end of a connection. */
export interface ClientSocket {
  /** `moreIsComing` lets it wait a moment to share a write. */
  send(message: Buffer, moreIsComing?: boolean): void;
  close(): void;
}

export interface ConnectionParts {
  calls: OpenCalls;
  recorder: Recorder;
  secrets: SecretStore;
  stop: StopSwitch;
  limits: Limits;
  keepScripts: boolean;
  requireLog: boolean;
}

const LOSS_ERRORS: Record<Loss, CdpError> = {
  tab_closed: { code: SESSION_NOT_FOUND, message: "Target closed before it answered" },
  crashed: { code: SERVER_ERROR, message: "Target crashed" },
  disconnected: { code: SERVER_ERROR, message: "The client went away before the answer" },
  interrupted: { code: SERVER_ERROR, message: "The relay stopped before the answer" },
};

/** With this many commands in flight, a client is not waiting on any one reply. */
const PIPELINING = 256;

/** Events that could show a client the relay's own watcher. */
const WATCHER_EVENTS = new Set(["Runtime.executionContextCreated", "Runtime.consoleAPICalled", "Console.messageAdded"]);

/** One client. Takes each of its commands to the log and on to the browser, and brings back replies and events. */
export class Connection implements SessionOwner {
  readonly id: number;
  readonly user: string;
  readonly #socket: ClientSocket;
  readonly #browser: BrowserRun;
  readonly #gate: Gate;
  readonly #parts: ConnectionParts;
  readonly #queue: CommandQueue;
  readonly #outlived = new OutlivedInput();
  /** The session that stands in for the client's socket. */
  #root: Session | undefined;
  #loss: Loss | undefined;
  #commandsInFlight = 0;
  #bytesInFlight = 0;

  constructor(
    client: { id: number; user: string; socket: ClientSocket; gate: Gate },
    browser: BrowserRun,
    parts: ConnectionParts,
  ) {
    this.id = client.id;
    this.user = client.user;
    this.#socket = client.socket;
    this.#gate = client.gate;
    this.#browser = browser;
    this.#parts = parts;
    this.#queue = new CommandQueue(browser.typing, (input) => browser.tabs.prepare(input, input.tab));
  }

  /** Attaches to the browser, or to one target. Must settle before the first `receive`. */
  async open(targetId?: string): Promise<void> {
    this.#root = await this.#browser.link.attach(this, targetId);
    if (this.#loss) this.#browser.link.detach(this.#root, this.#loss);
  }

  /** Detaching cleans up in the browser as closing a socket to it would. */
  close(loss: Loss): void {
    if (this.#loss) return;
    this.#loss = loss;
    if (this.#root) this.#browser.link.detach(this.#root, loss);
    this.#socket.close();
  }

  receive(bytes: Buffer): void {
    if (!this.#root || this.#loss) return;
    const request = parseCommand(bytes, this.#parts.limits);
    if ("error" in request) return this.#sendError(request);

    const named = request.sessionId === undefined ? this.#root : this.#browser.link.session(request.sessionId);
    const session = named?.owner === this ? named : undefined;
    const command = this.#record(request, session);
    if (!session) {
      // The same answer whether the session is gone or another client's.
      const error = { code: SESSION_NOT_FOUND, message: "Session with given id not found." };
      return this.#fail({ id: request.id, error }, command, named ? { reason: "refused", guard: "refused" } : {});
    }

    const ruling = this.#overLimit(bytes.length) ?? this.#gate.rule(request, session);
    if (ruling?.refuse) return this.#refuse(request, command, ruling.refuse);
    const params = JSON.stringify(ruling?.params ?? request.params);
    // Numbers and escapes can come out longer than they went in.
    if (
      params.length * 3 > this.#parts.limits.commandBytes &&
      Buffer.byteLength(params) > this.#parts.limits.commandBytes
    ) {
      return this.#refuse(request, command, tooLarge(this.#parts.limits.commandBytes).message);
    }
    this.#admit(request, session, command, params, bytes.length);
  }

  onEvent(session: Session, message: Message): void {
    if (this.#loss || !this.#gate.shows(session, message)) return;
    if (WATCHER_EVENTS.has(message.method ?? "") && message.bytes.includes(this.#browser.script.name)) return;
    this.#socket.send(message.forClient(undefined, session === this.#root));
  }

  onEnded(session: Session): void {
    if (session === this.#root) this.close(this.#browser.link.root.ended ? "crashed" : "tab_closed");
  }

  #record({ method, params }: Request, session: Session | undefined): Command {
    const { tabs } = this.#browser;
    const named = method.startsWith("Target.") ? tabs.ofTarget(asString(params.targetId)) : undefined;
    const tab = named ?? (session && method !== "Target.createTarget" ? tabs.ofSession(session) : undefined);
    const calls = this.#outlived.candidates(method, this.#parts.calls.credited(this.user));
    // No check can tell what a prompt asks for.
    if (method === "Page.handleJavaScriptDialog")
      this.#parts.secrets.learnTyped(asString(params.promptText) ?? "", tab?.id);
    const origin = {
      who: this.user,
      connection: this.id,
      method,
      params,
      target: session?.target?.targetId,
      tab,
      calls,
      onCredential: this.#parts.secrets.learnCredential,
    };
    return new Command(this.#parts.recorder, origin);
  }

  #overLimit(bytes: number): { refuse: string; params?: undefined } | undefined {
    const { limits, requireLog, recorder } = this.#parts;
    if (this.#commandsInFlight >= limits.commandsInFlight) {
      return { refuse: `this client has ${limits.commandsInFlight} commands in flight, which is the limit` };
    }
    if (this.#bytesInFlight + bytes > limits.bytesInFlight) {
      return { refuse: `this client's commands in flight would pass the limit of ${limits.bytesInFlight} bytes` };
    }
    if (requireLog && !recorder.commitDrafts())
      return { refuse: "the log cannot be written, and --require-log is set" };
    return undefined;
  }

  #admit(request: Request, session: Session, command: Command, params: string, bytes: number): void {
    const { link, tabs } = this.#browser;
    this.#commandsInFlight++;
    this.#bytesInFlight += bytes;
    const leave = (): void => {
      this.#commandsInFlight--;
      this.#bytesInFlight -= bytes;
    };
    const forward = (onAnswered?: () => void): void => {
      const onAnswer = (answer: Answer): void => {
        leave();
        this.#answered(request, session, command, answer);
        onAnswered?.();
      };
      if (this.#loss) return onAnswer(this.#loss);
      if (request.method === "Browser.close") return this.#closeOnRequest(request, command);
      // Here and not on arrival, so that what was queued before a pause or a navigation stops too.
      const isPaused = this.#parts.stop.stops(command);
      if (isPaused || command.strays) {
        if (command.kind === "script") for (const call of command.calls) call.lostScriptToPause = true;
        leave();
        this.#refuse(
          request,
          command,
          isPaused ? PAUSED : "the tab has left the page that the policy cleared this call for",
        );
        return onAnswered?.();
      }
      if (command.tab?.crashed && !worksOnCrashedTab(request.method)) return onAnswer("crashed");
      const send = (): void => link.send(session, request.method, params, onAnswer);
      if (command.kind === "read") send();
      else tabs.send(command, command.tab, send);
    };
    this.#queue.push({ command, forward });
  }

  #answered(request: Request, session: Session, command: Command, answer: Answer): void {
    const { tabs, fields } = this.#browser;
    const created = command.kind === "read" ? undefined : tabs.answered(command, command.tab, answer);
    if (created) command.placeIn(created);
    if (command.kind === "input") this.#outlived.answered(command, this.#parts.calls.credited(this.user));
    if (this.#parts.keepScripts && command.kind === "script" && command.tab)
      command.awaitFields(fields.read(command.tab));
    if (typeof answer === "string") {
      return this.#fail({ id: request.id, sessionId: request.sessionId, error: LOSS_ERRORS[answer] }, command, {
        reason: answer,
      });
    }

    const ending: CommandEnding = answer.ok ? { ok: true } : { ok: false, error: answer.error };
    if (ending.error === LOSS_ERRORS.crashed.message) ending.reason = "crashed";
    const result = answer.ok ? this.#gate.result(request, answer) : undefined;
    if (result) this.#sendJson({ id: request.id, result, sessionId: request.sessionId });
    else this.#socket.send(answer.forClient(request.id, session === this.#root), this.#commandsInFlight >= PIPELINING);
    this.#finish(command, ending);
  }

  /** The browser is shared, so this ends the client that asked and nothing else. */
  #closeOnRequest({ id, sessionId }: Request, command: Command): void {
    this.#sendJson({ id, result: {}, sessionId });
    this.#finish(command, { ok: true });
    this.close("disconnected");
  }

  #refuse({ id, sessionId }: Request, command: Command, why: string): void {
    const error = { code: SERVER_ERROR, message: `Refused by tabtrail: ${why}` };
    if (!command.isShared) for (const call of command.calls) call.refusal = why;
    this.#fail({ id, sessionId, error }, command, { reason: "refused", guard: "refused" });
  }

  #fail(reply: Malformed, command: Command, ending: Pick<CommandEnding, "reason" | "guard">): void {
    this.#sendError(reply);
    if (ending.reason === "crashed") for (const call of command.calls) call.lostToCrash = true;
    this.#finish(command, { ok: false, error: reply.error.message, ...ending });
  }

  #finish(command: Command, ending: CommandEnding): void {
    const waiting = command.finish(ending);
    if (waiting) this.#browser.track(waiting);
  }

  #sendError({ id, error, sessionId }: Malformed): void {
    this.#sendJson({ id, error, sessionId });
  }

  #sendJson(message: JsonObject): void {
    if (!this.#loss) this.#socket.send(Buffer.from(JSON.stringify(message)));
  }
}

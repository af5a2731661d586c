import type { JsonObject } from "../../common/json.ts";
import { ignore, Pending, within } from "../../common/wait.ts";
import type { Action } from "../../protocol/lines.ts";
import type { Method, Params, Result } from "../cdp/link.ts";
import type { CommandMessage } from "../cdp/parse-command.ts";
import type { Session } from "../cdp/session.ts";
import type { OpenCall } from "../credit/open-call.ts";
import type { Body, Entry } from "../log/journal.ts";
import { Client } from "./client.ts";
import type { ClientsParts } from "./clients.ts";
import { handleCommand } from "./handle-command.ts";
import { InnerSocket } from "./inner-socket.ts";
import type { RunningBrowser } from "../runtime/running-browser.ts";

export const OPERATOR = "operator";
const COMMAND_MS = 60_000;
const DRAIN_MS = 1000;

/** Takes the lines of an op's commands, which share the op's entry. */
class Collector {
  readonly entries: Entry[] = [];
  readonly #seq: number;

  constructor(seq: number) {
    this.#seq = seq;
  }

  begin(draft: Body): Entry {
    const entry = { seq: this.#seq, at: "", began: performance.now(), draft };
    this.entries.push(entry);
    return entry;
  }

  end(entry: Entry, body: Body): void {
    entry.draft = body;
  }

  succeed(): void {}
}

/** Sends one op's commands, on the relay's own sessions. Without `call`, the op has no line. A person's commands have their own. */
export class OpClient extends Client {
  override readonly via: Action["via"];
  readonly #socket: InnerSocket;
  readonly #parts: ClientsParts;
  readonly #collector: Collector;
  readonly #undecided: Pending;
  readonly #sending = new Pending();

  constructor(browser: RunningBrowser, call: OpenCall | undefined, parts: ClientsParts) {
    const [socket, recorder, pending] = [new InnerSocket(), new Collector(call?.entry.seq ?? 0), new Pending()];
    const calls = call ? [call] : [];
    const identity = { id: 0, user: call?.request.role ?? OPERATOR, browser, isolation: undefined };
    const human = call?.request.human;
    super(identity, socket, { ...parts, ...(!human && { recorder, pending }), openCalls: { credited: () => calls } });
    this.via = human ? "cdp" : (call?.request.op?.via ?? "agentenv");
    this.#socket = socket;
    this.#parts = parts;
    this.#collector = recorder;
    this.#undecided = pending;
  }

  send<M extends Method>(method: M, params: Params<M>, session?: Session, ms = COMMAND_MS): Promise<Result<M>> {
    const { admission, limits } = this.#parts;
    const command = { method, params, sessionId: session?.id };
    const asked = this.#socket.ask(command, ms, (bytes) => handleCommand(bytes, this, admission, limits));
    return this.#sending.add(asked) as Promise<Result<M>>;
  }

  /** Lets the commands that are on their way end, while they keep ending, and sends none after that. A dialog holds one up. */
  async finish(): Promise<void> {
    const deadline = performance.now() + COMMAND_MS;
    for (let left = Number.POSITIVE_INFINITY; this.inFlight.commands < left && performance.now() < deadline; ) {
      left = this.inFlight.commands;
      await within(DRAIN_MS, this.#sending.all().catch(ignore), undefined);
    }
    this.close("disconnected");
  }

  /** The commands that were sent, as they may go on record. */
  async sent(): Promise<JsonObject[]> {
    await this.#undecided.all();
    return this.#collector.entries.flatMap(({ draft: { action } }) =>
      action?.via === "cdp" ? { method: action.method, params: action.params } : [],
    );
  }

  override owns(): boolean {
    return true;
  }

  override sessionOf(message: CommandMessage): Session | undefined {
    return message.sessionId === undefined ? this.browser.link.root : super.sessionOf(message);
  }
}

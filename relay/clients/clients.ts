import type { JsonObject } from "../../common/json.ts";
import { pushRecent } from "../../common/recent-set.ts";
import { ignore } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { Connection } from "../../protocol/state.ts";
import type { Admission } from "../admission/admission.ts";
import type { Isolation } from "../admission/isolation.ts";
import type { OpenCall } from "../credit/open-call.ts";
import type { Limits } from "../limits.ts";
import type { TakeoverSecrets } from "../privacy/takeover-secrets.ts";
import { MAX_REMEMBERED, now } from "../state/browser-history.ts";
import { Client, type ClientParts, type ClientSocket } from "./client.ts";
import { handleCommand } from "./handle-command.ts";
import { InnerSocket } from "./inner-socket.ts";
import type { RunningBrowser } from "../runtime/running-browser.ts";
import { OpClient } from "./op-client.ts";
import type { User } from "./users.ts";

export interface ClientsParts extends ClientParts {
  admission: Admission;
  limits: Limits;
  takeoverSecrets: TakeoverSecrets;
  browser(): Promise<RunningBrowser>;
}

const ONE_COMMAND_MS = 30_000;
const RELOAD_MS = 10_000;

/** The CDP clients that are connected. */
export class Clients {
  /** For the record: the latest, open or closed. */
  readonly connections: Connection[] = [];
  readonly #parts: ClientsParts;
  /** A client enters when accepted, and leaves when its socket is closed from either end. */
  readonly #open = new Set<Client>();
  #lastId = 0;

  constructor(parts: ClientsParts) {
    this.#parts = parts;
  }

  all(): Client[] {
    return [...this.#open];
  }

  /** Throws when the user cannot connect just now. Gives the function that takes its socket. */
  async expect(user: User): Promise<(socket: ClientSocket) => Client> {
    const browser = await this.#parts.browser();
    const isolation = await browser.isolationOf(user);
    await this.#reloadCrashed(browser, isolation);
    const { connections } = this.#parts.limits;
    if (this.#open.size >= connections)
      throw new OpError("limit_exceeded", `${connections} CDP clients are connected already`);
    browser.history.agentHasActed = true;
    return (socket) => {
      const close = (code: number): void => {
        this.#open.delete(client);
        record.closed_at = now();
        socket.close(code);
        void browser.contexts.prune();
      };
      const identity = { id: ++this.#lastId, user: user.name, browser, isolation };
      const onRefused = (): void => socket.onRefused?.();
      const send: ClientSocket["send"] = (message, more) =>
        socket.send(this.#parts.takeoverSecrets.hideIn(message), more);
      const client = new Client(identity, { send, onRefused, close }, this.#parts);
      const context = isolation.home && { context: isolation.home.label };
      const { id: connection, guarded } = client;
      const record: Connection = { connection, user: user.name, opened_at: now(), ...context, guarded };
      pushRecent(this.connections, record, MAX_REMEMBERED);
      this.#open.add(client);
      return client;
    };
  }

  forOp(browser: RunningBrowser, call?: OpenCall): OpClient {
    return new OpClient(browser, call, this.#parts);
  }

  receive(client: Client, bytes: Buffer): void {
    if (client.isOpen) handleCommand(bytes, client, this.#parts.admission, this.#parts.limits);
  }

  /** Runs one command as a client of its own, so that it takes the same way as any other. Gives its result. */
  async runOne(user: User, method: string, params: JsonObject = {}): Promise<JsonObject> {
    const socket = new InnerSocket();
    const client = (await this.expect(user))(socket);
    try {
      await client.open();
      return await socket.ask({ method, params }, ONE_COMMAND_MS, (bytes) => this.receive(client, bytes));
    } finally {
      client.close("disconnected");
    }
  }

  /** A client cannot set itself up on a tab that has crashed, and Playwright would then fail on it for good. */
  async #reloadCrashed(browser: RunningBrowser, isolation: Isolation): Promise<void> {
    const crashed = browser.tabs.all().filter((tab) => tab.crashed && isolation.sees(tab.id));
    if (crashed.length === 0) return;
    const client = this.forOp(browser);
    const reloading = crashed.map(({ url, crashes, session }) =>
      // Going there sends no form again, as a reload would. A page that keeps crashing is left.
      client.send("Page.navigate", { url: crashes > 1 ? "about:blank" : url }, session, RELOAD_MS).catch(ignore),
    );
    await Promise.all(reloading);
  }
}

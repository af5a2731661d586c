import { isObject, type JsonObject, parseJson } from "../../common/json.ts";
import { deferred, within } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { BrowserRun } from "./live-browser.ts";
import type { Gate } from "../admission/rule.ts";
import type { User } from "./users.ts";
import { type ClientSocket, Connection, type ConnectionParts } from "./client.ts";

const ONE_COMMAND_MS = 30_000;

/** The clients that are connected. */
export class Connections {
  readonly #parts: ConnectionParts;
  readonly #gateFor: (user: User, browser: BrowserRun) => Promise<Gate>;
  /** A connection enters when accepted, and leaves when its socket is closed from either end. */
  readonly #open = new Set<Connection>();
  #lastId = 0;

  constructor(parts: ConnectionParts, gateFor: (user: User, browser: BrowserRun) => Promise<Gate>) {
    this.#parts = parts;
    this.#gateFor = gateFor;
  }

  all(): Connection[] {
    return [...this.#open];
  }

  /** The URLs of the tabs that a user can see. */
  async urlsFor(user: User, browser: BrowserRun): Promise<string[]> {
    const gate = await this.#gateFor(user, browser);
    return browser.tabs.all().flatMap(({ id, url }) => (gate.sees(id) ? url : []));
  }

  /** Throws when the user may not connect just now. Gives what `accept` needs. */
  async admit(user: User, browser: BrowserRun): Promise<Gate> {
    const gate = await this.#gateFor(user, browser);
    const { connections } = this.#parts.limits;
    if (this.#open.size >= connections)
      throw new OpError("limit_exceeded", `${connections} CDP clients are connected already`);
    return gate;
  }

  accept(user: User, browser: BrowserRun, gate: Gate, client: ClientSocket): Connection {
    const socket: ClientSocket = {
      send: (message, moreIsComing) => client.send(message, moreIsComing),
      close: () => {
        this.#open.delete(connection);
        client.close();
      },
    };
    const connection = new Connection({ id: ++this.#lastId, user: user.name, socket, gate }, browser, this.#parts);
    this.#open.add(connection);
    return connection;
  }

  /** Runs one command as a client of its own, so that `/json/…` is guarded and logged like any other way in. */
  async runOne(user: User, browser: BrowserRun, method: string, params: JsonObject = {}): Promise<JsonObject> {
    const reply = deferred<JsonObject | undefined>();
    const connection = this.accept(user, browser, await this.admit(user, browser), {
      send(bytes) {
        const message = parseJson(bytes.toString());
        if (isObject(message) && "id" in message) reply.resolve(message);
      },
      close: () => reply.resolve(undefined),
    });
    try {
      await connection.open();
      connection.receive(Buffer.from(JSON.stringify({ id: 1, method, params })));
      const answer = await within(ONE_COMMAND_MS, reply.promise, undefined);
      if (!answer) throw new OpError("device_unavailable", "the browser did not answer", "unknown");
      return answer;
    } finally {
      connection.close("disconnected");
    }
  }
}

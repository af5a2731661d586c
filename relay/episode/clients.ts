import { isObject, type JsonObject, parseJson } from "../../common/json.ts";
import { deferred, within } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { Admission } from "../admission/admission.ts";
import type { Limits } from "../limits.ts";
import { Client, type ClientParts, type ClientSocket } from "./client.ts";
import { carry } from "./command-way.ts";
import type { LiveBrowser } from "./live-browser.ts";
import type { User } from "./users.ts";

export interface ClientsParts extends ClientParts {
  admission: Admission;
  limits: Limits;
  browser(): Promise<LiveBrowser>;
}

const ONE_COMMAND_MS = 30_000;

/** The CDP clients that are connected. */
export class Clients {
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
    const { connections } = this.#parts.limits;
    if (this.#open.size >= connections)
      throw new OpError("limit_exceeded", `${connections} CDP clients are connected already`);
    return (socket) => {
      const close = (): void => {
        this.#open.delete(client);
        socket.close();
      };
      const identity = { id: ++this.#lastId, user: user.name, browser, isolation };
      const client = new Client(identity, { ...socket, close }, this.#parts);
      this.#open.add(client);
      return client;
    };
  }

  receive(client: Client, bytes: Buffer): void {
    if (client.isOpen) carry(bytes, client, this.#parts.admission, this.#parts.limits);
  }

  /** Runs one command as a client of its own, so that it takes the same way as any other. Gives its result. */
  async runOne(user: User, method: string, params: JsonObject = {}): Promise<JsonObject> {
    const reply = deferred<JsonObject | undefined>();
    let wasRefused = false;
    const client = (await this.expect(user))({
      send(bytes) {
        const message = parseJson(bytes.toString());
        if (isObject(message) && "id" in message) reply.resolve(message);
      },
      close: () => reply.resolve(undefined),
      onRefused: () => (wasRefused = true),
    });
    try {
      await client.open();
      this.receive(client, Buffer.from(JSON.stringify({ id: 1, method, params })));
      const { result, error } = (await within(ONE_COMMAND_MS, reply.promise, undefined)) ?? {};
      if (isObject(result)) return result;
      if (!isObject(error)) throw new OpError("device_unavailable", "the browser did not answer", "unknown");
      throw new CommandError(wasRefused ? "permission_denied" : "extension_failed", String(error.message));
    } finally {
      client.close("disconnected");
    }
  }
}

/** The command was answered with an error, the browser's or a refusal. */
export class CommandError extends OpError {}

import { isObject, type JsonObject, parseJson } from "../../common/json.ts";
import { type Deferred, deferred, within } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { ClientSocket } from "./client.ts";

/** The command was answered with an error, the browser's or a refusal. */
export class CommandError extends OpError {}

/** The end of a client that is inside the relay. Its commands take the same way as any other's. */
export class InnerSocket implements ClientSocket {
  /** A command enters when it is asked, and leaves with its reply or its deadline. */
  readonly #repliesById = new Map<number, Deferred<JsonObject>>();
  #lastId = 0;
  #isRefusal = false;

  async ask(command: object, ms: number, handleCommand: (bytes: Buffer) => void): Promise<JsonObject> {
    const [id, reply] = [++this.#lastId, deferred<JsonObject>()];
    this.#repliesById.set(id, reply);
    handleCommand(Buffer.from(JSON.stringify({ id, ...command })));
    const { result, error, isRefusal } = await within(ms, reply.promise, {} as JsonObject);
    this.#repliesById.delete(id);
    if (isObject(result)) return result;
    if (!isObject(error)) throw new OpError("device_unavailable", "the browser did not answer", "unknown");
    if (isRefusal) throw new CommandError("permission_denied", String(error.message));
    throw new CommandError("extension_failed", String(error.message), "unknown");
  }

  send(bytes: Buffer): void {
    const message = parseJson(bytes.toString());
    if (!isObject(message) || typeof message.id !== "number") return;
    this.#repliesById.get(message.id)?.resolve({ ...message, isRefusal: this.#isRefusal });
    this.#isRefusal = false;
  }

  onRefused(): void {
    this.#isRefusal = true;
  }

  close(): void {
    for (const reply of this.#repliesById.values()) reply.resolve({});
  }
}

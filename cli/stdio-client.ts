import { once } from "node:events";
import { isObject, parseJson } from "../common/json.ts";
import { deferred, ignore } from "../common/wait.ts";
import type { ToolSource } from "../drivers/index.ts";

const FIRST_MESSAGE_MS = 1000;

export function clientLeaves(): Promise<undefined> {
  return new Promise((resolve) => process.stdin.once("end", resolve).once("close", () => resolve(undefined)));
}

/** Whether the client's first message asks which revisions we serve. The message is left to be read. */
export async function opensWithDiscovery(): Promise<boolean> {
  const { stdin } = process;
  if (stdin.isTTY) return false;
  await once(stdin, "readable", { signal: AbortSignal.timeout(FIRST_MESSAGE_MS) }).catch(ignore);
  const bytes = stdin.read() as Buffer | null;
  if (!bytes) return false;
  stdin.unshift(bytes);
  const first = parseJson(bytes.toString().split("\n")[0] ?? "");
  return isObject(first) && first.method === "server/discover";
}

/** Stands in for a driver that is not started until a client has a use for it. */
export class AwaitedDriver implements ToolSource {
  readonly #wanted = deferred<true>();
  readonly #driver = deferred<ToolSource>();
  readonly wanted = this.#wanted.promise;
  readonly provide = this.#driver.resolve;

  tools: ToolSource["tools"] = async (caller) => (await this.#ask()).tools(caller);
  call: ToolSource["call"] = async (caller, request) => (await this.#ask()).call(caller, request);

  #ask(): Promise<ToolSource> {
    this.#wanted.resolve(true);
    return this.#driver.promise;
  }
}

import { once } from "node:events";
import { isObject, type JsonObject, parseJson } from "../../common/json.ts";
import { deferred, ignore } from "../../common/promise-helpers.ts";
import type { PageDriver, ToolSource } from "../../drivers/page-driver.ts";

const FIRST_MESSAGE_MS = 1000;

/** Settles when the client closes our input or our output. */
export function clientLeaves(): Promise<undefined> {
  return new Promise((resolve) => {
    const leave = (): void => resolve(undefined);
    process.stdin.once("end", leave).once("close", leave);
    process.stdout.once("error", leave);
  });
}

interface Opening {
  hasLeft?: boolean;
  /** The first message asks which revisions we serve. */
  isDiscovery?: boolean;
  clientCapabilities?: JsonObject | undefined;
}

/** What the client's first message says, if that comes soon. The message is left to be read. */
export async function peekOpening(): Promise<Opening> {
  const { stdin } = process;
  if (stdin.isTTY) return {};
  if (!(await once(stdin, "readable", { signal: AbortSignal.timeout(FIRST_MESSAGE_MS) }).catch(ignore))) return {};
  const bytes = stdin.read() as Buffer | null;
  if (!bytes) return { hasLeft: true };
  stdin.unshift(bytes);
  const first = parseJson(bytes.toString().split("\n")[0] ?? "");
  const { method, params } = isObject(first) ? first : {};
  const clientCapabilities = isObject(params) && isObject(params.capabilities) ? params.capabilities : undefined;
  return { isDiscovery: method === "server/discover", clientCapabilities };
}

/** Stands in for a driver that is not started until a client has a use for it. */
export class LazyDriver implements ToolSource {
  readonly #wanted = deferred<true>();
  readonly #driver = deferred<PageDriver>();
  readonly wanted = this.#wanted.promise;
  readonly greeting: PageDriver["greeting"];
  readonly needsBoundRoles: boolean;
  #provided: PageDriver | undefined;

  constructor(greeting: PageDriver["greeting"], needsBoundRoles: boolean) {
    this.greeting = greeting;
    this.needsBoundRoles = needsBoundRoles;
  }

  provide(driver: PageDriver): void {
    this.#provided = driver;
    this.#driver.resolve(driver);
  }

  withoutTokens: PageDriver["withoutTokens"] = (message) => this.#provided?.withoutTokens(message) ?? message;
  tools: PageDriver["tools"] = async (caller) => (await this.#ask()).tools(caller);
  call: PageDriver["call"] = async (caller, request) => (await this.#ask()).call(caller, request);
  pass: PageDriver["pass"] = async (...request) => (await this.#ask()).pass(...request);
  tell: PageDriver["tell"] = (...message) => void this.#driver.promise.then((driver) => driver.tell(...message));

  #ask(): Promise<PageDriver> {
    this.#wanted.resolve(true);
    return this.#driver.promise;
  }
}

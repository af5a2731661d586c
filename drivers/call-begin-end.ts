import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Diagnostics } from "../common/diagnostics.ts";
import { messageOf } from "../common/errors.ts";
import { type JsonObject, mapValues } from "../common/json.ts";
import type { BeginRequest, BrowserClient, EndRequest } from "../protocol/client.ts";
import { OpError } from "../protocol/errors.ts";
import { MAX_ARGS_BYTES, type OpResponse } from "../protocol/ops.ts";

export type CallEnd = Omit<EndRequest, "entry">;
type Ended = OpResponse<"calls/end">;

/** A call that may now run. `end` logs its result. */
export interface Bracket {
  /** `undefined` when it could not be logged. */
  entry: number | undefined;
  end(ending: CallEnd): Promise<Ended | undefined>;
}

export interface BracketOptions {
  relay: Pick<BrowserClient, "begin" | "end">;
  user: string;
  /** Refuse a call that cannot be logged. */
  requireLog: boolean;
  diagnostics: Diagnostics;
}

// This is much longer than what the relay keeps, so the relay still sees a secret that spans its own cut.
const MAX_ERROR = 40_000;
const MAX_RESULT = 200_000;
const END_RETRY_MS = [100, 400];

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? "");

/** Oversized arguments are logged by length, so that an agent cannot avoid the log by padding them. */
function fitArgs(args: JsonObject): JsonObject {
  if (bytesOf(args) <= MAX_ARGS_BYTES) return args;
  const share = MAX_ARGS_BYTES / 2 / Object.keys(args).length;
  const fitted = mapValues(args, (value) =>
    bytesOf(value) <= share ? value : { cut: "", length: typeof value === "string" ? value.length : bytesOf(value) },
  );
  return bytesOf(fitted) <= MAX_ARGS_BYTES ? fitted : { cut: "", length: bytesOf(args) };
}

/** Puts one CDP user's calls between `calls/begin` and `calls/end`. */
export class CallBeginEnd {
  readonly #options: BracketOptions;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #running = { logged: 0, unlogged: 0 };

  constructor(options: BracketOptions) {
    this.#options = options;
  }

  /**
   * Throws when the call must not run. A call that cannot be logged still runs, but never during a logged call, which
   * would be credited with its commands.
   */
  async open(request: Omit<BeginRequest, "user">, signal: AbortSignal): Promise<Bracket> {
    const { relay, user, requireLog, diagnostics } = this.#options;
    const given = request.args ?? {};
    const args = fitArgs(given);
    await this.#enter("logged", signal);
    try {
      const entry = await relay.begin({ ...request, args, user, ...(requireLog && { require_log: true }) });
      // The relay cannot scrub from an error the text that it was never given.
      const forEnd = (ending: CallEnd): CallEnd =>
        args === given
          ? ending
          : { ...ending, error: ending.error && "(withheld with the oversize arguments)", result: undefined };
      return { entry, end: (ending) => this.#end(entry, forEnd(ending)).finally(() => this.#leave("logged")) };
    } catch (error) {
      this.#leave("logged");
      const isCallsFault =
        error instanceof OpError && (error.status === 429 || error.status === 400 || error.applied === "yes");
      const isRequired = requireLog || (error instanceof OpError && error.reason !== undefined);
      if (isCallsFault || isRequired) throw error;
      diagnostics.warn(`a call of ${request.tool} cannot be logged, and goes unlogged: ${messageOf(error)}`);
    }
    await this.#enter("unlogged", signal);
    const end = async (): Promise<undefined> => {
      this.#leave("unlogged");
    };
    return { entry: undefined, end };
  }

  async #enter(kind: "logged" | "unlogged", signal: AbortSignal): Promise<void> {
    while (this.#running[kind === "logged" ? "unlogged" : "logged"] > 0) await once(this.#changes, "left", { signal });
    this.#running[kind]++;
  }

  #leave(kind: "logged" | "unlogged"): void {
    this.#running[kind]--;
    this.#changes.emit("left");
  }

  /** An entry left open would take credit for the next call's commands, so a failed `calls/end` is retried. */
  async #end(entry: number, ending: CallEnd): Promise<Ended | undefined> {
    const request = {
      ...ending,
      entry,
      error: ending.error?.slice(0, MAX_ERROR),
      result: ending.result?.slice(0, MAX_RESULT),
    };
    for (const pause of [...END_RETRY_MS, undefined]) {
      try {
        return await this.#options.relay.end(request);
      } catch (error) {
        // When the relay is stopping it has ended the entry itself.
        if (ending.reason === "interrupted") break;
        if (pause === undefined || !(error instanceof OpError && error.status >= 500)) {
          this.#options.diagnostics.warn(`the end of entry ${entry} could not be logged: ${messageOf(error)}`);
          break;
        }
        await sleep(pause);
      }
    }
    return undefined;
  }
}

import { codeOf, messageOf } from "../common/errors.ts";
import { type Loose, parseJson } from "../common/json.ts";
import { OpError } from "./errors.ts";
import {
  DEFAULT_ROLE,
  encodeRole,
  encodeToolCall,
  MAX_TOOL_CALL_HEADER,
  ROLE_HEADER,
  TOOL_CALL_HEADER,
} from "./headers.ts";
import type { Decision } from "./lines.ts";
import { ErrorBodySchema, OPS, OPS_PATH, type Op, type OpRequest, type OpResponse } from "./ops.ts";
import { fits } from "./validate.ts";

export interface BrowserClientOptions {
  /** The relay's address, such as `http://127.0.0.1:18765`. */
  url: string;
  /** The control token, or a user's own token, which serves for that user's `calls/*`. */
  token?: string | undefined;
  timeoutMs?: number;
}

export type BeginRequest = Loose<OpRequest<"calls/begin">> & { tool: string; call: string; role?: string | undefined };
export type EndRequest = Loose<OpRequest<"calls/end">>;

/** A typed client for browser/v1. Every failure is an `OpError`. */
export class BrowserClient {
  readonly #options: BrowserClientOptions;

  constructor(options: BrowserClientOptions) {
    this.#options = options;
  }

  cdp(request: OpRequest<"cdp">): Promise<OpResponse<"cdp">> {
    return this.#send("cdp", request);
  }

  /** Opens a call and gives its entry. */
  async begin({ tool, call, role = DEFAULT_ROLE, args = {}, ...request }: BeginRequest): Promise<number> {
    const whole = encodeToolCall({ tool, call, args });
    // Never cut here: the relay must see a secret whole in order to scrub it.
    const fitsHeader = whole.length <= MAX_TOOL_CALL_HEADER;
    const headers = {
      [TOOL_CALL_HEADER]: fitsHeader ? whole : encodeToolCall({ tool, call }),
      [ROLE_HEADER]: encodeRole(role),
    };
    return (await this.#send("calls/begin", fitsHeader ? request : { ...request, args }, headers)).entry;
  }

  async activate(entry: number, decision?: Decision): Promise<void> {
    await this.#send("calls/activate", { entry, decision });
  }

  tabs(user: string): Promise<OpResponse<"calls/tabs">> {
    return this.#send("calls/tabs", { user });
  }

  /** An open call's arguments, and the given text, as they may be shown to a person. */
  preview(request: OpRequest<"calls/preview">): Promise<OpResponse<"calls/preview">> {
    return this.#send("calls/preview", request);
  }

  pause(note?: string): Promise<OpResponse<"pause">> {
    return this.#send("pause", { note });
  }

  resume(note?: string): Promise<OpResponse<"resume">> {
    return this.#send("resume", { note });
  }

  end(request: EndRequest): Promise<OpResponse<"calls/end">> {
    return this.#send("calls/end", request);
  }

  log(after = 0): Promise<OpResponse<"log">> {
    return this.#send("log", { after });
  }

  record(): Promise<OpResponse<"record">> {
    return this.#send("record", {});
  }

  async #send<O extends Op>(op: O, input: object, extraHeaders: Record<string, string> = {}): Promise<OpResponse<O>> {
    const { url, token, timeoutMs = 15_000 } = this.#options;
    const { method } = OPS[op];
    const target = new URL(`${url.replace(/\/+$/, "")}${OPS_PATH}/${op}`);
    const headers = { ...extraHeaders, ...(token && { authorization: `Bearer ${token}` }) };
    const init: RequestInit = { method, headers, signal: AbortSignal.timeout(timeoutMs) };
    if (method === "GET") {
      for (const [key, value] of Object.entries(input)) target.searchParams.set(key, String(value));
    } else {
      init.headers = { ...headers, "content-type": "application/json" };
      init.body = JSON.stringify(input);
    }

    let response: Response;
    let body: unknown;
    try {
      response = await fetch(target, init);
      body = parseJson(await response.text());
    } catch (error) {
      const why = (error instanceof Error && codeOf(error.cause)) || messageOf(error);
      const applied = why === "ECONNREFUSED" ? "no" : "unknown";
      throw new OpError("device_unavailable", `the relay at ${target.origin} did not answer: ${why}`, applied);
    }
    if (response.ok && body !== undefined) return body as OpResponse<O>;
    if (fits(ErrorBodySchema, body))
      throw new OpError(body.error.code, body.error.message, body.error.applied, body.error.reason);
    const message = `${target.origin} answered ${op} with HTTP ${response.status} and no browser/v1 body`;
    throw new OpError(response.status === 429 ? "limit_exceeded" : "extension_failed", message, "unknown");
  }
}

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request as httpRequest, type IncomingMessage, validateHeaderName, validateHeaderValue } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { codeOf, UsageError } from "../../common/errors.ts";
import { isObject, parseJson } from "../../common/json.ts";

const TRACES_PATH = "/v1/traces";
const RETRYABLE = [429, 502, 503, 504];
const MAX_TRIES = 6;
const FIRST_BACKOFF_MS = 500;
const MAX_WAIT_MS = 120_000;
const MAX_ANSWER = 64 * 1024;

/** `key=value,key=value`, percent-encoded. A value may be a credential, so the error quotes none. */
export function keyValues(text: string | undefined, variable: string): Record<string, string> {
  const pairs = (text ?? "").split(",").filter((pair) => pair.trim() !== "");
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(pair) ?? [];
      if (key === undefined) throw new UsageError(`${variable} must be a list of key=value`);
      return [
        key,
        new URLSearchParams(`_=${value.trim().replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("_") ?? "",
      ];
    }),
  );
}

function waitAsked({ headers }: IncomingMessage): number | undefined {
  const asked = headers["retry-after"] ?? "";
  const ms = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

/** An OTLP/HTTP receiver, set up by the `OTEL_EXPORTER_OTLP_*` variables. */
export class Collector {
  readonly #url: URL;
  readonly #options: RequestOptions;
  readonly #timeoutMs: number;
  readonly #gzip: boolean;

  /** `endpoint` is a base address, or one that ends in `/v1/traces`. */
  constructor(endpoint: string | undefined, env: NodeJS.ProcessEnv) {
    const both = (name: string): (string | undefined)[] => [
      env[`OTEL_EXPORTER_OTLP_${name}`],
      env[`OTEL_EXPORTER_OTLP_TRACES_${name}`],
    ];
    const setting = (name: string): string | undefined => both(name).findLast(Boolean)?.trim();
    const file = (name: string): Buffer | undefined => {
      const path = setting(name);
      try {
        return path === undefined ? undefined : readFileSync(path);
      } catch (error) {
        throw new UsageError(`cannot read OTEL_EXPORTER_OTLP_${name}: ${codeOf(error)}`);
      }
    };
    const address = endpoint ?? setting("ENDPOINT") ?? "http://localhost:4318";
    if (!/^https?:\/\//.test(address) || !URL.canParse(address))
      throw new UsageError("the OTLP endpoint must be an http:// or https:// URL");
    if (setting("PROTOCOL") === "grpc")
      throw new UsageError(
        "OTEL_EXPORTER_OTLP_PROTOCOL is grpc, and tabtrail sends OTLP over HTTP, usually to port 4318",
      );
    this.#url = new URL(address);
    const isWhole =
      endpoint === undefined
        ? Boolean(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT)
        : this.#url.pathname.endsWith(TRACES_PATH);
    if (!isWhole) this.#url.pathname = this.#url.pathname.replace(/\/*$/, TRACES_PATH);
    this.#timeoutMs = Math.ceil(Number(setting("TIMEOUT"))) > 0 ? Math.ceil(Number(setting("TIMEOUT"))) : 10_000;
    this.#gzip = setting("COMPRESSION") === "gzip";

    const given = keyValues(both("HEADERS").filter(Boolean).join(), "OTEL_EXPORTER_OTLP_HEADERS");
    try {
      for (const [name, value] of Object.entries(given)) {
        validateHeaderName(name);
        validateHeaderValue(name, value);
      }
    } catch {
      throw new UsageError("OTEL_EXPORTER_OTLP_HEADERS has a character that no header may have");
    }
    const headers = { ...given, "content-type": "application/json", ...(this.#gzip && { "content-encoding": "gzip" }) };
    this.#options = {
      method: "POST",
      headers,
      ca: file("CERTIFICATE"),
      key: file("CLIENT_KEY"),
      cert: file("CLIENT_CERTIFICATE"),
    };
  }

  /** Without its path or query, which may hold a key. */
  get name(): string {
    return this.#url.origin;
  }

  /** Gives how many spans it rejected. Those are not sent again. */
  async send(body: string, onRetry: (why: string) => void = () => {}): Promise<number> {
    const bytes = this.#gzip ? gzipSync(body) : Buffer.from(body);
    for (let tries = 1; ; tries++) {
      const { response, text, failure } = await this.#post(bytes);
      const status = response?.statusCode ?? 0;
      if (status >= 200 && status < 300) {
        const answer = parseJson(text);
        return (
          (isObject(answer) && isObject(answer.partialSuccess) && Number(answer.partialSuccess.rejectedSpans)) || 0
        );
      }
      const why = `${this.name} ${response ? `answered ${status}` : `did not answer (${failure})`}`;
      const waitMs =
        (response && waitAsked(response)) ?? FIRST_BACKOFF_MS * 2 ** (tries - 1) * (0.75 + Math.random() / 2);
      if ((response && !RETRYABLE.includes(status)) || tries === MAX_TRIES || waitMs > MAX_WAIT_MS)
        throw new UsageError(why);
      onRetry(why);
      await sleep(waitMs);
    }
  }

  async #post(bytes: Buffer): Promise<{ response?: IncomingMessage; text: string; failure?: string }> {
    const options = { ...this.#options, signal: AbortSignal.timeout(this.#timeoutMs) };
    const request = (this.#url.protocol === "https:" ? httpsRequest : httpRequest)(this.#url, options);
    try {
      const [response] = (await once(request.on("error", () => {}).end(bytes), "response")) as [IncomingMessage];
      let text = "";
      for await (const chunk of response) if (text.length < MAX_ANSWER) text += String(chunk);
      return { response, text };
    } catch (error) {
      return { text: "", failure: options.signal.aborted ? "timed out" : (codeOf(error) ?? "no connection") };
    }
  }
}

import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { accessSync, constants, statSync } from "node:fs";
import { type ClientRequest, type IncomingMessage, validateHeaderName, validateHeaderValue } from "node:http";
import { unescape } from "node:querystring";
import type { Attributes, HrTime } from "@opentelemetry/api";
import { convertLegacyHttpOptions, createOtlpHttpExportDelegate } from "@opentelemetry/otlp-exporter-base/node-http";
import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { codeOf, UsageError } from "../../common/errors.ts";
import { asString, isObject, parseJson } from "../../common/json.ts";
import { Scrubber } from "../../protocol/redact/scrubber.ts";
import { type Batch, type KeyValue, keyValues, SCOPE } from "./otlp.ts";

const TRACES_PATH = "/v1/traces";
/** The time for one batch with all its retries. `TIMEOUT` limits each try. */
const BATCH_MS = 300_000;

const MAX_REASON = 300;
/** A protobuf `Status` up to its message: the code, if any, and the message's tag and length. The library has read it as text. */
const STATUS_HEAD = /^(?:\p{Cc}{2})?\p{Cc}\uFFFD?./su;

const isHttpUrl = (text: string): boolean => /^https?:\/\//.test(text) && URL.canParse(text);

function isReadableFile(path: string): boolean {
  accessSync(path, constants.R_OK);
  return !statSync(path).isDirectory();
}

function isHeaderList(text: string): boolean {
  for (const [name, value] of Object.entries(keyValues(text, "HEADERS"))) {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  }
  return true;
}

/** What each `OTEL_EXPORTER_OTLP_*` variable must be. The library would silently use a default in place of a bad value. */
const SETTINGS: Record<string, [mustBe: string, isValid: (value: string) => boolean]> = {
  ENDPOINT: ["an http:// or https:// URL", isHttpUrl],
  PROTOCOL: ["http/json or http/protobuf, usually on port 4318", (value) => /^http\/(json|protobuf)$/.test(value)],
  HEADERS: ["a list of key=value, with only characters that a header may have", isHeaderList],
  TIMEOUT: ["a number of milliseconds", (value) => Number(value) >= 0 && Number(value) < 2 ** 31],
  COMPRESSION: ["gzip or none", (value) => /^(gzip|none)$/.test(value)],
  INSECURE: ["true or false", (value) => /^(true|false)$/i.test(value)],
  CERTIFICATE: ["a readable file", isReadableFile],
  CLIENT_KEY: ["a readable file", isReadableFile],
  CLIENT_CERTIFICATE: ["a readable file", isReadableFile],
};

const variablesOf = (name: string): string[] => [`OTEL_EXPORTER_OTLP_${name}`, `OTEL_EXPORTER_OTLP_TRACES_${name}`];
const valuesOf = (name: string): string[] => variablesOf(name).flatMap((each) => process.env[each]?.trim() || []);

/** A value may be a credential, so no error quotes one. */
function checkSettings(hasEndpoint: boolean): void {
  for (const [variable, value = ""] of Object.entries(process.env)) {
    const name = /^OTEL_EXPORTER_OTLP_(?!METRICS_|LOGS_|PROFILES_)(?:TRACES_)?(.*)/.exec(variable)?.[1];
    if (name === undefined || value.trim() === "" || (name === "ENDPOINT" && hasEndpoint)) continue;
    // The `TRACES_` form overrides the general one, except that headers are merged.
    if (name !== "HEADERS" && value.trim() !== valuesOf(name).at(-1)) continue;
    const [mustBe = "unset, because tabtrail has no such setting", isValid] = SETTINGS[name] ?? [];
    try {
      if (isValid?.(value.trim())) continue;
    } catch {
      // Refused below.
    }
    throw new UsageError(`${variable} must be ${mustBe}`);
  }
}

const asJson = ({ resource, spans }: Batch): Uint8Array =>
  Buffer.from(
    JSON.stringify({ resourceSpans: [{ resource: { attributes: resource }, scopeSpans: [{ scope: SCOPE, spans }] }] }),
  );

/** The library encodes the SDK's span objects, so this converts ours to those. */
function asProtobuf(batch: Batch): Uint8Array | undefined {
  const plain = (list: KeyValue[]): Attributes =>
    Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]]));
  const time = (nanos: string): HrTime => [Number(nanos.slice(0, -9)), Number(nanos.slice(-9))];
  const resource = resourceFromAttributes(plain(batch.resource));
  return ProtobufTraceSerializer.serializeRequest(
    batch.spans.map(({ traceId, spanId, parentSpanId, name, status, ...span }) => ({
      name,
      status,
      resource,
      instrumentationScope: SCOPE,
      kind: span.kind - 1,
      spanContext: () => ({ traceId, spanId, traceFlags: 1 }),
      ...(parentSpanId && { parentSpanContext: { traceId, spanId: parentSpanId, traceFlags: 1 } }),
      startTime: time(span.startTimeUnixNano),
      endTime: time(span.endTimeUnixNano),
      duration: [0, 0],
      ended: true,
      attributes: plain(span.attributes),
      events: span.events.map((event) => ({
        name: event.name,
        time: time(event.timeUnixNano),
        attributes: plain(event.attributes),
      })),
      links: span.links.map((link) => ({ context: { ...link, traceFlags: 1 } })),
      droppedAttributesCount: 0,
      droppedEventsCount: 0,
      droppedLinksCount: 0,
    })),
  );
}

/** Sends spans over OTLP/HTTP with OpenTelemetry's own exporter transport, set up by the `OTEL_EXPORTER_OTLP_*` variables. */
export class OtlpSender {
  /** The collector's origin. Its path and query are left out, because they may hold a key. */
  readonly name: string;
  /** How many spans the collector has rejected. They are not sent again. */
  rejected = 0;
  /** The latest reason that it gave for that. */
  whyRejected = "";
  /** A collector may quote what it was sent. */
  readonly #credentials: Scrubber;
  readonly #exporter: ReturnType<typeof createOtlpHttpExportDelegate<Batch, unknown>>;

  /** `endpoint` is a base address, or one that ends in `/v1/traces`. */
  constructor(endpoint: string | undefined) {
    checkSettings(endpoint !== undefined);
    const address = endpoint ?? valuesOf("ENDPOINT").at(-1) ?? "http://localhost:4318";
    if (!isHttpUrl(address)) throw new UsageError("the OTLP endpoint must be an http:// or https:// URL");
    // The library would append the path after a query.
    const url = new URL(address);
    const isWhole =
      endpoint === undefined ? process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT : url.pathname.endsWith(TRACES_PATH);
    if (!isWhole) url.pathname = url.pathname.replace(/\/*$/, TRACES_PATH);
    if (url.protocol === "https:" && valuesOf("INSECURE").at(-1)?.toLowerCase() === "true")
      throw new UsageError("OTEL_EXPORTER_OTLP_INSECURE is true, so the OTLP endpoint must be an http:// URL");
    this.name = url.origin;

    const isProtobuf = valuesOf("PROTOCOL").at(-1) === "http/protobuf";
    // The library would cut a header's value at a semicolon.
    const headers = keyValues(valuesOf("HEADERS").join(), "OTEL_EXPORTER_OTLP_HEADERS");
    const inUrl = [url.username, url.password, ...url.pathname.replace(TRACES_PATH, "").split("/")].map(unescape);
    const sent = [...Object.values(headers), ...inUrl, ...url.searchParams.values()];
    this.#credentials = new Scrubber(sent.flatMap((text) => [text, text.replace(/^\w+ /, "")]).filter(Boolean));
    const options = convertLegacyHttpOptions(
      { url: url.href, headers, timeoutMillis: BATCH_MS },
      "TRACES",
      "v1/traces",
      {
        "Content-Type": isProtobuf ? "application/x-protobuf" : "application/json",
      },
    );
    const deserializeResponse = (bytes: Uint8Array): void => {
      const answer = (isProtobuf ? ProtobufTraceSerializer : JsonTraceSerializer).deserializeResponse(bytes);
      this.rejected += Number(answer.partialSuccess?.rejectedSpans) || 0;
      this.whyRejected = this.#reason(answer.partialSuccess?.errorMessage) || this.whyRejected;
    };
    const serializer = { serializeRequest: isProtobuf ? asProtobuf : asJson, deserializeResponse };
    const counter = { name: "span" as const, countItems: ({ spans }: Batch) => spans.length };
    this.#exporter = createOtlpHttpExportDelegate(options, serializer, "otlp_http_span_exporter", counter, undefined);
  }

  async send(batch: Batch, onRetry: (why: string) => void): Promise<void> {
    // The library neither reports its tries nor limits each one. Node's diagnostics channels show them to us.
    let lastTry: string | undefined;
    const listeners = Object.entries({
      "http.client.request.start": (message: unknown) => {
        if (lastTry) onRetry(`${this.name} ${lastTry}`);
        lastTry = "did not answer";
        (message as { request: ClientRequest }).request.setTimeout(Number(valuesOf("TIMEOUT").at(-1)) || 10_000);
      },
      "http.client.response.finish": (message: unknown) => {
        lastTry = `answered ${(message as { response: IncomingMessage }).response.statusCode}`;
      },
    });
    for (const [channel, listener] of listeners) subscribe(channel, listener);
    const error = await new Promise((resolve) => this.#exporter.export(batch, (result) => resolve(result.error)));
    for (const [channel, listener] of listeners) unsubscribe(channel, listener);
    if (!error) return;
    const code = codeOf(error);
    const why = this.#reason(isObject(error) ? asString(error.data) : undefined);
    throw new UsageError(`${this.name} ${lastTry ?? "did not answer"}${code ? ` (${code})` : ""}${why}`);
  }

  /** Text from the collector, ready to end a sentence: plain, or a `Status` in JSON or in protobuf. */
  #reason(body = ""): string {
    const status = parseJson(body);
    const message = (isObject(status) && asString(status.message)) || body.replace(STATUS_HEAD, "");
    const text = this.#credentials
      .scrub(message)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trim();
    return text && `: ${text.slice(0, MAX_REASON)}`;
  }
}

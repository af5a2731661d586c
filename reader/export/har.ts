import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { UsageError } from "../../common/errors.ts";
import { NETWORK_FILE } from "../../protocol/log-folder.ts";
import { type Header, httpVersionOf, type RequestLine, RequestSchema } from "../../protocol/network.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import { fits, withOpenEnums } from "../../protocol/validate.ts";
import { VERSION } from "../../protocol/version.ts";
import type { ReadOptions } from "../log/entries.ts";
import { findNetworkFile, requestBatches } from "../log/requests.ts";
import { openSource } from "../log/source.ts";
import { jsonItems, type Run } from "./run.ts";

/** A request is written when it ends, a minute after it began at most, so sorting within a window is enough. */
const WINDOW_BYTES = 4 * 1024 * 1024;
const READABLE_REQUEST = withOpenEnums(RequestSchema);

function networkFileOf({ path, folder }: Pick<Run, "path" | "folder">): string {
  const file = findNetworkFile(folder);
  if (!file) throw new UsageError(`${path} has no ${NETWORK_FILE}; requests are recorded by --network`);
  return file;
}

/** Throws now what would otherwise stop a HAR halfway. */
export async function checkRequests(run: Run): Promise<void> {
  await finished(Readable.from((await openSource(networkFileOf(run))).chunks()).resume());
}

/** The requests in a network file, in the order that they began. */
export async function* readRequests(file: string, options: ReadOptions = {}): AsyncGenerator<RequestLine> {
  const held: RequestLine[] = [];
  const earliest = (share: number): RequestLine[] =>
    held.sort((a, b) => (a.at < b.at ? -1 : a.at > b.at ? 1 : 0)).splice(0, Math.ceil(held.length * share));
  let bytes = 0;
  for await (const batch of requestBatches(file, (value) => fits(READABLE_REQUEST, value), options)) {
    held.push(...batch.requests);
    bytes += batch.bytes;
    if (bytes < WINDOW_BYTES) continue;
    bytes /= 2;
    yield* earliest(0.5);
  }
  yield* earliest(1);
}

/** HAR wants a URI, and a browser leaves some characters in a URL that a URI may not have. */
const asUri = (url: string): string =>
  url.replace(
    /^(\w+:\/\/(?:\[[\da-f:.]+\])?)?(.*)$/is,
    (_, start = "", rest: string) =>
      `${start}${rest.replace(/[^\w\-.~:/?#@!$&'()*+,;=%]|%(?![\da-f]{2})/giu, (character) => encodeURIComponent(character))}`,
  );

const valuesOf = (headers: Header[], name: string): string[] =>
  headers.filter((header) => header.name.toLowerCase() === name).map(({ value }) => value);

const cookiesIn = (values: string[]): Header[] =>
  values
    .flatMap((value) => value.split(";"))
    .map((pair) => ({ name: pair.split("=")[0]?.trim() ?? "", value: REDACTED }));

function entryOf(line: RequestLine, run: string): object {
  const { at, ms, method, url, headers, body, response, ...request } = line;
  const httpVersion = httpVersionOf(line);
  const query = new URLSearchParams(/\?([^#]*)/.exec(url)?.[1]);
  const answerHeaders = response?.headers ?? [];
  const comment = body?.text === undefined ? "not kept" : body.cut ? "cut short" : undefined;
  return {
    startedDateTime: at,
    time: ms,
    request: {
      method,
      url: asUri(url),
      httpVersion,
      cookies: cookiesIn(valuesOf(headers, "cookie")),
      headers,
      queryString: Array.from(query, ([name, value]) => ({ name, value })),
      postData: body && { mimeType: valuesOf(headers, "content-type")[0] ?? "", text: body.text ?? "", comment },
      headersSize: -1,
      bodySize: body?.length ?? 0,
    },
    response: {
      status: response?.status ?? 0,
      statusText: response?.statusText ?? "",
      httpVersion,
      cookies: cookiesIn(valuesOf(answerHeaders, "set-cookie")),
      headers: answerHeaders,
      content: {
        size: Number.parseInt(valuesOf(answerHeaders, "content-length")[0] ?? "", 10) || 0,
        mimeType: response?.mimeType || "x-unknown",
      },
      redirectURL: asUri(response?.redirect ?? ""),
      headersSize: -1,
      bodySize: -1,
      _transferSize: response?.bytes,
      _error: request.error,
    },
    cache: {},
    timings: { send: 0, wait: ms, receive: 0 },
    _resourceType: request.type.toLowerCase(),
    _run: run,
    _tab: request.tab,
    _for: request.for,
    _entry: request.entry,
    _scrubbed: request.scrubbed,
  };
}

/** The runs' requests as one HAR 1.2 document, a piece at a time. */
export async function* toHar(
  runs: AsyncIterable<Run> | Iterable<Run>,
  options: ReadOptions = {},
): AsyncGenerator<string> {
  async function* entries(): AsyncGenerator<object> {
    for await (const run of runs)
      for await (const request of readRequests(networkFileOf(run), options))
        if (run.stretch.hasTime(request.at)) yield entryOf(request, run.id);
  }
  yield `{"log":{"version":"1.2","creator":${JSON.stringify({ name: "tabtrail", version: VERSION })},"entries":[\n`;
  yield* jsonItems(entries());
  yield "\n]}}\n";
}

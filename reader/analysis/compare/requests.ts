import { isObject } from "../../../common/json.ts";
import { NO_ANSWER_SEEN, type RequestLine } from "../../../protocol/request-line-schema.ts";

/** A write or a request for a document, as one call's. */
export interface PlannedRequest {
  method: string;
  url: string;
  isWrite: boolean;
  status?: number | undefined;
  redirect?: string | undefined;
  error?: string | undefined;
  /** When it began and ended, in milliseconds since 1970. */
  at: number;
  endedAt: number;
  /** `maybe` if the call is one candidate of several. With `none` it began before the next call that acts, and with `later` after. */
  credit: "certain" | "maybe" | "none" | "later";
}

/** A call, with when it and the next two calls that act began. */
export interface Span {
  seq: number;
  times: (number | undefined)[];
}

/** Checks only the fields that are compared, so that a newer writer's requests still count. */
export const isRequest = (value: unknown): value is RequestLine =>
  isObject(value) && [value.at, value.method, value.url].every((field) => typeof field === "string");

/** `undefined` if the page or the run went on before the answer came, so the server may have given any. */
export function outcomeOf({ status, error }: PlannedRequest): string | undefined {
  if (status !== undefined) return `${Math.floor(status / 100)}xx`;
  return error === undefined || error === NO_ANSWER_SEEN || error === "net::ERR_ABORTED" ? undefined : "no answer";
}

export const describeRequest = ({ method, url, status, error = NO_ANSWER_SEEN }: PlannedRequest): string =>
  `${method} ${url}: ${status ?? error}`;

export const writesIn = (requests: PlannedRequest[] = []): PlannedRequest[] =>
  requests.filter(({ isWrite }) => isWrite);

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

/** A run's writes and documents, by the calls that they may belong to. */
export class RunRequests {
  readonly #byCall = new Map<number, PlannedRequest[]>();
  /** Those that are no call's for certain, in the order that they began. */
  readonly #loose: { request: PlannedRequest; calls: number[] }[] = [];

  /** Gives the call that it is a write of for certain, if there is one. */
  add({ method, url, type, response, error, ms, ...line }: RequestLine): number | undefined {
    const isWrite = !/^(GET|HEAD|OPTIONS)$/i.test(method);
    if (!isWrite && type !== "Document") return undefined;
    const calls = [line.for ?? []].flat();
    const isCertain = calls.length === 1 && !line.or_page;
    const at = Date.parse(line.at) || 0;
    const request: PlannedRequest = {
      method,
      url,
      isWrite,
      // Chromium's status is 0 for a request that it failed itself.
      status: Number(response?.status) || undefined,
      redirect: textOf(response?.redirect),
      error: textOf(error),
      at,
      endedAt: at + (ms || 0),
      credit: isCertain ? "certain" : "maybe",
    };
    for (const call of calls) {
      const requests = this.#byCall.get(call) ?? [];
      this.#byCall.set(call, requests);
      requests.push(request);
    }
    if (!isCertain) this.#loose.splice(this.#placeOf(at + 1), 0, { request, calls });
    return isCertain && isWrite ? calls[0] : undefined;
  }

  of({ seq, times: [from = 0, next = Infinity, last = Infinity] }: Span): PlannedRequest[] {
    const nearby = this.#loose
      .slice(this.#placeOf(from), this.#placeOf(last))
      .filter(({ calls }) => !calls.includes(seq))
      .map(({ request }): PlannedRequest => ({ ...request, credit: request.at < next ? "none" : "later" }));
    return [...(this.#byCall.get(seq) ?? []), ...nearby].sort((a, b) => a.at - b.at);
  }

  /** How many of the loose ones began before `time`. */
  #placeOf(time: number): number {
    let [low, high] = [0, this.#loose.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#loose[middle]?.request.at ?? 0) < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

import { deferred, within } from "../../common/promise-helpers.ts";
import type { RequestInFlight } from "./request-in-flight.ts";

const MAX_WAITING = 4096;
/** A renderer reports a request a moment before or after the browser pauses it. */
const REPORT_MS = 500;

type Named = { method: string; url: string };
type Key = Named & { id: string | undefined };

/** A shared worker's paused request has no id to go by. */
const matches = (paused: Key, reported: Key): boolean =>
  paused.method === reported.method && paused.url === reported.url && (paused.id ?? reported.id) === reported.id;

/** Pairs a request that the browser has paused with the record of it. */
export class PausedRequestMatcher {
  /** Requests are being paused, so every one is followed. */
  isOn = false;
  #reported: (Key & { exchange: RequestInFlight })[] = [];
  readonly #waiting = new Set<Key & { resolve(exchange: RequestInFlight): void }>();

  reported({ method, url }: Named, id: string, exchange: RequestInFlight): void {
    if (!this.isOn) return;
    const key = { method, url, id };
    const waiter = [...this.#waiting].find((each) => matches(each, key));
    if (waiter && this.#waiting.delete(waiter)) return waiter.resolve(exchange);
    if (this.#reported.push({ ...key, exchange }) > MAX_WAITING) this.#reported = this.#reported.slice(MAX_WAITING / 2);
  }

  async find({ method, url }: Named, id: string | undefined): Promise<RequestInFlight | undefined> {
    const key = { method, url, id };
    const at = this.#reported.findLastIndex((each) => matches(key, each) && each.exchange.answeredAt === undefined);
    if (at >= 0) return this.#reported.splice(at, 1)[0]?.exchange;
    const { promise, resolve } = deferred<RequestInFlight>();
    const waiter = { ...key, resolve };
    this.#waiting.add(waiter);
    return within(REPORT_MS, promise, undefined).finally(() => this.#waiting.delete(waiter));
  }
}

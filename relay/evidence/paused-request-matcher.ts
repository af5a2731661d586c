import { deferred, within } from "../../common/promise-helpers.ts";
import type { RequestInFlight } from "./request-in-flight.ts";

const MAX_WAITING = 4096;
/** A renderer reports a request a moment before or after the browser pauses it. */
const REPORT_MS = 500;

type Named = { method: string; url: string };

const keyOf = ({ method, url }: Named): string => `${method} ${url}`;

/** Pairs a request that the browser has paused with the record of it. A worker's has no id to go by. */
export class PausedRequestMatcher {
  /** Requests are being paused, so every one is followed. */
  isOn = false;
  #reported: { key: string; exchange: RequestInFlight }[] = [];
  readonly #waiting = new Set<{ key: string; resolve(exchange: RequestInFlight): void }>();

  reported(request: Named, exchange: RequestInFlight): void {
    if (!this.isOn) return;
    const key = keyOf(request);
    const waiter = [...this.#waiting].find((each) => each.key === key);
    if (waiter && this.#waiting.delete(waiter)) return waiter.resolve(exchange);
    if (this.#reported.push({ key, exchange }) > MAX_WAITING) this.#reported = this.#reported.slice(MAX_WAITING / 2);
  }

  async find(request: Named): Promise<RequestInFlight | undefined> {
    const key = keyOf(request);
    const at = this.#reported.findIndex((each) => each.key === key && each.exchange.answeredAt === undefined);
    if (at >= 0) return this.#reported.splice(at, 1)[0]?.exchange;
    const { promise, resolve } = deferred<RequestInFlight>();
    const waiter = { key, resolve };
    this.#waiting.add(waiter);
    return within(REPORT_MS, promise, undefined).finally(() => this.#waiting.delete(waiter));
  }
}

import { RecentSet } from "../../common/recent-set.ts";
import type { Message } from "./message.ts";

const MAX_REMEMBERED = 1000;
const HOLD_MS = 5000;

/**
 * The relay's own pages, which are no tabs. A browser may announce one like any tab, and gives its id after that.
 * So what the browser says is held back, in order, until the id is known.
 */
export class HiddenPages {
  readonly #deliver: (message: Message) => void;
  readonly #targetIds = new RecentSet<unknown>(MAX_REMEMBERED);
  /** A `Target.createTarget` enters when sent, and leaves with its reply or at `release`. */
  readonly #commandIds = new Set<number | undefined>();
  readonly #held: Message[] = [];
  #deadline: NodeJS.Timeout | undefined;

  constructor(deliver: (message: Message) => void) {
    this.#deliver = deliver;
  }

  has(targetId: unknown): boolean {
    return this.#targetIds.has(targetId);
  }

  expect(commandId: number): void {
    this.#commandIds.add(commandId);
    this.#deadline ??= setTimeout(() => this.release(), HOLD_MS).unref();
  }

  pass(message: Message): void {
    if (!this.#deadline) return this.#deliver(message);
    if (this.#commandIds.delete(message.id) && message.ok) this.#targetIds.add(message.result.targetId);
    this.#held.push(message);
    if (this.#commandIds.size === 0) this.release();
  }

  release(): void {
    clearTimeout(this.#deadline);
    this.#deadline = undefined;
    this.#commandIds.clear();
    for (const message of this.#held.splice(0)) this.#deliver(message);
  }
}

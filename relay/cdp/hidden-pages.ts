import { RecentSet } from "../../common/recent-set.ts";
import type { Message } from "./message.ts";

const MAX_REMEMBERED = 1000;
const MAX_HELD = 100_000;

/**
 * The relay's own pages, which are no tabs. The headless shell announces one like any tab, and gives its id after that.
 * So what the browser says is held back, in order, until the id is known.
 */
export class HiddenPages {
  readonly #targetIds = new RecentSet<unknown>(MAX_REMEMBERED);
  /** A `Target.createTarget` enters when sent, and leaves with its reply. */
  readonly #commandIds = new Set<number | undefined>();
  #held: Message[] = [];

  get isHolding(): boolean {
    return this.#commandIds.size > 0;
  }

  has(targetId: unknown): boolean {
    return this.#targetIds.has(targetId);
  }

  expect(commandId: number): void {
    this.#commandIds.add(commandId);
  }

  /** Gives the messages that need wait no longer. */
  hold(message: Message): Message[] {
    if (this.#commandIds.delete(message.id) && message.ok) this.#targetIds.add(message.result.targetId);
    if (this.#held.push(message) >= MAX_HELD) this.#commandIds.clear();
    return this.isHolding ? [] : this.#held.splice(0);
  }
}

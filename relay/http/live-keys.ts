import { hash } from "node:crypto";
import { RecentSet } from "../../common/recent-set.ts";
import { newToken } from "../clients/cdp-user-tokens.ts";
import { tokensMatch } from "./access.ts";

const MAX_SESSIONS = 64;

/** A link's key, which is good once, and the sessions that have been given out. */
export class LiveKeys {
  readonly key = newToken();
  /** Digests, so that the time a look-up takes says nothing about any session. */
  readonly #sessions = new RecentSet<string>(MAX_SESSIONS);
  #isSpent = false;

  isKey(given: string): boolean {
    return !this.#isSpent && tokensMatch(given, this.key);
  }

  /** Gives a session for the key. */
  trade(given: string): string | undefined {
    if (!this.isKey(given)) return undefined;
    this.#isSpent = true;
    return this.newSession();
  }

  newSession(): string {
    const session = newToken();
    this.#sessions.add(hash("sha256", session));
    return session;
  }

  isSession(given: string): boolean {
    return this.#sessions.has(hash("sha256", given));
  }
}

import { type JsonObject, mapStrings } from "../common/json.ts";
import { RecentSet } from "../common/recent-set.ts";
import { REDACTED } from "../protocol/redact/redacted-marker.ts";

/** More than the roles of one episode. A reset revokes the tokens that make room. */
const MAX_USER_TOKENS = 512;
/** A shorter one would be found in ordinary words, and the gaps would give it away. */
const MIN_LENGTH = 8;

/** The tokens that a driver knows. A server that cannot connect quotes its address, and an agent must not read that. */
export class TokenScrubber {
  readonly #lasting: string[];
  readonly #ofUsers = new RecentSet<string>(MAX_USER_TOKENS);

  constructor(lasting: readonly (string | undefined)[]) {
    this.#lasting = lasting.flatMap((token) => (token && token.length >= MIN_LENGTH ? token : []));
  }

  addUsers(token: string): void {
    this.#ofUsers.add(token);
  }

  hideIn<T extends JsonObject>(message: T): T {
    const tokens = [...this.#lasting, ...this.#ofUsers];
    return mapStrings(message, (text) => tokens.reduce((rest, token) => rest.replaceAll(token, REDACTED), text));
  }
}

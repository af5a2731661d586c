import type { RequestLine } from "../../protocol/request-line-schema.ts";
import { knownTokensIn, tokensIn } from "../../protocol/redact/find-tokens.ts";
import { LineWalker } from "./line-walker.ts";
import type { Place } from "./store.ts";

/**
 * Teaches the store the secrets that a value gives away. It takes nothing out, so it reads each value whole, whatever
 * was learned before.
 */
export class SecretObserver extends LineWalker {
  #sentAt: number | undefined;

  /** `sentAt` is for a request whose values a script or a form made up. */
  override request(request: RequestLine, sentAt?: number): RequestLine {
    this.#sentAt = sentAt;
    if (sentAt !== undefined) this.store.guessable.noteSentUrl(request.url, sentAt);
    return super.request(request);
  }

  text(text: string): void {
    this.message(text);
  }

  protected takes(value: string, name: string, place: Place): boolean {
    if (place === "sent" && this.#sentAt !== undefined) this.store.guessable.noteSent(name, value, this.#sentAt);
    this.store.observe(value, name, place);
    return false;
  }

  protected scrub(text: string, isCode = false): string {
    this.store.learnTokens(isCode ? knownTokensIn(text) : tokensIn(text));
    return text;
  }
}

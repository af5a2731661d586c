import { cutEnd } from "../../protocol/playwright-error-text.ts";
import type { RequestLine } from "../../protocol/request-line-schema.ts";
import { LineWalker, ORDINARY } from "./line-walker.ts";
import type { Place } from "./store.ts";
import { SLACK } from "./value-walker.ts";

/** Takes secrets out. What it gives depends on the value and the store alone, and it never changes the store. */
export class Redactor extends LineWalker {
  override request(request: RequestLine): RequestLine {
    this.scrubbed = false;
    const kept = super.request(request);
    return this.scrubbed ? { ...kept, scrubbed: true } : kept;
  }

  /** Redacts text that goes elsewhere than the log. */
  text(text: string, limit = ORDINARY.string): string {
    return cutEnd(this.message(text.slice(0, limit + SLACK)), limit);
  }

  protected takes(value: string, name: string, place: Place): boolean {
    if (this.store.isCredential(value, name, place)) return true;
    const isKnown = this.store.isSecretAt(value, name, place);
    this.scrubbed ||= isKnown;
    return isKnown;
  }

  protected scrub(text: string): string {
    const kept = this.store.scrub(text);
    this.scrubbed ||= kept !== text;
    return kept;
  }
}

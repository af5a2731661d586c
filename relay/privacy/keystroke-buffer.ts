import { MIN_SECRET_LENGTH } from "../../protocol/redact/scrubber.ts";
import type { Tab } from "../tabs/tab.ts";
import type { PrivacyGate } from "./privacy-gate.ts";
import type { SecretStore } from "./store.ts";

const IDLE_MS = 3000;
const MAX_HELD = 4096;
/** So many decided keys are read again with the next ones, since a secret may go on across calls. */
const CONTEXT = 256;
/** The issuer's digits say little, and the check digit comes too late for keys that are each a call. */
const BEGINS_CARD = /(?<!\d ?)[2-6](?: ?\d){5,18}$/;

interface Key {
  text: string;
  isSecret: boolean;
  /** A key that has been decided has no `release`. */
  release?: ((keep: boolean) => void) | undefined;
}

const textOf = (keys: Key[]): string => keys.map(({ text }) => text).join("");

/**
 * A secret that is typed one key at a time into an ordinary field is in no single line, so scrubbing would miss it. This
 * holds back one tab's keys until their run ends, and reads them as one text.
 */
export class KeystrokeBuffer {
  readonly #tab: Tab;
  readonly #gate: Pick<PrivacyGate, "released" | "secretsIn">;
  readonly #secrets: SecretStore;
  #keys: Key[] = [];
  /** The latest keys, for as long as they spell the start of a known secret. */
  readonly #begun: Key[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(tab: Tab, gate: Pick<PrivacyGate, "released" | "secretsIn">, secrets: SecretStore) {
    this.#tab = tab;
    this.#gate = gate;
    this.#secrets = secrets;
  }

  /** Whether the key may stay on record. */
  push(text: string): Promise<boolean> {
    return new Promise((release) => {
      const key = { text, isSecret: false, release };
      const begun = this.#begun;
      this.#keys.push(key);
      begun.push(key);
      while (begun.length > CONTEXT || (begun.length > 0 && !this.#secrets.beginsSecret(textOf(begun)))) begun.shift();
      // Four characters of a secret are as many as are searched for, so they go whether or not the rest follows.
      if (begun.length >= MIN_SECRET_LENGTH) for (const each of begun) each.isSecret = true;
      if (this.#keys.length > MAX_HELD) this.#decide();
      this.#timer = (this.#timer?.refresh() ?? setTimeout(() => this.flush(), IDLE_MS)).unref();
    });
  }

  /** `isAlone` is for a key that is a call of its own, with the rest of a secret perhaps yet to come. */
  flush(isAlone = false): void {
    const last = this.#keys.at(-1);
    if (!last || last.text === "\n") return;
    if (!isAlone) this.#keys.push({ text: "\n", isSecret: false });
    else last.isSecret ||= this.#beginsPassword() || BEGINS_CARD.test(textOf(this.#keys));
    const released = this.#gate.released(this.#tab);
    if (released) void released.then(() => this.#decide());
    else this.#decide();
  }

  /** A key or two begin one of the many random tokens by chance. */
  #beginsPassword(): boolean {
    const text = textOf(this.#begun);
    return text !== "" && this.#secrets.beginsSecret(text, { passwordsAlone: text.length < MIN_SECRET_LENGTH - 1 });
  }

  #decide(): void {
    if (!this.#keys.some(({ release }) => release)) return;
    const spans = this.#gate.secretsIn(textOf(this.#keys));
    let at = 0;
    for (const key of this.#keys) {
      key.release?.(!key.isSecret && !spans.some(([start, end]) => start <= at && at < end));
      key.release = undefined;
      at += key.text.length;
    }
    this.#keys = this.#keys.slice(-CONTEXT);
  }
}

import { MIN_SECRET_LENGTH } from "../../protocol/redact/scrubber.ts";
import type { SecretStore } from "./store.ts";

const IDLE_MS = 3000;
const MAX_HELD = 4096;

/**
 * A known secret typed again, one key at a time, into an ordinary field is in no single line, so scrubbing would
 * miss it. This holds back the keys of one tab for as long as they spell the start of a secret.
 */
export class KeyRun {
  readonly #secrets: SecretStore;
  /** The latest keys, which begin a secret. `release` is absent from those whose fate is settled. */
  #keys: { text: string; release?: (keep: boolean) => void }[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(secrets: SecretStore) {
    this.#secrets = secrets;
  }

  /** Whether the key may stay on record. */
  push(text: string): Promise<boolean> {
    return new Promise((release) => {
      this.#keys.push({ text, release });
      if (this.#secrets.isFull) this.#settle(false);
      while (this.#keys.length > 0 && !this.#secrets.beginsSecret(this.#text)) this.#dropOldest();
      if (this.#keys.length > MAX_HELD) this.#dropOldest();
      // Four characters of a secret are as many as are searched for, so they go whether or not the rest follows.
      if (this.#text.length >= MIN_SECRET_LENGTH) this.#settle(false);
      clearTimeout(this.#timer);
      if (this.#keys.length > 0) this.#timer = setTimeout(() => this.flush(), IDLE_MS).unref();
    });
  }

  /** Decides the keys still held. `alone` withholds them: each is a call of its own, with the rest yet to come. */
  flush(alone = false): void {
    this.#settle(!alone);
  }

  get #text(): string {
    return this.#keys.map(({ text }) => text).join("");
  }

  #dropOldest(): void {
    this.#keys.shift()?.release?.(true);
  }

  #settle(keep: boolean): void {
    for (const key of this.#keys) key.release?.(keep);
    this.#keys = this.#keys.map(({ text }) => ({ text }));
  }
}

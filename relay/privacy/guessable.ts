import { MIN_SECRET_LENGTH } from "../../protocol/redact/scrubber.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import { mapFieldValues } from "./field-values.ts";

const MAX_PLACES = 64;
/** In a request, a shorter value is too often a quantity for its being there to mean anything. */
const MIN_SENT_LENGTH = 3;

/** Whether an app could have this text among its own words, paths and numbers. */
export function isGuessable(value: string): boolean {
  if (value.length < MIN_SECRET_LENGTH) return true;
  if (/^\d+$/.test(value))
    return (
      value.length <= 5 ||
      (/^(\d{1,3})\1+$/.test(value.slice(0, 10)) && value.length <= 10) ||
      "01234567890 9876543210".includes(value)
    );
  const isOneWord = /^(\p{Lu}?\p{Ll}{3,10}|\p{Lu}{4,10}|[Aa]dministrator)$/u.test(value);
  return (
    isOneWord &&
    /^[a-z]+$/i.test(value) &&
    /[aeiouy]/i.test(value) &&
    !/[^aeiouy]{5}|q[^uw]|[jxz][^aeiouy]{2}/i.test(value)
  );
}

/** Test accounts often have one word for both user name and password. */
export function namesUser(name: string): boolean {
  return (
    /user|login|e-?mail|account|name|^(u|id)$/i.test(name) && !/pass|pw|code|pin\b|secret|token|key|card/i.test(name)
  );
}

const placeOf = (name: string): string => name.toLowerCase().replace(/[^\p{L}\d]/gu, "");

interface Secret {
  /** The keys and labels under which it is the secret, and no word of the app's. */
  places: Set<string>;
  /** The fields that hold it now, each after its tab's id. */
  holders: Set<string>;
  releasedAt: number;
}

/**
 * Secrets such as `admin` or `737`. Searching for one would spoil the log, and what is left around each gap would give
 * it away. So it is withheld by place: under its field's own names, and under any name that the page sends or shows
 * it by while the field holds it.
 */
export class GuessableSecrets {
  /** A value leaves when one more key extends it. The store bounds how many there are. */
  readonly #secretsByValue = new Map<string, Secret>();
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  has(value: string): boolean {
    return this.#secretsByValue.has(value);
  }

  add(value: string): void {
    this.#secretsByValue.set(value, { places: new Set(), holders: new Set(), releasedAt: performance.now() });
  }

  delete(value: string): boolean {
    return this.#secretsByValue.delete(value);
  }

  hold(value: string, tab: string, field: string, names: readonly string[]): void {
    const secret = this.#secretsByValue.get(value);
    if (!secret) return;
    secret.holders.add(`${tab} ${field}`);
    for (const name of names) this.#addPlace(secret, name);
  }

  /** One of a tab's fields, or all of them, hold what they did no more. */
  release(tab: string, field?: string): void {
    for (const secret of this.#secretsByValue.values()) {
      for (const holder of secret.holders) {
        if (field === undefined ? !holder.startsWith(`${tab} `) : holder !== `${tab} ${field}`) continue;
        secret.holders.delete(holder);
        secret.releasedAt = performance.now();
      }
    }
  }

  /** The values that a field has held at any time from `time` on. */
  heldSince(time: number): string[] {
    return [...this.#secretsByValue].flatMap(([value, secret]) => (wasHeld(secret, time) ? value : []));
  }

  /** A script sent this value under this name at `time`. */
  noteSent(name: string, value: string, time: number): void {
    if (value.length >= MIN_SENT_LENGTH) this.#noteSeen(name, value, time);
  }

  /** A page was described by this text, at `time` or later. */
  noteShown(text: string, time: number): void {
    if (this.#secretsByValue.size === 0) return;
    mapFieldValues(text, ([name = ""], value) => {
      this.#noteSeen(name, value, time);
      return undefined;
    });
  }

  isAt(name: string, value: string): boolean {
    return this.#secretsByValue.get(value)?.places.has(placeOf(name)) ?? false;
  }

  scrub(text: string): string {
    if (this.#secretsByValue.size === 0) return text;
    return mapFieldValues(
      text,
      (names, value) => (names.some((name) => this.isAt(name, value)) ? REDACTED : undefined),
      true,
    );
  }

  #noteSeen(name: string, value: string, time: number): void {
    const secret = this.#secretsByValue.get(value);
    if (secret && wasHeld(secret, time) && !namesUser(name)) this.#addPlace(secret, name);
  }

  #addPlace({ places }: Secret, name: string): void {
    if (places.has(placeOf(name)) || places.size >= MAX_PLACES) return;
    places.add(placeOf(name));
    this.#onChange();
  }
}

const wasHeld = ({ holders, releasedAt }: Secret, time: number): boolean => holders.size > 0 || releasedAt >= time;

import { RecentSet } from "../../common/recent-set.ts";
import { MIN_SECRET_LENGTH } from "../../protocol/redact/scrubber.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import { mapFieldValues } from "./field-values.ts";

const MAX_PLACES = 64;
/** In a request, a shorter value is too often a quantity for its being there to mean anything. */
const MIN_SENT_LENGTH = 3;

const MAX_LOGGED = 16_384;
const COMMON_WORD =
  /^(admin(istrator)?|pass(word|wd)?|secret|test(er|ing)?|user|guest|root|demo|default|login|welcome|manager|master|system|access|public|private|student|teacher|customer|example|sample|staff|support|operator|owner|editor|account|home|hello)$/i;
/** A longer text is no word or user name of the app's. */
const SHORT_WORD = /(?<![\p{L}\d])[\p{L}\d]{4,12}(?![\p{L}\d])/gu;
/** Keys whose values are the app's own words, as in `grant_type=password`. */
const NAMES_A_CHOICE = /(type|kind|role|section|tab|view|page|mode|method|action|scope|field|step|provider)$/i;

/** Whether any app could have this text among its own words, paths and numbers. */
export function isGuessable(value: string): boolean {
  if (value.length < MIN_SECRET_LENGTH) return true;
  if (/^\d+$/.test(value))
    return (
      value.length <= 5 ||
      (/^(\d{1,3})\1+$/.test(value.slice(0, 10)) && value.length <= 10) ||
      "01234567890 9876543210".includes(value)
    );
  return COMMON_WORD.test(value);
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
  /** Words, and pairs of a URL's query, that are on record. A gap in their place later would show what it hides. */
  readonly #logged = new RecentSet<string>(MAX_LOGGED);
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  has(value: string): boolean {
    return this.#secretsByValue.has(value);
  }

  wasLogged(value: string): boolean {
    return this.#logged.has(value);
  }

  /** The text of a page or a URL, as it has gone on record. */
  noteLogged(text: string): void {
    for (const word of text.match(SHORT_WORD) ?? []) this.#logged.add(word);
    for (const pair of text.match(/(?<=[?&#])\w{1,40}=\w{1,13}\b/g) ?? []) this.#logged.add(pair);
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
    if (!secret || !wasHeld(secret, time)) return;
    if (!namesUser(name) && !NAMES_A_CHOICE.test(name) && !this.wasLogged(`${name}=${value}`))
      this.#addPlace(secret, name);
  }

  #addPlace({ places }: Secret, name: string): void {
    if (places.has(placeOf(name)) || places.size >= MAX_PLACES) return;
    places.add(placeOf(name));
    this.#onChange();
  }
}

const wasHeld = ({ holders, releasedAt }: Secret, time: number): boolean => holders.size > 0 || releasedAt >= time;

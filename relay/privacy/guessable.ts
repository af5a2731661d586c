import { RecentSet } from "../../common/recent-set.ts";
import { mapUrlValues } from "../../protocol/redact/named-values.ts";
import { namesUser, VOCABULARY } from "../../protocol/redact/credential-names.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { MIN_SECRET_LENGTH, replaceSpans, type Span } from "../../protocol/redact/scrubber.ts";
import { isWordLike } from "../../protocol/redact/value-shapes.ts";
import { mapFieldValues } from "./snapshot-field-values.ts";

const MAX_PLACES = 64;
/** In a request, a shorter value is too often a quantity for its being there to mean anything. */
const MIN_SENT_LENGTH = 3;
/** A page may empty the field before it says what was in it. */
const SAID_WITHIN_MS = 5000;
/** So many characters beside a secret tell the place from others. */
const CONTEXT = 12;

const MAX_LOGGED = 16_384;
const COMMON_WORD =
  /^(admin(istrator)?|pass(word|wd)?|secret|test(er|ing)?|user|guest|root|demo|default|login|welcome|manager|master|system|access|public|private|student|teacher|customer|example|sample|staff|support|operator|owner|editor|account|home|hello)$/i;
/** A longer text is no word or user name of the app's. */
const MAX_WORD = 12;
const SHORT_WORD = /(?<![\p{L}\d])[\p{L}\d]{3,12}(?![\p{L}\d])/gu;
const UUID_IN_PATH = /\/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;
const PATH_STEP = /(?<!\w)(?=(\w{0,40}\/\w{3,12})\b)/g;
/** Keys whose values are the app's own words, as in `grant_type=password`. */
const NAMES_A_CHOICE = /(type|kind|role|section|tab|view|page|mode|method|action|scope|field|step|provider)$/i;

/** Whether any app could have this text among its own words, paths and numbers. */
export function isGuessable(value: string): boolean {
  if (value.length < MIN_SECRET_LENGTH) return true;
  if (!/^\d+$/.test(value)) return COMMON_WORD.test(value);
  return (
    value.length <= 5 ||
    (value.length <= 10 && /^(\d{1,3})\1+$/.test(value)) ||
    "01234567890 9876543210".includes(value)
  );
}

const placeOf = (name: string): string => name.toLowerCase().replace(/[^\p{L}\d]/gu, "");
/** Tools quote a message, and escape the quotes within it. */
const contextOf = (text: string): string => text.toLowerCase().replace(/[\\\s]/g, "");
const wordsIn = (text: string): Iterable<RegExpExecArray> =>
  text.matchAll(/(?<![a-z\d]|\d[.,])[a-z\d]{3,12}(?![a-z\d]|[.,]\d)/gi);

interface Secret {
  /** The keys and labels under which it is the secret, and no word of the app's. */
  places: Set<string>;
  /** What stands on each side of it where the page has put it into a message or a path. */
  phrases: { before: string; after: string }[];
  /** The fields that hold it now, each after its tab's id. */
  holders: Set<string>;
  releasedAt: number;
}

/**
 * Secrets such as `admin` or `737`. Searching for one would spoil the log, and what is left around each gap would give
 * it away. So it is withheld by place: under its field's own names, and wherever the page sends or shows it while the
 * field holds it.
 */
export class GuessableSecrets {
  /** A value leaves when one more key extends it. The store bounds how many there are. */
  readonly #secretsByValue = new Map<string, Secret>();
  /** The secrets that have phrases are also found by their value in lower case. */
  readonly #phrasedByWord = new Map<string, Secret>();
  /** Words, steps of a path and pairs of a query that are on record. A gap in their place later would show what it hides. */
  readonly #logged = new RecentSet<string>(MAX_LOGGED);
  readonly #typed = new RecentSet<string>(MAX_LOGGED);
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  has(value: string): boolean {
    return this.#secretsByValue.has(value);
  }

  /** Whether any app could have this text as its own, or this one has shown that it does. */
  couldBeApps(value: string): boolean {
    return isGuessable(value) || ((this.#logged.has(value) || this.#typed.has(value)) && isWordLike(value));
  }

  /** A UUID that a path on record has is an id of the app's. */
  isLoggedId(value: string): boolean {
    return this.#logged.has(`/${value}`);
  }

  isTyped(value: string): boolean {
    return this.#typed.has(value);
  }

  /** The text of a page or a URL as it has gone on record. */
  noteLogged(text: string): void {
    for (const word of text.match(SHORT_WORD) ?? []) this.#logged.add(word);
    for (const pair of text.match(/(?<=[?&#])\w{1,40}=\w{1,13}\b/g) ?? []) this.#logged.add(pair);
    for (const id of text.match(UUID_IN_PATH) ?? []) this.#logged.add(id);
    this.notePaths(text);
  }

  notePaths(text: string): void {
    for (const [, step = ""] of text.matchAll(PATH_STEP)) this.#logged.add(step);
  }

  /** Text in an ordinary field, which may be a user name, or which turns out to be none. */
  noteTyped(text: string, isThere = true): void {
    const [name = ""] = text.split("@");
    if (!isThere) this.#typed.delete(name);
    else if (name.length <= MAX_WORD) this.#typed.add(name);
  }

  add(value: string): void {
    this.#secretsByValue.set(value, {
      places: new Set(),
      phrases: [],
      holders: new Set(),
      releasedAt: performance.now(),
    });
  }

  delete(value: string): boolean {
    if (this.has(value)) this.#phrasedByWord.delete(value.toLowerCase());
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

  /** A script made up this URL at `time`. A word that leads a path, or that more of it follows, is the app's own. */
  noteSentUrl(url: string, time = performance.now()): void {
    if (this.#secretsByValue.size === 0) return;
    mapUrlValues(url, true, (value, name) => {
      this.noteSent(name, value, time);
      return value;
    });
    const path = url.replace(/^\w+:\/\/[^/]*|\?[^#]*/g, "");
    this.#notePhrases(path, time, (before, word) => {
      const parent = /(\w*)[/#]$/.exec(before)?.[1];
      if (parent === undefined || namesUser(parent) || this.#logged.has(`${parent}/${word}`)) return false;
      const isLast = path.length - before.length - word.length <= 1;
      return /^\d+$/.test(word) || (parent !== "" && isLast && !this.#typed.has(word) && !saysSecret(word));
    });
  }

  /** A dialog's message. A word counts where it is quoted, labelled or all that is said. */
  noteSaid(message: string): void {
    this.#notePhrases(message.slice(0, 4096), performance.now() - SAID_WITHIN_MS, (before, word) => {
      const label = before.slice(-2 * CONTEXT).replace(/.*[,.;\n]/s, "");
      if (/^\d+$/.test(word) || word === message.trim()) return true;
      const isLabelled = saysSecret(label.split(" ").slice(-3).join(" ")) && !saysSecret(word);
      return !namesUser(label) && (isLabelled || /[:=："'“„«「] ?$/.test(label));
    });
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

  spansIn(text: string): Span[] {
    if (this.#phrasedByWord.size === 0) return [];
    return [...wordsIn(text)].flatMap(({ 0: word, index }): Span[] => {
      const phrases = this.#phrasedByWord.get(word.toLowerCase())?.phrases;
      if (!phrases) return [];
      const [before, after] = sidesOf(text, index, word);
      const isThere = phrases.some((phrase) => before.endsWith(phrase.before) && after.startsWith(phrase.after));
      return isThere ? [[index, index + word.length]] : [];
    });
  }

  scrub(text: string): string {
    if (this.#secretsByValue.size === 0) return text;
    return mapFieldValues(replaceSpans(text, this.spansIn(text)), (names, value) =>
      names.some((name) => this.isAt(name, value)) ? REDACTED : undefined,
    );
  }

  #notePhrases(text: string, time: number, isSecret: (before: string, word: string) => boolean): void {
    const heldByWord = new Map(
      this.heldSince(time).map((value) => [value.toLowerCase(), this.#secretsByValue.get(value)]),
    );
    for (const { 0: word, index } of heldByWord.size > 0 ? wordsIn(text) : []) {
      const secret = heldByWord.get(word.toLowerCase());
      if (!secret || secret.phrases.length >= MAX_PLACES || !isSecret(text.slice(0, index), word)) continue;
      const [before, after] = sidesOf(text, index, word);
      // A path's start is no edge of the URL, and what follows a secret often changes.
      const lead = before.replace(/^"(?=.)/, "").slice(-CONTEXT);
      const phrase = { before: lead, after: lead === '"' ? after.slice(0, CONTEXT) : "" };
      if (secret.phrases.some((known) => known.before === phrase.before && known.after === phrase.after)) continue;
      secret.phrases.push(phrase);
      this.#phrasedByWord.set(word.toLowerCase(), secret);
      this.#onChange();
    }
  }

  #noteSeen(name: string, value: string, time: number): void {
    const secret = this.#secretsByValue.get(value);
    if (!secret || !wasHeld(secret, time)) return;
    if (!namesUser(name) && !NAMES_A_CHOICE.test(name) && !this.#logged.has(`${name}=${value}`))
      this.#addPlace(secret, name);
  }

  #addPlace({ places }: Secret, name: string): void {
    if (places.has(placeOf(name)) || places.size >= MAX_PLACES) return;
    places.add(placeOf(name));
    this.#onChange();
  }
}

const wasHeld = ({ holders, releasedAt }: Secret, time: number): boolean => holders.size > 0 || releasedAt >= time;

const saysSecret = (text: string): boolean =>
  VOCABULARY.lastEnd(["password", "code", "answer", "token"], VOCABULARY.asWords(text)) >= 0;

/** The edges of a text count as quotes, so that a message is the same by itself and where a tool quotes it. */
function sidesOf(text: string, index: number, word: string): [string, string] {
  const [start, end] = [Math.max(0, index - 4 * CONTEXT), index + word.length];
  return [contextOf(`"${text.slice(start, index)}`), contextOf(`${text.slice(end, end + 4 * CONTEXT)}"`)];
}

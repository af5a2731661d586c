import { RecentSet } from "../../common/recent-set.ts";
import { MIN_SECRET_LENGTH, Scrubber } from "../../protocol/redact/scrubber.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import type { Limits } from "../limits.ts";
import type { FieldValue } from "../page/reports.ts";
import { GuessableSecrets, isGuessable, namesUser } from "./guessable.ts";
import { searchableParts, tokensIn } from "./tokens.ts";

const MAX_RECENT = 4096;
const MAX_RECENT_LENGTH = 256;
const MAX_TOKEN_LENGTH = 2048;
const MIN_SEEDED_LENGTH = 8;
/** A longer password is no user name too. */
const MAX_USER_NAME_LENGTH = 12;

/** The values that must not be written down. They live in memory and nowhere else. */
export class SecretStore {
  readonly guessable = new GuessableSecrets(() => this.#version++);
  /** Hears each value that a secret field reports. */
  onField: ((value: string) => void) | undefined;
  readonly #limits: Pick<Limits, "secrets" | "secretCharacters">;
  readonly #onFull: () => void;
  readonly #scrubber = new Scrubber();
  /**
   * Each secret, and the one field it is still being typed into, if so. A value leaves only when the next key
   * extends it: otherwise "hunte", on its way to "hunter2", would be scrubbed from every line and give itself away.
   */
  readonly #typingFieldBySecret = new Map<string, string | undefined>();
  readonly #beginnings = new RecentSet<string>(MAX_RECENT);
  readonly #typedInClear = new RecentSet<string>(MAX_RECENT);
  /** Sites hand out new tokens all the time, so the one unseen for longest makes room and none fills the store. */
  readonly #tokens = new RecentSet<string>(MAX_RECENT, (token) => this.#scrubber.remove(token));
  #characters = 0;
  #isFull = false;
  #version = 0;

  constructor(limits: Pick<Limits, "secrets" | "secretCharacters">, onFull: () => void = () => {}) {
    this.#limits = limits;
    this.#onFull = onFull;
  }

  /** Changes whenever the same text might scrub differently. */
  get version(): number {
    return this.#version;
  }

  /** A secret went unrecorded for lack of room, so no free text is safe any more. */
  get isFull(): boolean {
    return this.#isFull;
  }

  /** A value that is to be scrubbed wherever it stands, however common it is. */
  learn(value: string): void {
    this.#add(value, false);
  }

  /** A token of tabtrail's own that opens nothing any more. Kept, they would fill the store over many episodes. */
  forget(token: string): void {
    if (!this.#typingFieldBySecret.delete(token)) return;
    this.#characters -= token.length;
    this.#scrubber.remove(token);
    this.#version++;
  }

  /** A cookie or a stored item that the harness put there. A short setting, a word or a path would spoil the log. */
  learnSeeded(value: string, name: string): void {
    this.learnCredential(value, name);
    const isSearchable = value.length >= MIN_SEEDED_LENGTH && value.length <= MAX_TOKEN_LENGTH;
    if (isSearchable && !isGuessable(value) && !/^(\/|https?:|[A-Z]?[a-z]{1,12}$)/.test(value)) this.#learnToken(value);
  }

  /** Text that went into a secret field or a prompt, or may have. */
  learnTyped(value: string, tab = ""): void {
    this.#add(value, this.isGuessable(value));
    this.guessable.hold(value, tab, "", []);
  }

  learnField({ key, kind, value, names, mayGrow, bytes }: FieldValue, tab: string): void {
    if (mayGrow) this.#dropUnfinished(Array.from(value).slice(0, -1).join(""), key);
    this.#add(value, this.isGuessable(value), mayGrow && key);
    this.onField?.(value);
    // The field's own report takes over from what was typed, and from what it held before.
    for (const holder of ["", key]) this.guessable.release(tab, holder);
    this.guessable.hold(value, tab, key, kind === "password" ? [...names, kind] : names);
    if (bytes === undefined) return;
    const encoded = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
    this.learn(bytes);
    this.learn(bytes.replace(/[^\w*.-]/g, (byte) => (byte === " " ? "+" : encoded(byte))));
  }

  /** A value that was withheld under this name, as a cookie, a header or a key's. */
  readonly learnCredential = (value: string, name: string): void => {
    if (!value.includes(REDACTED)) for (const part of searchableParts(value, name)) this.#learnToken(part);
  };

  /** Text that is on record as typed into an ordinary field. Scrubbing it later would show that it is a secret too. */
  noteTypedInClear(text: string): void {
    const [name = ""] = text.split("@");
    if (name.length <= MAX_USER_NAME_LENGTH) this.#typedInClear.add(name);
  }

  /** A script has made up this URL just now. */
  noteSentUrl(url: string): void {
    for (const query of url.split(/[?#]/).slice(1))
      for (const [name, value] of new URLSearchParams(query)) this.guessable.noteSent(name, value, performance.now());
  }

  /** Whether a request's whole value under this name is a secret, or was one on its way to being typed. */
  isSecretValue(name: string, value: string): boolean {
    if (this.guessable.has(value)) return this.guessable.isAt(name, value);
    const wasBeginning = value.length >= MIN_SECRET_LENGTH && this.#beginnings.has(value) && !namesUser(name);
    // Shorter values, such as a quantity, match by chance too often.
    return wasBeginning || (value.length >= MIN_SECRET_LENGTH - 1 && this.has(value));
  }

  scrub(text: string): string {
    return this.scrubKnown(text, tokensIn(text));
  }

  /** Looks for no new tokens besides those given. */
  scrubKnown(text: string, tokens: readonly string[] = []): string {
    if (this.#isFull && text !== "") return REDACTED;
    // Learned before anything is replaced, so that no gap hides a token's form.
    for (const token of tokens) this.#learnToken(token);
    return this.guessable.scrub(this.#scrubber.scrub(text));
  }

  /** Whether this whole value is a secret, however short. */
  has(value: string): boolean {
    return this.#isFull || this.#typingFieldBySecret.has(value);
  }

  /** Whether some secret that is searched for begins with `text`. */
  beginsSecret(text: string): boolean {
    for (const secret of this.#typingFieldBySecret.keys()) {
      if (secret.length >= MIN_SECRET_LENGTH && secret.startsWith(text) && !this.guessable.has(secret)) return true;
    }
    return [...this.#tokens].some((token) => token.startsWith(text));
  }

  /** Whether a secret of this value is withheld by its place, and not searched for. */
  readonly isGuessable = (value: string): boolean =>
    isGuessable(value) || this.#typedInClear.has(value) || this.guessable.wasLogged(value);

  /** `typingField` names the field when the value came from one more key and may yet grow. */
  #add(value: string, guessable: boolean, typingField?: string): void {
    if (value.trim() === "") return;
    if (this.#typingFieldBySecret.has(value)) {
      if (this.#typingFieldBySecret.get(value) !== typingField) this.#typingFieldBySecret.set(value, undefined);
      return;
    }
    this.#version++;
    const { secrets, secretCharacters } = this.#limits;
    if (this.#typingFieldBySecret.size >= secrets || this.#characters + value.length > secretCharacters) {
      if (!this.#isFull) this.#onFull();
      this.#isFull = true;
      return;
    }
    this.#typingFieldBySecret.set(value, typingField);
    this.#characters += value.length;
    this.#scrubber.add(value, { base64Alone: guessable });
    if (guessable) this.guessable.add(value);
  }

  #learnToken(token: string): void {
    for (let start = 0; start < token.length; start += MAX_TOKEN_LENGTH) {
      const part = token.slice(Math.max(0, Math.min(start, token.length - MAX_TOKEN_LENGTH)), start + MAX_TOKEN_LENGTH);
      const isNew = !this.#tokens.has(part);
      this.#tokens.add(part);
      if (!isNew) continue;
      this.#scrubber.add(part);
      this.#version++;
    }
  }

  #dropUnfinished(value: string, field: string): void {
    if (this.#typingFieldBySecret.get(value) !== field) return;
    this.#typingFieldBySecret.delete(value);
    this.#characters -= value.length;
    this.#scrubber.remove(value, { base64Alone: this.guessable.delete(value) });
    if (value.length <= MAX_RECENT_LENGTH) this.#beginnings.add(value);
  }
}

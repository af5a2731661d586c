import { RecentSet, setRecent } from "../../common/recent-set.ts";
import {
  isCredential,
  isHiddenToken,
  isTokenInCode,
  namesCredential,
  namesUser,
  searchableParts,
} from "../../protocol/redact/credential-names.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { MIN_SECRET_LENGTH, Scrubber, type Span } from "../../protocol/redact/scrubber.ts";
import { isEmail, isWordLike } from "../../protocol/redact/value-shapes.ts";
import { tokensIn } from "../../protocol/redact/find-tokens.ts";
import type { Limits } from "../limits.ts";
import type { FieldValue } from "../page/watcher-messages.ts";
import { GuessableSecrets } from "./guessable.ts";

/**
 * Where a named value stands. A `credential` is a cookie's, a header's or a login's. `sent` is in a request, and `answer` in
 * what a site gave back. `hidden` is in a field that no visitor sees, and `code` in a script that a site served.
 */
export type Place = "credential" | "sent" | "answer" | "hidden" | "code" | "text" | "argument";

interface Secret {
  /** The episode that it was last seen in. One that the user gave has none, and never makes room. */
  episode: number | undefined;
  /**
   * The one field that it is still being typed into, if so. It leaves when the next key extends it: otherwise "hunte", on
   * its way to "hunter2", would be scrubbed from every line and give itself away.
   */
  typingField?: string | undefined;
  /** The secret in upper and in lower case. */
  variants: string[];
}

const MAX_RECENT = 4096;
const MAX_RECENT_LENGTH = 256;
const MAX_PASSWORD_LENGTH = 30;
const MAX_TOKEN_LENGTH = 2048;

/** The values that must not be written down. They live in memory and nowhere else. */
export class SecretStore {
  readonly guessable = new GuessableSecrets(() => this.#version++);
  /** Hears each value that a secret field reports. */
  onField: ((value: string) => void) | undefined;
  onFull: (() => void) | undefined;
  readonly #limits: Pick<Limits, "secrets" | "secretCharacters">;
  readonly #scrubber = new Scrubber();
  /** The one that was seen longest ago comes first. */
  readonly #secretsByValue = new Map<string, Secret>();
  readonly #beginnings = new RecentSet<string>(MAX_RECENT);
  readonly #misplaced = new RecentSet<string>(MAX_RECENT);
  /** Sites hand out new tokens all the time, so the one unseen for longest makes room and none fills the store. */
  readonly #tokens = new RecentSet<string>(MAX_RECENT, (token) => this.#scrubber.remove(token));
  /** What the user has said is no secret, and so is no token whatever its shape. */
  readonly #plain = new RecentSet<string>(MAX_RECENT);
  /** The user has said of these keys, in lower case, that their values are secret or that they are not. */
  readonly #isSecretByKey = new Map<string, boolean>();
  #characters = 0;
  #episode = 0;
  #fullUntil: "reset" | "stop" | undefined;
  #version = 0;

  constructor(limits: Pick<Limits, "secrets" | "secretCharacters">) {
    this.#limits = limits;
  }

  /** Changes whenever the same text might be redacted differently. */
  get version(): number {
    return this.#version;
  }

  /** A secret went unrecorded for lack of room, so no free text is safe. */
  get isFull(): boolean {
    return this.#fullUntil !== undefined;
  }

  /** The browser is a new one. Earlier episodes' secrets stay until their room is needed. */
  beginEpisode(): void {
    this.#episode++;
    this.#version++;
    if (this.#fullUntil === "reset") this.#fullUntil = undefined;
    else if (this.isFull) this.onFull?.();
  }

  /** A value that the user gave. It is scrubbed wherever it stands, however common it is. */
  learn(value: string): void {
    if (this.guessable.has(value)) this.forget(value);
    this.#add(value, false, { episode: undefined });
  }

  forget(value: string): void {
    const secret = this.#secretsByValue.get(value);
    if (!secret) return;
    this.#secretsByValue.delete(value);
    this.#characters -= value.length;
    this.#scrubber.remove(value, { base64Alone: this.guessable.delete(value) });
    for (const variant of secret.variants) this.#scrubber.remove(variant);
    this.#version++;
  }

  withholdKey(name: string): void {
    this.#isSecretByKey.set(name.toLowerCase(), true);
  }

  keepKey(name: string): void {
    this.#isSecretByKey.set(name.toLowerCase(), false);
  }

  /** A value that the user has said is no secret. */
  keep(value: string): void {
    for (const part of [value, ...tokensIn(value), ...searchableParts(value, "token")]) {
      if (part.length <= MAX_TOKEN_LENGTH) this.#plain.add(part);
      if (!this.#tokens.delete(part)) continue;
      this.#scrubber.remove(part);
      this.#version++;
    }
  }

  /** Text that went into a secret field or a prompt, or may have. */
  learnTyped(value: string, tab = ""): void {
    this.#add(value, this.isGuessable(value), { episode: this.#episode });
    this.guessable.hold(value, tab, "", []);
  }

  learnField({ key, kind, value, names, mayGrow, bytes, paths }: FieldValue, tab: string): void {
    this.guessable.notePaths(paths ?? "");
    const shorter = Array.from(value).slice(0, -1).join("");
    if (mayGrow && this.#secretsByValue.get(shorter)?.typingField === key) {
      this.forget(shorter);
      if (shorter.length <= MAX_RECENT_LENGTH) this.#beginnings.add(shorter);
    }
    const episode = this.#episode;
    this.#add(value, this.isGuessable(value), { episode, typingField: mayGrow && key });
    this.onField?.(value);
    // The field's own report takes over from what was typed, and from what it held before.
    for (const holder of ["", key]) this.guessable.release(tab, holder);
    this.guessable.hold(value, tab, key, kind === "password" ? [...names, kind] : names);
    if (bytes === undefined) return;
    const encoded = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
    const sent = bytes.replace(/[^\w*.-]/g, (byte) => (byte === " " ? "+" : encoded(byte)));
    for (const form of [bytes, sent]) this.#add(form, false, { episode });
  }

  /** The start of a password, as a page saw it key by key in the wrong field. */
  learnBeginning(text: string): void {
    if (text.length < MIN_SECRET_LENGTH - 1 || this.guessable.isTyped(text)) return;
    this.#misplaced.add(text);
    this.#version++;
    if (!isWordLike(text)) this.learnTokens([text]);
  }

  /** What was taken for a user name too turns out to be the password alone. */
  judgeAgain(value: string): void {
    if (!this.guessable.has(value) || this.guessable.couldBeApps(value)) return;
    this.forget(value);
    this.learnTyped(value);
  }

  /** Learns what is worth searching for of a value that is withheld where it stands. */
  observe(value: string, name: string, place: Place): void {
    const isSecret = this.#isSecretByKey.size > 0 ? this.#isSecretByKey.get(name.toLowerCase()) : undefined;
    if (isSecret === false) this.keep(value);
    else if (this.isCredential(value, name, place) && !value.includes(REDACTED))
      this.learnTokens(searchableParts(value, isSecret || place === "hidden" ? "token" : name));
  }

  learnCredential(value: string, name: string): void {
    this.observe(value, name, "credential");
  }

  /** A cookie or a stored item that the harness put there. Words, a date or a path would spoil the log. */
  learnSeeded(value: string, name: string): void {
    this.learnCredential(value, name);
    // Four words or more may be a passphrase.
    const isShort = value.split(/[\s_-]/).length < 4 && !this.namesCredential(name);
    const isSetting = /^(\/|https?:)/.test(value) || (isShort && (isWordLike(value) || isEmail(value)));
    if (value.length >= 8 && value.length <= MAX_TOKEN_LENGTH && !isSetting && !this.isGuessable(value))
      this.learnTokens([value]);
  }

  learnTokens(tokens: readonly string[]): void {
    for (const token of tokens) {
      for (let start = 0; start < token.length; start += MAX_TOKEN_LENGTH) {
        const part = token.slice(
          Math.max(0, Math.min(start, token.length - MAX_TOKEN_LENGTH)),
          start + MAX_TOKEN_LENGTH,
        );
        if (this.#plain.has(part)) continue;
        const isNew = !this.#tokens.has(part);
        this.#tokens.add(part);
        if (!isNew) continue;
        this.#scrubber.add(part);
        this.#version++;
      }
    }
  }

  namesCredential(name: string): boolean {
    return this.#isSecretByKey.get(name.toLowerCase()) ?? namesCredential(name);
  }

  /** Judges a value by its place, its name and its shape, whether or not it was seen before. */
  isCredential(value: string, name: string, place: Place): boolean {
    const isSecret = this.#isSecretByKey.size > 0 ? this.#isSecretByKey.get(name.toLowerCase()) : undefined;
    if (isSecret !== undefined || place === "argument") return isSecret ?? false;
    if (place === "credential") return true;
    if (this.#plain.has(value) || (place === "hidden" && this.guessable.isLoggedId(value))) return false;
    return (place === "code" ? isTokenInCode : place === "hidden" ? isHiddenToken : isCredential)(name, value);
  }

  /** Whether a whole value under this name is a secret that is too short or too common to be searched for. */
  isSecretAt(value: string, name: string, place: Place): boolean {
    if (place === "argument") return false;
    if (this.guessable.has(value)) return this.guessable.isAt(name, value);
    if (this.#misplaced.has(value)) return true;
    if (place !== "sent" && place !== "answer") return false;
    const wasBeginning = value.length >= MIN_SECRET_LENGTH && this.#beginnings.has(value) && !namesUser(name);
    // Shorter values, such as a quantity, match by chance too often.
    return wasBeginning || (value.length >= MIN_SECRET_LENGTH - 1 && this.has(value));
  }

  scrub(text: string): string {
    return this.isFull && text !== "" ? REDACTED : this.guessable.scrub(this.#scrubber.scrub(text));
  }

  spansIn(text: string): Span[] {
    return this.isFull && text !== ""
      ? [[0, text.length]]
      : [...this.#scrubber.spansIn(text), ...this.guessable.spansIn(text)];
  }

  /** Whether this whole value is a secret, however short. */
  has(value: string): boolean {
    return this.isFull || this.#secretsByValue.has(value);
  }

  /** Whether some secret that is searched for begins with `text`. */
  beginsSecret(text: string, { passwordsAlone = false } = {}): boolean {
    for (const secret of this.#secretsByValue.keys()) {
      const fits = secret.length >= MIN_SECRET_LENGTH && !(passwordsAlone && secret.length > MAX_PASSWORD_LENGTH);
      if (fits && secret.startsWith(text) && !this.guessable.has(secret)) return true;
    }
    return !passwordsAlone && [...this.#tokens].some((token) => token.startsWith(text));
  }

  /** Whether a secret of this value is withheld by its place, and not searched for. */
  readonly isGuessable = (value: string): boolean =>
    this.#secretsByValue.has(value) ? this.guessable.has(value) : this.guessable.couldBeApps(value);

  #add(value: string, isGuessable: boolean, { episode, typingField }: Omit<Secret, "variants">): void {
    if (value.trim() === "") return;
    const known = this.#secretsByValue.get(value);
    if (known) {
      if (known.typingField !== typingField) known.typingField = undefined;
      if (known.episode !== undefined) known.episode = episode;
      return setRecent(this.#secretsByValue, value, known, Number.POSITIVE_INFINITY);
    }
    this.#version++;
    if (!this.#makeRoom(value)) {
      const wasFull = this.isFull;
      if (this.#fullUntil !== "stop") this.#fullUntil = episode === undefined ? "stop" : "reset";
      return wasFull ? undefined : this.onFull?.();
    }
    const cases = isGuessable ? [] : [value.toUpperCase(), value.toLowerCase()];
    const variants = cases.filter((variant) => variant !== value && !this.guessable.couldBeApps(variant));
    this.#secretsByValue.set(value, { episode, typingField, variants });
    this.#characters += value.length;
    this.#scrubber.add(value, { base64Alone: isGuessable });
    for (const variant of variants) this.#scrubber.add(variant);
    if (isGuessable) this.guessable.add(value);
  }

  #makeRoom(value: string): boolean {
    const { secrets, secretCharacters } = this.#limits;
    const fits = (): boolean =>
      this.#secretsByValue.size < secrets && this.#characters + value.length <= secretCharacters;
    for (const [oldest, { episode = this.#episode }] of this.#secretsByValue) {
      if (fits()) break;
      if (episode < this.#episode) this.forget(oldest);
    }
    return fits();
  }
}

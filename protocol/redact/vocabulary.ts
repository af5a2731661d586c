import type { SecretKind } from "../log-line-schemas.ts";
import type { Words } from "./words.ts";

export interface Vocabulary {
  /** A name or a text as the other methods take it: in lower case, with no accents, and one space between words. */
  asWords: (text: string) => string;
  /** Whether a name has a phrase of this kind where the phrase belongs. */
  has(kind: keyof Words, words: string): boolean;
  /** Where the last phrase of these kinds ends, wherever it stands. -1 when there is none. */
  lastEnd: (kinds: readonly (keyof Words)[], words: string) => number;
  /** The kind of secret that a name is for. `null` when it has a secret's word and is about something else. */
  secretKindOf(words: string): SecretKind | "token" | null | undefined;
}

/** Looks names up in the table of words. It also runs in the page, so it can use nothing from outside itself. */
export function vocabulary(languages: readonly Words[]): Vocabulary {
  const LETTER = "[a-zа-я]";
  const KINDS = {
    card: "card",
    code: "code",
    recovery: "code",
    password: "password",
    answer: "other",
    token: "token",
  } as const;
  const patternsByKey = new Map<string, RegExp>();

  // German writes ü as ue where it cannot have accents.
  const fold = (text: string): string =>
    text
      .toLowerCase()
      .normalize("NFKD")
      .replace(/[\u0300-\u036f]|(?<=[aou])e/g, "")
      .normalize("NFC")
      .replaceAll("ß", "ss")
      .replaceAll("ł", "l");

  const asWords = (text: string): string =>
    fold(text.replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})/g, " "))
      .replace(/[^\p{L}\d#]+/gu, " ")
      .trim();

  function sourceOf(phrase: string, isAnchored: boolean): string {
    const bare = phrase.replace(/[$^]/g, "");
    const body = bare
      .replace(/(?<![^ ])\*(?![^ ])/g, "\\S+")
      .replace(/^\*/, "")
      .replaceAll("*", `${LETTER}{0,20}`);
    // Chinese, Japanese and Korean words have no edges to look for.
    const start =
      isAnchored && phrase.startsWith("^") ? "^" : new RegExp(`^${LETTER}`).test(bare) ? `(?<!${LETTER})` : "";
    const end =
      isAnchored && phrase.endsWith("$") ? " ?\\d*$" : new RegExp(`${LETTER}$`).test(bare) ? `(?!${LETTER})` : "";
    return start + body.replaceAll(" ", " ?") + end;
  }

  function patternOf(kinds: readonly (keyof Words)[], isAnchored: boolean): RegExp {
    const key = `${kinds.join()} ${isAnchored}`;
    const known = patternsByKey.get(key);
    if (known) return known;
    const phrases = languages.flatMap((words) => kinds.flatMap((kind) => fold(words[kind]).split(/,\s*/)));
    // The longest comes first, so that "session id" is found whole.
    const sources = phrases.sort((a, b) => b.length - a.length).map((phrase) => sourceOf(phrase, isAnchored));
    const pattern = new RegExp(sources.join("|"), "g");
    patternsByKey.set(key, pattern);
    return pattern;
  }

  const has = (kind: keyof Words, words: string): boolean => words.search(patternOf([kind], true)) >= 0;

  function lastEnd(kinds: readonly (keyof Words)[], words: string): number {
    const last = [...words.matchAll(patternOf(kinds, false))].at(-1);
    return last ? last.index + last[0].length : -1;
  }

  function secretKindOf(words: string): ReturnType<Vocabulary["secretKindOf"]> {
    const kinds = Object.keys(KINDS) as (keyof typeof KINDS)[];
    if (lastEnd(kinds, words) < 0) return undefined;
    const kind = kinds.find((each) => has(each, words));
    // A compound such as "Kundenkartennummer" keeps its first part.
    const rest = kind ? words.replace(patternOf([kind], true), " _ ").trim() : words;
    // A code is sent to an address, whereas "Email to reset password" asks for one.
    const asksForUser = kind !== "code" && kind !== "recovery" && has("user", rest);
    const isOfGoods = !/password|token|answer/.test(kind ?? "") && has("goods", rest);
    return has("about", rest) || isOfGoods || asksForUser ? null : kind && KINDS[kind];
  }

  return { asWords, has, lastEnd, secretKindOf };
}

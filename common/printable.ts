/** Writes control characters and the marks that reorder text as escapes, so that text from a page stays text. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** JSON that is safe on a terminal too. It parses to the same value. */
export function printableJson(value: unknown): string {
  return printable(JSON.stringify(value));
}

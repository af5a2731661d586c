const STRING_OR_COMMENT = /"(?:\\.|[^"\\\n])*"|\/[/*]/g;

/** Says where a text that is meant as JSON has a comment. Parsers name some other fault, or misread it in silence. */
export function findJsonComment(text: string): string | undefined {
  for (const { 0: found, index } of text.matchAll(STRING_OR_COMMENT)) {
    if (!found.startsWith('"')) return `line ${text.slice(0, index).split("\n").length}: JSON allows no comments`;
  }
  return undefined;
}

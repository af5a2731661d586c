// The parts of a text that an app may have made up for one visit, told by their form alone.

export type MadeUpKind = "time" | "id" | "port" | "number";

export interface MadeUp {
  kind: MadeUpKind;
  value: string;
  /** For a number, what leads up to it, such as `/marta/trail/issues/`. A number means nothing without that. */
  lead: string;
}

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
const CLOCK = String.raw`\d{1,2}(?::|%3A)\d\d(?:(?::|%3A)\d\d(?:\.\d{1,9})?)?`;
const TIME = [
  String.raw`\d{4}-\d\d-\d\d(?:[T ]${CLOCK}(?:Z|[+-]\d\d:?\d\d)?)?`,
  String.raw`\d{1,2}/\d{1,2}/\d\d(?:\d\d)?(?![/\d])`,
  String.raw`${CLOCK}(?:\s[AP]M)?`,
  String.raw`${MONTH} \d{1,2}, \d{4}|\d{1,2} ${MONTH} \d{4}`,
  String.raw`(?:a few|an?|\d{1,3}) (?:second|minute|hour|day|week|month|year)s? ago|just now`,
  String.raw`1\d{9}(?:\d{3})?`,
].join("|");

/** What a value's counterpart may be. */
export const FORMS: Record<MadeUpKind, string> = {
  time: `(?:${TIME})`,
  id: String.raw`[\w-]{6,}`,
  port: String.raw`\d{4,5}`,
  number: String.raw`\d+`,
};

const CANDIDATE = new RegExp(
  [
    String.raw`(?<=(?:127\.0\.0\.1|localhost)(?::|%3A))(?<port>\d{4,5})`,
    `(?<time>${TIME})`,
    String.raw`(?<id>[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})`,
    String.raw`(?<=[a-z]/|#|[a-z][-_]|[?&]\w{0,30}id=)(?<number>\d+)`,
    String.raw`(?<token>(?=[\w-]{0,200}[-_])[\w-]{20,})`,
    String.raw`(?<word>[a-z\d]{6,})`,
  ]
    .map((form, index) => `${index === 0 ? "" : String.raw`(?:(?<![a-z\d%])|(?<=%[\da-f]{2}))`}${form}(?![a-z\\d])`)
    .join("|"),
  "gi",
);

/** Numbers that choose what a page shows, and so make it another page. */
const CHOICE = /(?:^|[^a-z])(?:pages?|p|steps?|status|errors?|code|v|version|year|level|chapter|slide)[/_-]$/i;

const changesOfKind = (text: string): number => text.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0;
const looksRandom = (word: string): boolean =>
  /\d/.test(word)
    ? changesOfKind(word) >= 4 || /^[\da-f]{8,}$/.test(word)
    : word.length >= 16 && changesOfKind(word) >= word.length / 3;

/** A text as what must stay and what may vary, in order. */
export function piecesOf(text: string): (string | MadeUp)[] {
  const pieces: (string | MadeUp)[] = [];
  let from = 0;
  CANDIDATE.lastIndex = 0;
  for (let match = CANDIDATE.exec(text); match; match = CANDIDATE.exec(text)) {
    const { 0: value, index, groups: { port, time, id, number, token } = {} } = match;
    const isMixed = /[A-Z]/.test(value) && /[a-z]/.test(value) && changesOfKind(value) >= value.length / 2.5;
    if (token && !isMixed) {
      // The value is words joined by dashes, and one of them may still be an id.
      const [word = ""] = value.split(/[-_]/, 1);
      CANDIDATE.lastIndex = index + Math.max(word.length, 1);
      if (word.length < 6 || !looksRandom(word)) continue;
      pieces.push(text.slice(from, index), { kind: "id", value: word, lead: "" });
      from = index + word.length;
      continue;
    }
    const lead = number ? (/[^\s"':]*$/.exec(text.slice(Math.max(0, index - 200), index))?.[0] ?? "") : "";
    const kind = port ? "port" : time ? "time" : number ? "number" : "id";
    if (number ? CHOICE.test(lead) : !(port ?? time ?? id ?? token) && !looksRandom(value)) continue;
    pieces.push(text.slice(from, index), { kind, value, lead: lead.replace(/^(\/\/[^/]*|\d+)(?=\/)/, "") });
    from = index + value.length;
  }
  return [...pieces, text.slice(from)];
}

export const generatedIn = (text: string): MadeUp[] => piecesOf(text).filter((piece) => typeof piece !== "string");

/** The same for texts that differ in made-up values alone. */
export const shapeOf = (text: string): string =>
  piecesOf(text)
    .map((piece) => (typeof piece === "string" ? piece : "\0"))
    .join("");

export const asLiteral = (text: string): string => text.replace(/[.*+?^${}()|[\]\\/]/g, "\\$&");

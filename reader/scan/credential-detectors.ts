// What looks like a credential in a text.
import { lintSource } from "@secretlint/core";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import { isCredential } from "../../protocol/redact/credential-names.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { isCardNumber, looksRandom } from "../../protocol/redact/value-shapes.ts";
import { knownTokensIn, tokensIn } from "../../protocol/redact/find-tokens.ts";

export interface Suspect {
  /** `card`, `token`, `named`, or the name of one of secretlint's rules. */
  kind: string;
  value: string;
  index: number;
  /** What a `named` value stands under. */
  name?: string;
}

/** A page could switch the other rules off with a comment. */
const CONFIG = {
  rules: rules.filter(({ meta }) => !meta.id.endsWith("filter-comments")).map((rule) => ({ id: rule.meta.id, rule })),
};

const MIN_RANDOM = 12;
/** A value after `=` or `:`, as in a URL, JSON, code, a header or a snapshot. */
const VALUE = /(?<lead>[:=：] ?["'`]?(?:(?:Bearer|Basic|Token) )?)(?<value>[\w+/.~|!$*@-]{12,2048}={0,2})/gi;
const NAME_BEFORE = /(?:"(?<label>[^"\n]{1,60})"(?: \[[\w=-]+\])*|(?<word>[\p{L}\d_.[\]-]{1,60})["']?) ?$/u;
/** A name in code and the boundary of a multipart form look random, and are not secret. */
const ORDINARY = /^(?:[A-Z]?[a-z]{3,}(?:[A-Z][a-z]{2,})+$|-{2,}\w*Boundary)/;
/** The words before a value that was taken out were about that value, and a file in base64 spells words by chance. */
const BREAK = new RegExp(`${REDACTED}|(?<![A-Za-z\\d+/])[A-Za-z\\d+/]{512,}`);
const FIELD_TAG = /<(?:input|meta)\b[^<>]{0,4096}>/gi;

const attribute = (tag: string, names: string): string =>
  new RegExp(`\\s(?:${names})=["']?([^"'\\s>]*)`, "i").exec(tag)?.[1] ?? "";

export const isRandomCredential = (name: string, value: string): boolean =>
  value.length >= MIN_RANDOM &&
  !/\s/.test(value) &&
  !value.includes(REDACTED) &&
  looksRandom(value) &&
  isCredential(name, value);

function* namedValues(text: string, isCode: boolean): Generator<Suspect> {
  for (const { index, groups: { lead = "", value = "" } = {} } of text.matchAll(VALUE)) {
    // In code, what has no quotes is more code.
    if ((isCode && !/["'`]/.test(lead)) || !looksRandom(value)) continue;
    const { label, word } = NAME_BEFORE.exec(text.slice(Math.max(0, index - 100), index))?.groups ?? {};
    const name = label ?? word ?? "";
    if (isRandomCredential(name, value)) yield { kind: "named", value, name, index: index + lead.length };
  }
  for (const { 0: tag, index } of text.matchAll(FIELD_TAG)) {
    const [name, value] = [attribute(tag, "name|id"), attribute(tag, "value|content")];
    if (isRandomCredential(name, value)) yield { kind: "named", value, name, index };
  }
}

/** By tabtrail's own rules. Code is full of words such as "token", so there a word nearby counts for nothing. */
export function suspectsIn(text: string, isCode: boolean): Suspect[] {
  const parts = text.split(BREAK);
  const found = [
    ...(isCode || parts.length > 1 ? knownTokensIn(text) : []),
    ...(isCode ? [] : parts.flatMap(tokensIn)),
  ];
  const tokens = [...new Set(found)].map((value) => ({
    kind: isCardNumber(value) ? "card" : "token",
    value,
    index: text.indexOf(value),
  }));
  return [...tokens, ...namedValues(text, isCode)].filter(({ value }) => !ORDINARY.test(value));
}

/** By secretlint's rules. Each call has a cost in time and memory, so give it much text at once. */
export async function lintedIn(content: string): Promise<Suspect[]> {
  const source = { content, filePath: "run.txt", ext: ".txt", contentType: "text" } as const;
  const { messages } = await lintSource({ source, options: { config: CONFIG, noPhysicFilePath: true } });
  return messages
    .map(({ ruleId, range: [index, end] }) => ({
      kind: ruleId.replace("@secretlint/secretlint-rule-", ""),
      value: content.slice(index, end),
      index,
    }))
    .filter(({ value }) => !value.includes(REDACTED.slice(0, -1)));
}

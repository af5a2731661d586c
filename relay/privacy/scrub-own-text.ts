import { stripVTControlCharacters } from "node:util";
import { Scrubber } from "../../protocol/redact/scrubber.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { namesUser, VOCABULARY } from "../../protocol/redact/credential-names.ts";
import { isGuessable } from "./guessable.ts";

const MAX_TEXT = 128 * 1024;
const MAX_VALUE = 8 * 1024;
const MAX_VALUES = 256;

/** What a quoted word follows where it names an element, and is no value. */
const NAMES_ELEMENT =
  /(?:\b(?:getElement\w+|querySelector\w*|getBy\w+|locator)\(|\bname: |\b(?:type|name|id|for|class|role|title|placeholder|autocomplete|aria-label)=)$/;
const SNAPSHOT_LINE = /^\s*(?:uid=|- '?[a-z/]+(?: ["[]|:))/;
const QUOTED = /(\\?["'`])([^"'`\\\n]{1,16})(?=\1)/g;

/** A guessable value is taken out where code or a message quotes it whole, as in `fill("admin")`. */
function scrubQuoted(text: string, values: ReadonlySet<string>): string {
  const scrubLine = (line: string): string =>
    line.replace(QUOTED, (quoted, quote: string, value: string, at: number) => {
      if (!values.has(value)) return quoted;
      const before = line.slice(Math.max(0, at - 100), at);
      const [, field = ""] = /([^;\n]*)\.(?:fill\(|value\s*=\s*)$/.exec(before) ?? [];
      return NAMES_ELEMENT.test(before) || namesUser(field.replaceAll("name:", "")) ? quoted : quote + REDACTED;
    });
  return text
    .split("\n")
    .map((line) => (SNAPSHOT_LINE.test(line) ? line : scrubLine(line)))
    .join("\n");
}

/** Takes an action's own withheld values out of its error or result, which often quotes them. */
export function scrubOwnText(
  text: string,
  withheld: readonly string[],
  guessable: (value: string) => boolean = isGuessable,
): string {
  if (withheld.length === 0) return text;
  const values = [...new Set(withheld)];
  if (values.length > MAX_VALUES) return REDACTED;
  const searched = values.filter((value) => !guessable(value));
  const scrubber = new Scrubber(searched.map((value) => value.slice(0, MAX_VALUE)));
  let result = scrubber.scrub(stripVTControlCharacters(scrubber.scrub(text.slice(0, MAX_TEXT))));
  if (searched.some((value) => value.length > MAX_VALUE) && result.includes(REDACTED))
    result = result.slice(0, result.indexOf(REDACTED) + REDACTED.length);
  const quoted = values.filter(guessable);
  // A quote or a backslash in a short value is written with an escape.
  for (const value of quoted.filter((each) => /["'`\\\n]/.test(each)))
    result = result.replaceAll(JSON.stringify(value), `"${REDACTED}"`).replaceAll(`'${value}'`, `'${REDACTED}'`);
  return quoted.length > 0 ? scrubQuoted(result, new Set(quoted)) : result;
}

const LITERAL = /(["'`])((?:\\.|(?!\1)[^\\\n]){1,1024})\1/g;
/** What the text that a script puts into a field follows. */
const SETS_VALUE = /(?:\.value\s*=|\.(?:fill|type|pressSequentially|insertText)\((?:(["'`]).*\1,)?)\s*$/;

/** The strings that a script may have meant for a password field. With `isInDoubt`, all but those that name an element. */
export function strayLiterals(code: string, isInDoubt: boolean): string[] {
  if (!/\.value\b|\.(fill|type|pressSequentially|insertText)\(/.test(code)) return [];
  return [...code.matchAll(LITERAL)].flatMap(({ 0: quoted, 2: text = "", index }) => {
    const statement = code.slice(Math.max(0, index - 200), index).replace(/.*(?:[;\n]|await )/s, "");
    const isValue =
      SETS_VALUE.test(statement) &&
      !/^\s*,\s*["'`a-z]/.test(code.slice(index + quoted.length, index + quoted.length + 8));
    const namesElement = NAMES_ELEMENT.test(statement) || /^[a-z]+$|^[#.[/]|^\w+[#.[]|^https?:/.test(text);
    const named = stringLiterals(statement).map((each) => VOCABULARY.asWords(each.replace(/\[\w+=/, " ")));
    const isStray = isValue
      ? isInDoubt || named.some((words) => VOCABULARY.secretKindOf(words) === "password")
      : isInDoubt && !namesElement && !SETS_VALUE.test(statement);
    return isStray ? stringLiterals(quoted) : [];
  });
}

/** The strings in a script, as written and as they evaluate. One of them may be what it put into a secret field. */
export function stringLiterals(code: string): string[] {
  const literals = code.matchAll(LITERAL);
  return Array.from(literals, ([, , text = ""]) => [text, text.replace(/\\(.)/g, "$1")]).flat();
}

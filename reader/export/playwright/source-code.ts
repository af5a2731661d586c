// Text from a log becomes a string or a regular expression here, and never code.
import { printable, printableJson } from "../../../common/printable.ts";
import { REDACTED } from "../../../protocol/redact/redacted-marker.ts";
import { type ElementNote, MAX_NAME } from "../../../protocol/snapshot.ts";
import { asLiteral, FORMS, type MadeUp, piecesOf } from "../../analysis/compare/generated-values.ts";

/** Source code, where a value could stand. */
export class SourceCode {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** `text` has a string's source. */
export function literal(value: unknown, text: (value: string) => string = printableJson): string {
  if (value instanceof SourceCode) return value.text;
  if (typeof value === "string") return text(value);
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, text)).join(", ")}]`;
  if (typeof value !== "object" || value === null) return printableJson(value ?? null);
  const fields = Object.entries(value)
    .filter(([, child]) => child !== undefined)
    .map(([key, child]) => `${/^[a-z]+$/i.test(key) ? key : `[${printableJson(key)}]`}: ${literal(child, text)}`);
  return `{ ${fields.join(", ")} }`;
}

const LOOSE = { ...FORMS, time: ".+?" };

/** A string, or a regular expression if some of the text may vary. `formOf` gives `undefined` for a value that may not. */
export function pattern(
  text: string,
  formOf: (value: MadeUp, form: string) => string | undefined = (_value, form) => form,
  isWhole = true,
): string {
  const source = text.split(REDACTED).map((stretch) =>
    piecesOf(stretch)
      .map((piece) =>
        typeof piece === "string" ? asLiteral(piece) : (formOf(piece, LOOSE[piece.kind]) ?? asLiteral(piece.value)),
      )
      .join(""),
  );
  const joined = source.join(".*");
  return joined === asLiteral(text) && isWhole && text !== ""
    ? printableJson(text)
    : `/^${printable(joined)}${isWhole ? "$" : ""}/`;
}

/** Playwright's own way of writing a locator, once its strings are taken out. */
const LOCATOR_CALL = String.raw`(getBy[A-Z][A-Za-z]+|locator|filter|first|last|nth|contentFrame)\((\0|\d+)?(, )?(\{ (\w+: (\0|true|false|\d+)(, )?)+ \})?\)`;
const PLAIN_LOCATOR = new RegExp(`^${LOCATOR_CALL}(\\.${LOCATOR_CALL})*$`);
const isPlainLocator = (code: string): boolean =>
  printable(code) === code && PLAIN_LOCATOR.test(code.replace(/'(?:[^'\\]|\\['\\])*'/g, "\0"));

/** Roles whose text is what a snapshot shows of them, though it is not their name. */
const SHOWN_BY_TEXT =
  /^(listitem|paragraph|term|definition|status|alert|blockquote|code|strong|emphasis|time|caption)$/;

/** `undefined` when the log does not say how to find the element again. */
export function locatorOf(page: string, target: string, note: ElementNote | undefined): string | undefined {
  const { role, name = "", nth, frames, locator } = note ?? {};
  if (locator !== undefined && isPlainLocator(locator)) return `${page}.${locator}`;
  if (!role) return /^(f\d+)?e\d+$|^\d+_\d+$|^getBy/.test(target) ? undefined : `${page}.locator(${literal(target)})`;

  const places = Array.isArray(frames) ? frames.map(Number) : [];
  const root = page + places.map((place) => `.locator("iframe").nth(${place}).contentFrame()`).join("");
  const text = pattern(name, ({ kind }, form) => (kind === "number" ? undefined : form), name.length < MAX_NAME);
  const isExact = text.startsWith('"');
  const place = Array.isArray(nth) && places.length === 0 ? `.nth(${Number(nth[0])})` : "";
  if (role === "generic") {
    const by = (what: string): string => `${root}.getBy${what}(${text}${isExact ? ", { exact: true }" : ""})`;
    return name === ""
      ? undefined
      : `${by("Title")}.or(${by("Label")}).or(${by("Text")}).filter({ visible: true })${place || ".first()"}`;
  }
  const named = `${root}.getByRole(${literal(role)}, { name: ${text}${isExact ? ", exact: true" : ""} })`;
  const byText = SHOWN_BY_TEXT.test(role)
    ? `.or(${root}.getByRole(${literal(role)}).filter({ hasText: ${text} }))`
    : "";
  return named + byText + place;
}

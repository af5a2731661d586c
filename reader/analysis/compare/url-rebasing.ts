import { REDACTED } from "../../../protocol/redact/redacted-marker.ts";
import { asLiteral } from "./generated-values.ts";

/** What stands in `text` where `pattern` says `<redacted>`; `undefined` if the rest differs. */
export function redactedParts(pattern: string, text: string): string[] | undefined {
  const [first = "", ...rest] = pattern.split(REDACTED);
  if (!text.startsWith(first) || (rest.length === 0 && text !== first)) return undefined;
  const parts: string[] = [];
  let at = first.length;
  for (const [index, piece] of rest.entries()) {
    const found = index === rest.length - 1 ? text.length - piece.length : text.indexOf(piece, at);
    if (found < at || !text.startsWith(piece, found)) return undefined;
    parts.push(text.slice(at, found));
    at = found + piece.length;
  }
  return parts;
}

/** Maps origins wherever they stand in a text, plainly or percent-encoded. */
export function rebaser(originsByOld: ReadonlyMap<string, string>): (text: string) => string {
  const replacements = new Map(
    [...originsByOld].flatMap(([from, to]) => [
      [from, to] as const,
      [encodeURIComponent(from), encodeURIComponent(to)] as const,
    ]),
  );
  if (replacements.size === 0) return (text) => text;
  const origins = [...replacements.keys()].map(asLiteral);
  // `http://a:80` is not the start of `http://a:8080`, nor `http://a` of `http://a.b`.
  const pattern = new RegExp(`(?:${origins.join("|")})(?![\\w-]|\\.\\w|(?::|%3A)\\d)`, "g");
  return (text) => text.replace(pattern, (origin) => replacements.get(origin) ?? origin);
}

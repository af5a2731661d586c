import { UsageError } from "../../common/errors.ts";

const ASSIGNMENT =
  /^[ \t]*(?:export[ \t]+)?[\w.-]+[ \t]*(?:=|:[ \t])[ \t]*("(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`)?([^\n]*)(?:\n|$)/;
const NOTHING = /^[ \t]*(?:#[^\n]*)?(?:\n|$)/;

/**
 * Every value that a dotenv file may mean. Parsers disagree on `#`, quotes and escapes, and pass over lines that
 * they cannot read. A secret misread is a secret leaked, so this gives each reading and refuses such a line.
 */
export function dotenvValues(text: string, path: string): string[] {
  const values = new Set<string>();
  for (let rest = text; rest !== ""; ) {
    const match = NOTHING.exec(rest) ?? ASSIGNMENT.exec(rest);
    if (!match) {
      const line = text.slice(0, text.length - rest.length).split("\n").length;
      throw new UsageError(`${path}, line ${line}: expected NAME=value`);
    }
    rest = rest.slice(match[0].length);
    const [, quoted = "", tail = ""] = match;
    const inner = quoted.slice(1, -1);
    if (quoted) values.add(inner);
    if (quoted.startsWith('"')) {
      values.add(inner.replaceAll("\\n", "\n").replaceAll("\\r", "\r"));
      values.add(inner.replace(/\\(.)/g, (_, escaped: string) => ({ n: "\n", r: "\r", t: "\t" })[escaped] ?? escaped));
    }
    if (quoted && /^\s*(#|$)/.test(tail)) continue;
    for (const comment of [/$/, /\s#.*/, /#.*/]) values.add((quoted + tail).replace(comment, "").trim());
    // Word processors curl the quotes.
    values.add(/^[“‘](.*)[”’]\s*$/.exec(tail)?.[1] ?? "");
  }
  values.delete("");
  // An editor may have composed its accents otherwise than a keyboard does, or put in no-break spaces.
  return [...new Set([...values].flatMap((value) => [value, value.normalize("NFC"), value.normalize("NFKC")]))];
}

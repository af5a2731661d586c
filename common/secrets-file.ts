import { UsageError } from "./errors.ts";
import { readTextFile } from "./text-file.ts";

/** A blank line, a comment, or a name with a quoted value and the rest of the line. Any other line is the last group. */
const LINE =
  /[ \t]*(?:#[^\n]*|(?:export[ \t]+)?([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*("(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`)?([^\n]*)|([^\n]*))\n?/g;

function findAmbiguity(quoted: string, rest: string): string | undefined {
  if (/[^\P{Cc}\t\n]/u.test(quoted + rest)) return "the value has a control character; remove it";
  if (quoted.startsWith('"') && /\\[^nr]/.test(quoted))
    return "a backslash may be an escape; put the value in single quotes";
  if (quoted)
    return /^\s*(#|$)/.test(rest) ? undefined : "text follows the closing quote; put the value in other quotes";
  if (/^\s*["'`\p{Pi}\p{Pf}„‚]/u.test(rest)) return "a quote is curly or not closed; put the value in straight quotes";
  return rest.includes("#") ? "a # may begin a comment; put the value in quotes" : undefined;
}

/**
 * The names and values of a dotenv file, in order. A misread secret would not be scrubbed, so a line that parsers
 * disagree on is refused. `util.parseEnv` and the dotenv package would skip such a line or cut its value short.
 */
export function readSecretsFile(path: string): [name: string, value: string][] {
  const text = readTextFile(path, "the secrets file");
  return [...text.matchAll(LINE)].flatMap(({ 1: name, 2: quoted = "", 3: rest = "", 4: other, index }) => {
    const problem = other?.trim() ? "expected NAME=value" : findAmbiguity(quoted, rest);
    if (problem) throw new UsageError(`${path}, line ${text.slice(0, index).split("\n").length}: ${problem}`);
    const value = quoted ? quoted.slice(1, -1) : rest.trim();
    if (!name) return [];
    return [[name, quoted.startsWith('"') ? value.replaceAll("\\n", "\n").replaceAll("\\r", "\r") : value]];
  });
}

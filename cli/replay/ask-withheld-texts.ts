import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { UsageError } from "../../common/errors.ts";
import { printable } from "../../common/printable.ts";
import { showText } from "../../reader/log/line-types-and-guards.ts";
import { type Need, variableOf } from "../../reader/analysis/compare/replay-plan.ts";
import { say } from "../output/stdout-writer.ts";

const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\d]+/gu) ?? [];

/** The one secret whose name ends in a word of the field's. A wrong guess would give the site another's secret. */
function secretFor({ why, field = "" }: Need, secrets: Record<string, string>): string | undefined {
  if (why !== "withheld") return undefined;
  const named = Object.keys(secrets).filter(
    (name) => !name.startsWith("TABTRAIL_TEXT_") && wordsOf(field).includes(wordsOf(name).at(-1) ?? ""),
  );
  return named.length === 1 ? named[0] : undefined;
}

function describe({ entry, tool, path, why, recorded }: Need): string {
  const state = why === "withheld" ? showText(recorded) : `(${why}: ${showText(recorded).slice(0, 80)})`;
  return `#${entry} ${showText(tool)} ${path} ${state}`;
}

/** Nothing that is typed is shown. */
async function prompt(needs: Need[], texts: Map<string, string>): Promise<void> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
  const answers = terminal[Symbol.asyncIterator]();
  try {
    for (const need of needs) {
      process.stderr.write(`${printable(describe(need))}: `);
      const answer = await answers.next();
      process.stderr.write("\n");
      if (answer.done) throw new UsageError("nothing was replayed");
      texts.set(need.id, answer.value);
    }
  } finally {
    terminal.close();
  }
}

/** The arguments that a log does not have whole, from the environment, else from `secrets`, else from a person at the terminal. */
export async function gatherTexts(needs: Need[], secrets: Record<string, string>): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  for (const need of needs) {
    const text = (need.recorded as { length?: unknown }).length === 0 ? "" : process.env[variableOf(need)];
    const name = Object.hasOwn(secrets, variableOf(need)) ? variableOf(need) : secretFor(need, secrets);
    if (text === undefined && name !== undefined) say(`${describe(need)} is ${name} of the secrets file`);
    const given = text ?? (name === undefined ? undefined : secrets[name]);
    if (given !== undefined) texts.set(need.id, given);
    // No child inherits it.
    delete process.env[variableOf(need)];
  }
  const missing = needs.filter(({ id }) => !texts.has(id));
  if (missing.length === 0) return texts;
  say(
    "The log does not have these arguments whole:",
    ...missing.map((need) => `  ${variableOf(need)}  ${describe(need)}`),
  );
  if (!process.stdin.isTTY)
    throw new UsageError(
      "set each of those variables, here or in a file for --secrets, or run replay on a terminal to be asked",
    );
  await prompt(missing, texts);
  return texts;
}

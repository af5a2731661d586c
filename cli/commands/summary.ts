import { UsageError } from "../../common/errors.ts";
import { printableJson } from "../../common/printable.ts";
import { FINDING_KINDS, type Finding, type FindingKind, isFault } from "../../reader/analysis/findings.ts";
import type { SelectOptions } from "../../reader/analysis/read-steps.ts";
import { summarize } from "../../reader/analysis/summarize.ts";
import { findLogs } from "../../reader/log/find-logs.ts";
import { type FleetRow, runsTableRow, runsTableText } from "../../reader/text/runs-table.ts";
import { summaryText } from "../../reader/text/summary.ts";
import { isSameFile } from "../output/out-file.ts";
import { type StdoutWriter, say, wantsColour } from "../output/stdout-writer.ts";
import { Progress } from "../output/progress.ts";

export interface SummaryFlags {
  json?: boolean;
  failOn?: string[];
}

function kindsOf(given: string[] = []): FindingKind[] {
  return given
    .flatMap((words) => words.split(","))
    .flatMap((word) => {
      const named = word.trim() === "infrastructure" ? ["infrastructure", "site_blocked"] : [word.trim()];
      const kinds = FINDING_KINDS.filter((kind) => (word === "any" ? isFault(kind) : named.includes(kind)));
      if (kinds.length > 0) return kinds;
      throw new UsageError(`--fail-on takes any, or some of ${FINDING_KINDS.join(", ")}; not ${JSON.stringify(word)}`);
    });
}

/** One log gets its whole summary. Several, a glob or a folder of runs get a row each. */
export async function summaries(
  paths: string[],
  flags: SummaryFlags,
  options: SelectOptions,
  output: StdoutWriter,
): Promise<void> {
  const failing = kindsOf(flags.failOn);
  const judge = (log: string, findings: Finding[]): void => {
    const found = findings.filter(({ kind }) => failing.includes(kind));
    if (found.length === 0) return;
    say(`tabtrail: ${log} fails on ${found.map(({ kind }) => kind).join(", ")}`);
    process.exitCode = 1;
  };
  const [path = ""] = paths;
  const logs = findLogs(paths);
  const [first = ""] = logs;
  if (paths.length === 1 && logs.length === 1 && (first === path || isSameFile(first, path))) {
    const summary = await summarize(path, options);
    await output.lines(flags.json ? [printableJson(summary)] : summaryText(summary, wantsColour()));
    return judge(path, summary.findings);
  }

  const progress = new Progress();
  const rows: FleetRow[] = [];
  for (const [index, log] of logs.entries()) {
    progress.show(`reading log ${index + 1} of ${logs.length}`);
    try {
      const summary = await summarize(log, {
        ...options,
        onDamage: ({ message }) => progress.trouble(message, log, false),
      });
      progress.clear();
      rows.push(runsTableRow(log, summary));
      if (flags.json) await output.lines([printableJson({ run: log, ...summary })]);
      judge(log, summary.findings);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      progress.trouble(error.message, log, true);
    }
  }
  if (rows.length === 0) throw new UsageError("no log could be read");
  if (!flags.json) await output.lines(runsTableText(rows, wantsColour()));
}

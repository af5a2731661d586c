import { UsageError } from "../../common/errors.ts";
import { printableJson } from "../../common/printable.ts";
import type { Filter } from "../../reader/analysis/entry-filter.ts";
import { followLines, followSteps } from "../../reader/analysis/follow-log.ts";
import type { Damage } from "../../reader/log/parse.ts";
import { readBatches, readSteps } from "../../reader/analysis/read-steps.ts";
import { Timeline } from "../../reader/text/timeline.ts";
import { StdoutWriter, say, wantsColour } from "../output/stdout-writer.ts";
import { type SummaryFlags, summaries } from "./summary.ts";

export interface LogFlags extends SummaryFlags {
  episode?: number;
  commands?: boolean;
  follow?: boolean;
  summary?: boolean;
  role?: string[];
  tool?: string[];
  tab?: string[];
  entry?: string[];
  failed?: boolean;
}

const MAX_DAMAGE_SHOWN = 20;

export function damageReporter(prefix = ""): (damage: Damage) => void {
  let reported = 0;
  return ({ message }) => {
    if (++reported <= MAX_DAMAGE_SHOWN) say(`tabtrail: ${prefix}${message}`);
    else if (reported === MAX_DAMAGE_SHOWN + 1) say(`tabtrail: ${prefix}more lines are damaged`);
  };
}

function range(text: string): [number, number] {
  const [, from, to = from] = /^#?(\d+)(?:-#?(\d+))?$/.exec(text.trim()) ?? [];
  if (from === undefined || Number(to) < Number(from))
    throw new UsageError(`--entry takes a number or a range such as 10-40, not ${JSON.stringify(text)}`);
  return [Number(from), Number(to)];
}

function filterOf({ role: roles, tool, tab, entry, failed }: LogFlags): Filter | undefined {
  const split = (values: string[] | undefined): string[] | undefined => values?.flatMap((value) => value.split(","));
  if (!(roles ?? tool ?? tab ?? entry ?? failed)) return undefined;
  return { roles, tools: split(tool), tabs: split(tab), entries: split(entry)?.map(range), failed };
}

export async function log(paths: string[], flags: LogFlags): Promise<void> {
  const [path = ""] = paths;
  if (!flags.summary && (paths.length > 1 || flags.failOn))
    throw new UsageError(`${flags.failOn ? "--fail-on goes" : "several logs go"} with --summary`);
  if (flags.summary && flags.follow)
    throw new UsageError("--summary is of the log so far, so it cannot go with --follow");
  const output = new StdoutWriter();
  const options = { onDamage: damageReporter(), filter: filterOf(flags), episode: flags.episode };
  if (flags.summary) {
    await summaries(paths, flags, options, output);
  } else if (flags.json && flags.follow) {
    for await (const line of followLines(path, options)) await output.lines([printableJson(line)]);
  } else if (flags.json) {
    for await (const lines of readBatches(path, options)) await output.lines(lines.map(printableJson));
  } else {
    const timeline = new Timeline({ colour: wantsColour(), commands: flags.commands ?? flags.entry !== undefined });
    for await (const step of (flags.follow ? followSteps : readSteps)(path, options))
      await output.lines(timeline.render(step));
  }
  await output.flush();
  if (options.filter && output.isEmpty) say("tabtrail: nothing in the log fits the filters");
}

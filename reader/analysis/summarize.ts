import { UsageError } from "../../common/errors.ts";
import { isObject } from "../../common/json.ts";
import type { SeqSet } from "../../common/seq-set.ts";
import { NETWORK_FILE } from "../../protocol/log-folder.ts";
import type { RequestLine } from "../../protocol/network.ts";
import { entries, readUnwritten } from "../log/entries.ts";
import { EpisodeRange } from "../log/episodes.ts";
import { RunIdentity } from "../log/identity.ts";
import { type Filter, isOnTab } from "./filter.ts";
import type { Damage } from "../log/parse.ts";
import { type SelectOptions, selectedSeqs } from "./read.ts";
import { findBeside, recordBatches } from "../log/side-files.ts";
import { openSource } from "../log/source.ts";
import type { RequestsRead } from "./activity/activity.ts";
import { Summarizer, type Summary } from "./summary.ts";

/** Checks only the fields that the summary needs, so that a newer writer's requests still count. */
const isRequest = (value: unknown): value is RequestLine =>
  isObject(value) && [value.at, value.method, value.url].every((field) => typeof field === "string");

/** A request goes with the entry that caused it. The page's own have no role, tool or entry, but do have a tab. */
function isSelected({ entry, for: credit, tab }: RequestLine, { tabs, ...others }: Filter, seqs: SeqSet): boolean {
  const causes = [entry, credit].flat().filter((seq) => typeof seq === "number");
  if (causes.length > 0) return causes.some((seq) => seqs.has(seq));
  return !Object.values(others).some(Boolean) && (tabs?.some((start) => isOnTab(tab, start)) ?? true);
}

async function eachRequest(
  file: string,
  take: (request: RequestLine) => void,
  options: SelectOptions,
): Promise<RequestsRead> {
  const read: RequestsRead = { damagedLines: 0, unreadable: null };
  const onDamage = (damage: Damage): void => {
    read.damagedLines++;
    options.onDamage?.(damage);
  };
  try {
    for await (const { records } of recordBatches(file, isRequest, { onDamage })) records.forEach(take);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    read.unreadable = error.message;
  }
  return read;
}

/** What happened, totals and findings. With no filter it takes one pass over the log, and one over its requests. */
export async function summarize(path: string, options: SelectOptions = {}): Promise<Summary & { runId: string }> {
  const { filter } = options;
  const summarizer = new Summarizer();
  const onDamage = (damage: Damage): void => {
    summarizer.addDamage(damage.line);
    options.onDamage?.(damage);
  };
  const source = await openSource(path, { ...options, once: !filter });
  const unwritten = readUnwritten(source.folder);
  const seqs = filter && (await selectedSeqs(source, unwritten, { filter }));
  // Entries before the selection are skipped: they are not context for it, and the summary keeps a limited number of notes.
  const from = seqs?.ranges[0]?.[0] ?? Number.POSITIVE_INFINITY;
  let fromMs = seqs ? Number.POSITIVE_INFINITY : 0;
  const range = new EpisodeRange();
  const identity = new RunIdentity();
  for await (const lines of entries(source, { onDamage, onLine: (line) => identity.add(line) }, unwritten)) {
    for (const line of lines) {
      range.add(line);
      if (!seqs || seqs.has(line.seq) || line.reset) summarizer.add(line);
      else summarizer.addContext(line, line.seq > from);
      if (line.seq === from) fromMs = Date.parse(line.at) || 0;
    }
  }

  const file = findBeside(source.folder, NETWORK_FILE);
  const take = (request: RequestLine): void => {
    if (!range.hasTime(request.at)) return;
    const isWanted = !filter || !seqs || isSelected(request, filter, seqs);
    if (isWanted || Date.parse(request.at) >= fromMs) summarizer.activity.addRequest(request, isWanted);
  };
  if (file) summarizer.activity.endRequests(await eachRequest(file, take, options));
  return { runId: identity.id, ...summarizer.summary(unwritten.isLive) };
}

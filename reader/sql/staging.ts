import {
  closeSync,
  createReadStream,
  createWriteStream,
  existsSync,
  fstatSync,
  openSync,
  readSync,
  statSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { UsageError } from "../../common/errors.ts";
import { isObject, parseJson } from "../../common/json.ts";
import { SeqSet } from "../../common/seq-set.ts";
import type { Line } from "../../protocol/lines.ts";
import { isLine, WRITE_AHEAD_FILE } from "../../protocol/log-folder.ts";
import { LOG_FORMAT } from "../../protocol/version.ts";
import { type Shortcut, Shortcuts } from "../analysis/conduct.ts";
import { entries, type ReadOptions } from "../log/entries.ts";
import { Episodes } from "../log/episodes.ts";
import { RunIdentity } from "../log/identity.ts";
import { fileLines } from "../log/parse.ts";
import { logFileOf, openSource } from "../log/source.ts";

const END_BYTES = 4096;
const GZIP_CHUNK = 256 * 1024;

type Ends = [head: Buffer, tail: Buffer];

function endsOf(file: string): Ends {
  const fd = openSync(file, "r");
  const read = (position: number): Buffer => {
    const bytes = Buffer.allocUnsafe(END_BYTES);
    return bytes.subarray(0, readSync(fd, bytes, 0, END_BYTES, position));
  };
  try {
    return [read(0), read(Math.max(0, fstatSync(fd).size - END_BYTES))];
  } finally {
    closeSync(fd);
  }
}

/** Unpacks it all, which also tests the checksum that DuckDB ignores. */
async function endsOfGzip(file: string): Promise<Ends> {
  let [head, tail]: Ends = [Buffer.alloc(0), Buffer.alloc(0)];
  await pipeline(
    createReadStream(file),
    createGunzip({ chunkSize: GZIP_CHUNK }),
    async (chunks: AsyncIterable<Buffer>) => {
      for await (const chunk of chunks) {
        if (head.length < END_BYTES) head = Buffer.concat([head, chunk.subarray(0, END_BYTES)]);
        tail = Buffer.concat([tail, chunk.subarray(-END_BYTES)]).subarray(-END_BYTES);
      }
    },
  );
  return [head, tail];
}

/** The log's file, if its two ends suggest that DuckDB can read it as it is. */
export async function plainFileOf(log: string): Promise<string | undefined> {
  try {
    const file = resolve(logFileOf(log));
    // DuckDB takes any path for a glob.
    if (/[*?[]/.test(file) || !statSync(file).isFile() || existsSync(join(dirname(file), WRITE_AHEAD_FILE)))
      return undefined;
    const [head, tail] = file.endsWith(".gz") ? await endsOfGzip(file) : endsOf(file);
    const first = parseJson(head.toString().split("\n", 1)[0] ?? "");
    const last = parseJson(tail.toString().trimEnd().split("\n").at(-1) ?? "");
    const isSealed = isLine(last) && isObject(last.stop) && !last.stop.outcomes;
    return isSealed && isLine(first) && first.start?.format === LOG_FORMAT ? file : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Writes a log's entries as the reader shows them, each with its episode, and gives the run's id. An outcome whose action
 * is lost has no row.
 */
export async function writeReadCopy(log: string, copy: string, options: ReadOptions): Promise<string> {
  const source = await openSource(log, { ...options, once: true });
  const [episodes, identity] = [new Episodes(), new RunIdentity()];
  const onLine = (line: Line): void => identity.add(line);
  const rowOf = ({ reset: _reset, ...line }: Line): string => {
    const text = JSON.stringify({ ...line, episode: options.episode ?? episodes.of(line.seq) });
    return line.outcome ? "" : `${text.replace(/(?<!\\)((?:\\\\)*)\\ud[89a-f][\da-f]{2}/g, "$1\uFFFD")}\n`;
  };
  async function* text(): AsyncGenerator<string> {
    for await (const lines of entries(source, { ...options, onLine })) yield episodes.take(lines).map(rowOf).join("");
  }
  await pipeline(text(), createWriteStream(copy));
  return identity.id;
}

/** Reads as much of a log as its id takes. */
export async function runIdIn(file: string): Promise<string> {
  const identity = new RunIdentity();
  const seqs = new SeqSet();
  for await (const batch of fileLines(await openSource(file, { once: true }))) {
    for (const { line } of batch) {
      if (!line) continue;
      identity.add(line);
      seqs.add(line.seq);
    }
    const [from, to = 0] = seqs.ranges[0] ?? [];
    if (from === 1 && to >= (identity.firstTabSeq ?? Number.POSITIVE_INFINITY)) break;
  }
  return identity.id;
}

export async function shortcutsIn(file: string): Promise<Map<number, Shortcut>> {
  const shortcuts = new Shortcuts();
  try {
    for await (const lines of entries(await openSource(file, { once: true })))
      for (const line of lines) shortcuts.add(line);
  } catch (error) {
    // The query's own scan reports a log that cannot be read.
    if (!(error instanceof UsageError)) throw error;
  }
  return shortcuts.byCall;
}

import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip, constants as zlib } from "node:zlib";
import { codeOf, UsageError } from "../../common/errors.ts";
import { encodingByBom } from "../../common/text-file.ts";
import { LOG_FILE } from "../../protocol/log-folder.ts";

/** A log's bytes, which can be read more than once and are the same each time. */
export interface LogSource {
  /** For messages. */
  name: string;
  /** The folder whose write-ahead file and pictures belong to the log, if it is in one. */
  folder: string | undefined;
  /** Absent for standard input and for a pipe. */
  file: string | undefined;
  /** The one episode to read, if not all. */
  episode?: number | undefined;
  chunks(): AsyncIterable<Buffer>;
}

const CHUNK = 256 * 1024;

/** Looks at the first bytes of a stream and hands the whole of it to `choose`. */
async function* sniffed(
  chunks: AsyncIterable<Buffer>,
  choose: (head: Buffer, all: AsyncIterable<Buffer>) => AsyncIterable<Buffer>,
): AsyncGenerator<Buffer> {
  const rest = chunks[Symbol.asyncIterator]();
  const first = await rest.next();
  if (first.done) return;
  const head = first.value;
  async function* all(): AsyncGenerator<Buffer> {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  yield* choose(head, all());
}

function gunzipped(head: Buffer, all: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  if (head[0] !== 0x1f || head[1] !== 0x8b) return all;
  // An archive cut short still gives what it has.
  return pipeline(Readable.from(all), createGunzip({ finishFlush: zlib.Z_SYNC_FLUSH, chunkSize: CHUNK }), () => {});
}

/** PowerShell's `>` writes UTF-16. */
async function* asUtf8(head: Buffer, all: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const encoding = encodingByBom(head);
  if (!encoding) {
    yield* all;
    return;
  }
  const decoder = new TextDecoder(encoding);
  for await (const chunk of all) yield Buffer.from(decoder.decode(chunk, { stream: true }));
}

export function logFileOf(path: string): string {
  if (!statSync(path).isDirectory()) return path;
  const found = [LOG_FILE, `${LOG_FILE}.gz`].map((name) => join(path, name)).find((file) => existsSync(file));
  if (found) return found;
  const runs = readdirSync(path).filter((name) => existsSync(join(path, name, LOG_FILE)));
  const hint = runs.length > 0 ? `; name one of the runs in it, such as ${join(path, runs.sort().at(-1) ?? "")}` : "";
  throw new UsageError(`${path} has no ${LOG_FILE}${hint}`);
}

export function unreadable(path: string, error: unknown): UsageError {
  if (error instanceof UsageError) return error;
  const code = codeOf(error) ?? "";
  const why = code === "ENOENT" ? "no such file or folder" : code.startsWith("Z_") ? "its gzip data is damaged" : code;
  return new UsageError(`cannot read ${path}: ${why || String(error)}`);
}

/** Keeps what has been read of a stream for its next reader. Reading it all first would never refuse an endless one. */
function repeatable(stream: AsyncIterable<Buffer>): () => AsyncIterable<Buffer> {
  const rest = stream[Symbol.asyncIterator]();
  const reads: Promise<IteratorResult<Buffer, unknown>>[] = [];
  return async function* () {
    for (let index = 0; ; index++) {
      const read = await (reads[index] ??= rest.next());
      if (read.done) return;
      yield read.value;
    }
  };
}

/**
 * `path` is a log folder, a file, which may be gzipped, or `-` for standard input. A stream is held in memory,
 * unless it is to be read just `once`. A plain file may be read from an `offset` on.
 */
export async function openSource(
  path: string,
  {
    once = false,
    episode,
    offset = 0,
  }: { once?: boolean; episode?: number | undefined; offset?: number | undefined } = {},
): Promise<LogSource> {
  const name = path === "-" ? "standard input" : path;
  try {
    const file = path === "-" ? undefined : logFileOf(path);
    let size: number | undefined;
    // The size is fixed by the first reading, since a live log grows.
    const readFile = (file: string) => (): AsyncIterable<Buffer> => {
      size ??= statSync(file).size;
      return size <= offset
        ? Readable.from([])
        : createReadStream(file, { start: offset, end: size - 1, highWaterMark: CHUNK });
    };
    const regular = file && statSync(file).isFile() ? file : undefined;
    const stream = (): AsyncIterable<Buffer> => (file ? createReadStream(file) : process.stdin);
    const raw = regular ? readFile(regular) : once ? stream : repeatable(stream());
    return {
      name,
      episode,
      file: regular,
      folder: file && basename(file).startsWith(LOG_FILE) ? dirname(file) : undefined,
      async *chunks() {
        try {
          yield* sniffed(sniffed(raw(), gunzipped), asUtf8);
        } catch (error) {
          throw unreadable(name, error);
        }
      },
    };
  } catch (error) {
    throw unreadable(name, error);
  }
}

import { closeSync, openSync, readSync } from "node:fs";

const CHUNK = 64 * 1024;

/** A file's bytes, a piece at a time, so that its reader can stop at a bound. It may be a pipe or a device. */
export function* fileChunks(path: string): Generator<Buffer> {
  const fd = openSync(path, "r");
  try {
    for (;;) {
      const chunk = Buffer.allocUnsafe(CHUNK);
      const length = readSync(fd, chunk);
      if (length === 0) return;
      yield chunk.subarray(0, length);
    }
  } finally {
    closeSync(fd);
  }
}

import { mkdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { codeOf, messageOf, UsageError } from "../../common/errors.ts";
import { LOG_FILE, WRITE_AHEAD_FILE } from "../../protocol/log-folder.ts";
import { LogWriter, type JournalParts } from "./journal.ts";
import { lockFolder } from "./lock.ts";
import { LogFile } from "./log-file.ts";
import { recover } from "./recover-after-kill.ts";
import { WriteAheadFile } from "./write-ahead.ts";

/** Node's recursive mkdir never returns where the kernel answers ENOENT for a parent that exists, as under /proc. */
function makeFolder(folder: string): boolean {
  if (statSync(folder, { throwIfNoEntry: false })) return false;
  makeFolder(dirname(folder));
  try {
    // A run holds pictures and page text, which are no other local user's business.
    mkdirSync(folder, { mode: 0o700 });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  return true;
}

/** Takes over a log folder, new or used, and finishes what a run that died there left open. */
export async function openJournal(
  folder: string,
  parts: Pick<JournalParts, "redact" | "secretsVersion" | "unfinishedMs" | "diagnostics">,
): Promise<LogWriter> {
  let unlock: (() => void) | undefined;
  let log: LogFile | undefined;
  try {
    const isNew = makeFolder(folder);
    const path = join(folder, LOG_FILE);
    unlock = await lockFolder(folder);
    log = new LogFile(path);
    const recovery = recover(folder, log);
    const { file } = log;
    const release = (): void => {
      unlock?.();
      // A start that failed leaves nothing behind.
      if (file.size > 0) return;
      rmSync(path, { force: true });
      if (isNew) rmdirSync(folder);
    };
    return new LogWriter(
      { ...parts, log, writeAhead: new WriteAheadFile(join(folder, WRITE_AHEAD_FILE)), release },
      recovery,
    );
  } catch (error) {
    log?.file.close();
    unlock?.();
    if (error instanceof UsageError) throw error;
    throw new UsageError(`cannot write to the log folder ${folder}: ${messageOf(error).split(",")[0]}`);
  }
}

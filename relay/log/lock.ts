import { linkSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, UsageError } from "../../common/errors.ts";
import { describeThisProcess } from "../../common/process-identity.ts";
import { HEARTBEAT_MS, HEARTBEAT_STALE_MS, LOCK_FILE, writerState } from "../../protocol/log-folder.ts";

const touchedAt = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;

/** A holder in another container cannot be looked up, so watch for its heartbeat. */
async function isHeld(file: string): Promise<boolean> {
  const state = writerState(file);
  if (state !== "unknown") return state === "alive";
  const before = touchedAt(file);
  for (let waited = 0; waited < HEARTBEAT_STALE_MS; waited += 100) {
    const now = touchedAt(file);
    if (now !== before) return now !== undefined;
    if (waited > 2 * HEARTBEAT_MS && Date.now() - (now ?? 0) > HEARTBEAT_STALE_MS) break;
    await sleep(100);
  }
  return false;
}

function create(file: string): boolean {
  try {
    writeFileSync(file, describeThisProcess(), { flag: "wx" });
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    rmSync(file, { force: true });
    throw error;
  }
}

/** Of two starters that both found the lock dead, one may remove it: the one that gets to name it as claimed. */
function removeDead(file: string, seenAt: number | undefined): void {
  const claim = `${file}.${seenAt}`;
  try {
    linkSync(file, claim);
  } catch (error) {
    const isFresh = (): boolean => Date.now() - (statSync(claim, { throwIfNoEntry: false })?.ctimeMs ?? 0) < 1000;
    // Any other error is a file system without hard links, where the check below has to do.
    if (codeOf(error) === "EEXIST" && isFresh()) return;
  }
  if (touchedAt(file) === seenAt) rmSync(file, { force: true });
  rmSync(claim, { force: true });
}

/** Makes this process the folder's one writer. Gives the function that ends that. */
export async function lockFolder(folder: string): Promise<() => void> {
  const file = join(folder, LOCK_FILE);
  if (!create(file)) {
    const seenAt = touchedAt(file);
    if (!(await isHeld(file))) removeDead(file, seenAt);
    if (!create(file)) throw new UsageError(`another tabtrail is writing to the log folder ${folder}`);
  }
  const heartbeat = setInterval(() => {
    try {
      utimesSync(file, new Date(), new Date());
    } catch {
      // The log's own writes report a failing disk.
    }
  }, HEARTBEAT_MS).unref();
  return () => {
    clearInterval(heartbeat);
    rmSync(file, { force: true });
  };
}

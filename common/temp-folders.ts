import {
  existsSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf, UsageError } from "./errors.ts";
import { describeThisProcess, ownerState } from "./process-identity.ts";

const SCRATCH_PREFIX = "tabtrail-";
const OWNER_FILE = ".tabtrail-owner";
const HEARTBEAT_MS = 30_000;
const STALE_MS = 5 * 60_000;

export function removeFolder(path: string): void {
  const remove = (each: string): void => rmSync(each, { recursive: true, force: true, maxRetries: 5, retryDelay: 50 });
  try {
    // Windows may refuse to delete an open file, and a sweep knows what is left by its owner file, so that goes last.
    const names = isScratch(path) && lstatSync(path).isDirectory() ? readdirSync(path) : [];
    for (const name of names) if (name !== OWNER_FILE) remove(join(path, name));
    remove(path);
  } catch {
    // The next start sweeps it.
  }
}

/** Tries a write, since permissions do not tell for root or on Windows. */
export function isWritable(folder: string): boolean {
  try {
    rmdirSync(mkdtempSync(join(folder, ".tabtrail-")));
    return true;
  } catch {
    return false;
  }
}

export function isScratch(folder: string): boolean {
  return existsSync(join(folder, OWNER_FILE));
}

/** A run in another container, or in this one before a restart, is known to be dead by its silence. */
function sweep(root: string): void {
  for (const name of readdirSync(root)) {
    const owner = join(root, name, OWNER_FILE);
    if (!name.startsWith(SCRATCH_PREFIX) || !existsSync(owner)) continue;
    const state = ownerState(owner);
    const silentMs = Date.now() - (statSync(owner, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    if (state === "dead" || (state === "unknown" && silentMs > STALE_MS)) removeFolder(join(root, name));
  }
}

/**
 * Makes a temporary folder that no other user can read. Browser profiles and snapshots hold passwords in clear, so
 * this also removes the folders of runs that died before they could.
 */
export function makeScratch(): string {
  try {
    // Paths are compared with this one, and only the native call expands Windows' short names, such as RUNNER~1.
    const root = realpathSync.native(tmpdir());
    sweep(root);
    const folder = mkdtempSync(join(root, SCRATCH_PREFIX));
    const owner = join(folder, OWNER_FILE);
    writeFileSync(owner, describeThisProcess());
    const heartbeat = setInterval(() => {
      try {
        utimesSync(owner, new Date(), new Date());
        sweep(root);
      } catch {
        if (!existsSync(owner)) clearInterval(heartbeat);
      }
    }, HEARTBEAT_MS).unref();
    return folder;
  } catch (error) {
    throw new UsageError(`cannot write to the temporary folder ${tmpdir()} (${codeOf(error)}); set TMPDIR`);
  }
}

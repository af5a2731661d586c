import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { inPackage } from "../common/package-path.ts";
import { isScratch } from "../common/temp-folders.ts";
import { LOG_FILE } from "./log-folder.ts";

const PACKAGE = realPath(inPackage());
// When tabtrail is installed as a dependency, its own dependencies are in the `node_modules` that contains it.
const OWN_CODE = [
  join(PACKAGE, "dist"),
  join(PACKAGE, "node_modules"),
  ...ancestors(PACKAGE).filter((folder) => basename(folder) === "node_modules"),
];
// A process's environment, its token included, and its open files can be read through these.
const SYSTEM_FOLDERS = ["/proc", "/sys", "/dev"];
const MAX_FOLDER_ENTRIES = 10_000;
const MAX_PROTECTED = 1024;
const OUTSIDE_THE_ROOTS =
  "uploads come from a stdio client's roots, from Uploads or from --files-dir, and from nowhere else";
/** The one folder in a temporary folder of ours that takes downloads. Nothing reads settings or code from it. */
export const STAGING_FOLDER = "downloads";

/** Where a path really leads, also when its last parts don't exist yet. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = dirname(path);
    return parent === path ? resolve(path) : join(realPath(parent), basename(path));
  }
}

export function isInside(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

function ancestors(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...ancestors(dirname(path))];
}

export interface FileRulesOptions {
  /** The log folder, a secrets file: whatever else an agent must not reach. */
  protectedPaths?: readonly string[] | undefined;
  filesDir?: string | undefined;
  /** Where `data/add` puts files for uploading. */
  uploadsDir?: string | undefined;
}

/** Which local paths a page may be given as an upload, or may download into. */
export class FileRules {
  readonly filesDir: string | undefined;
  readonly uploadsDir: string | undefined;
  #protected: string[];

  constructor({ protectedPaths = [], filesDir, uploadsDir }: FileRulesOptions) {
    this.uploadsDir = uploadsDir;
    this.filesDir = filesDir === undefined ? undefined : realPath(filesDir);
    // In a clone, a folder of uploads may sit beside the code.
    const isInClone = this.filesDir !== undefined && this.filesDir !== PACKAGE && isInside(this.filesDir, PACKAGE);
    this.#protected = [...protectedPaths, ...OWN_CODE, ...(isInClone ? [] : [PACKAGE]), ...SYSTEM_FOLDERS].map(
      realPath,
    );
  }

  /** Keeps uploads and downloads from these paths too. Gives false, and adds none, when there is no room for them. */
  protect(paths: readonly string[]): boolean {
    const all = [...new Set([...this.#protected, ...paths.map(realPath)])];
    if (all.length > MAX_PROTECTED) return false;
    this.#protected = all;
    return true;
  }

  /**
   * Why `path` may not be uploaded; `undefined` when it may. A folder is uploaded with all that it leads to. With
   * `roots`, all of it must be in one of them, in `filesDir` or in `uploadsDir`.
   */
  refuseUpload(path: string, roots?: readonly string[]): string | undefined {
    const realRoots = this.filesDir === undefined ? roots?.map(realPath) : undefined;
    const waiting = [path];
    for (const next of waiting) {
      const real = realPath(next);
      const isSeeded = this.uploadsDir && isInside(real, this.uploadsDir);
      const strays = realRoots && !realRoots.some((root) => isInside(real, root));
      const refusal = isSeeded ? undefined : (this.#refuse(real) ?? (strays ? OUTSIDE_THE_ROOTS : undefined));
      if (refusal) return refusal;
      if (waiting.length > MAX_FOLDER_ENTRIES)
        return `a folder of more than ${MAX_FOLDER_ENTRIES} files cannot be checked`;
      try {
        if (statSync(real).isDirectory()) for (const name of readdirSync(real)) waiting.push(join(real, name));
      } catch {
        // The browser cannot read this path either, and will report that itself.
      }
    }
    return undefined;
  }

  /** Why downloads may not be saved in `folder`; `undefined` when they may. */
  refuseDownload(folder: string): string | undefined {
    const real = realPath(folder);
    return basename(real) === STAGING_FOLDER && isScratch(dirname(real)) ? undefined : this.#refuse(real);
  }

  #refuse(real: string): string | undefined {
    const isOurs =
      this.#protected.some((path) => isInside(real, path)) ||
      ancestors(real).some(isScratch) ||
      [real, dirname(real)].some((folder) => existsSync(join(folder, LOG_FILE)));
    if (isOurs) return "the path leads to a log folder, to tabtrail's own files or to the system's";
    if (this.filesDir && !isInside(real, this.filesDir)) return "the path is outside the folder given as --files-dir";
    return undefined;
  }
}

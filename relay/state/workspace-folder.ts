import { createHash } from "node:crypto";
import { constants, createReadStream, mkdirSync } from "node:fs";
import { copyFile, mkdir } from "node:fs/promises";
import { basename, join, parse } from "node:path";
import { pipeline } from "node:stream/promises";
import { codeOf } from "../../common/errors.ts";
import { makeScratch, removeFolder } from "../../common/temp-folders.ts";

export const UPLOADS = "Uploads";
const DOWNLOADS = "Downloads";
const CONTEXTS = "Contexts";

/** The private folder of an episode's files: those for uploading, and a copy of each download. */
export class WorkspaceFolder {
  readonly path = makeScratch();
  readonly uploads = join(this.path, UPLOADS);

  constructor() {
    mkdirSync(this.uploads);
  }

  /** Copies a finished download, since whoever named its folder may delete it. A repeated name gets a number. */
  async keep(file: string, filename: string, label: string | null): Promise<{ path: string; sha256: string }> {
    const folder = label === null ? join(this.path, DOWNLOADS) : join(this.path, CONTEXTS, label, DOWNLOADS);
    const { name, ext } = parse(basename(filename.replaceAll("\\", "/")).replace(/^\.*$/, "download"));
    await mkdir(folder, { recursive: true });
    for (let repeat = 0; ; repeat++) {
      const path = join(folder, `${name}${repeat > 0 ? ` (${repeat})` : ""}${ext}`);
      try {
        await copyFile(file, path, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      } catch (error) {
        if (codeOf(error) === "EEXIST") continue;
        throw error;
      }
      const digest = createHash("sha256");
      await pipeline(createReadStream(path), digest);
      return { path, sha256: digest.digest("hex") };
    }
  }

  dropContext(label: string): void {
    removeFolder(join(this.path, CONTEXTS, label));
  }

  empty(): void {
    for (const name of [UPLOADS, DOWNLOADS, CONTEXTS]) removeFolder(join(this.path, name));
    // Windows keeps the folder while a file in it is open.
    mkdirSync(this.uploads, { recursive: true });
  }

  remove(): void {
    removeFolder(this.path);
  }
}

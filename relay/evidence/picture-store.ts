import { hash } from "node:crypto";
import { appendFile, mkdir, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { codeOf } from "../../common/errors.ts";
import { ignore } from "../../common/wait.ts";
import { PICTURES_FOLDER, PICTURES_INDEX, type PictureRecord, PICTURE_NAME } from "../../protocol/frames.ts";

/** The frames folder: each picture once, under a cap, and an index by call. Writes take turns, off the hot path. */
export class PictureStore {
  readonly #folder: string;
  readonly #capBytes: number;
  readonly #diagnostics: Diagnostics;
  /** Bounded by the cap. */
  readonly #files = new Set<string>();
  #bytes = 0;
  #opened: Promise<void> | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #hasWarned = false;

  constructor(logDir: string, capBytes: number, diagnostics: Diagnostics) {
    this.#folder = join(logDir, PICTURES_FOLDER);
    this.#capBytes = capBytes;
    this.#diagnostics = diagnostics;
  }

  get isFull(): boolean {
    return this.#bytes >= this.#capBytes;
  }

  keep(picture: Buffer): Promise<Pick<PictureRecord, "file" | "missing">> {
    const file = `${hash("sha256", picture).slice(0, 32)}.jpg`;
    return this.#inTurn<Pick<PictureRecord, "file" | "missing">>({ missing: "write_failed" }, async () => {
      if (this.#files.has(file)) return { file };
      if (this.#bytes + picture.length > this.#capBytes) {
        this.#bytes = this.#capBytes;
        return { missing: "disk_cap" };
      }
      // So that a kill or a full disk leaves no half picture under a name that vouches for it.
      const temporary = join(this.#folder, "picture.new");
      await writeFile(temporary, picture).catch(async (error: unknown) => {
        await rm(temporary, { force: true });
        throw error;
      });
      await rename(temporary, join(this.#folder, file));
      this.#files.add(file);
      this.#bytes += picture.length;
      return { file };
    });
  }

  index(picture: PictureRecord): Promise<void> {
    return this.#inTurn(undefined, () =>
      appendFile(join(this.#folder, PICTURES_INDEX), `${JSON.stringify(picture)}\n`),
    );
  }

  #inTurn<T>(onFailure: T, work: () => Promise<T>): Promise<T> {
    const done = this.#turn
      .then(() => (this.#opened ??= this.#open()))
      .then(work)
      .catch((error: unknown) => {
        if (!this.#hasWarned) this.#diagnostics.warn(`frames cannot be written (${codeOf(error)})`);
        this.#hasWarned = true;
        this.#opened = undefined;
        return onFailure;
      });
    this.#turn = done;
    return done;
  }

  /** Pictures of an earlier run count against the cap, and its index may end in half a line. */
  async #open(): Promise<void> {
    await mkdir(this.#folder).catch(ignore);
    for (const name of await readdir(this.#folder)) {
      if (name === PICTURES_INDEX) await appendFile(join(this.#folder, name), "\n");
      if (!PICTURE_NAME.test(name) || this.#files.has(name)) continue;
      this.#files.add(name);
      this.#bytes += (await stat(join(this.#folder, name))).size;
    }
  }
}

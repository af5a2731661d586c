import { constants } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseJson } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import {
  PICTURES_FOLDER,
  PICTURES_INDEX,
  type PictureRecord,
  PictureRecordSchema,
  PICTURE_NAME,
} from "../../protocol/frames.ts";
import { fits, withOpenEnums } from "../../protocol/validate.ts";
import { GrowingFile } from "./growing-file.ts";

const READABLE_RECORD = withOpenEnums(PictureRecordSchema);

/** The pictures beside a log, and their index. */
export class PictureFolder {
  readonly #folder: string;
  readonly #index: GrowingFile;

  constructor(logDir: string) {
    this.#folder = join(logDir, PICTURES_FOLDER);
    this.#index = new GrowingFile(join(this.#folder, PICTURES_INDEX));
  }

  /** The index records added since the last call. The method keeps its released name. */
  async frames(): Promise<PictureRecord[]> {
    const records: PictureRecord[] = [];
    for await (const chunk of this.#index.read()) {
      for (const text of chunk.toString().split("\n")) {
        const record = parseJson(text.trim());
        if (fits(READABLE_RECORD, record)) records.push(record);
      }
    }
    return records;
  }

  /** The log may be untrusted, so only a JPEG in this folder is read, and a symlink is never followed. */
  async picture(file: string): Promise<Buffer | undefined> {
    if (!PICTURE_NAME.test(file)) return undefined;
    const flag = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    const bytes = await readFile(join(this.#folder, file), { flag }).catch(ignore);
    return bytes?.[0] === 0xff && bytes[1] === 0xd8 ? bytes : undefined;
  }
}

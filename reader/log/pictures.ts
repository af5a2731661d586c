import { join } from "node:path";
import {
  PICTURES_FOLDER,
  PICTURES_INDEX,
  type PictureRecord,
  PictureRecordSchema,
  PICTURE_NAME,
} from "../../protocol/picture-record-schema.ts";
import { fits, withOpenEnums } from "../../protocol/schema-validation.ts";
import { readStored } from "./side-files.ts";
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
    for await (const values of this.#index.values())
      for (const record of values) if (fits(READABLE_RECORD, record)) records.push(record);
    return records;
  }

  /** The log may be untrusted, so nothing but an image in this folder is read. */
  async picture(file: string): Promise<Buffer | undefined> {
    const bytes = PICTURE_NAME.test(file) ? await readStored(this.#folder, file) : undefined;
    return /^(ffd8|89504e47|52494646)/.test(bytes?.toString("hex", 0, 4) ?? "") ? bytes : undefined;
  }
}

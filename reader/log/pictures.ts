import { constants } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseJson } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import { FRAMES_FOLDER, FRAMES_INDEX, type Frame, FrameSchema, PICTURE_NAME } from "../../protocol/frames.ts";
import { fits, withOpenEnums } from "../../protocol/validate.ts";
import { GrowingFile } from "./growing-file.ts";

const READABLE_RECORD = withOpenEnums(FrameSchema);

/** The pictures beside a log, and their index. */
export class FrameFolder {
  readonly #folder: string;
  readonly #index: GrowingFile;

  constructor(logDir: string) {
    this.#folder = join(logDir, FRAMES_FOLDER);
    this.#index = new GrowingFile(join(this.#folder, FRAMES_INDEX));
  }

  /** Those added since the last time. */
  async frames(): Promise<Frame[]> {
    const frames: Frame[] = [];
    for await (const chunk of this.#index.read()) {
      for (const text of chunk.toString().split("\n")) {
        const frame = parseJson(text.trim());
        if (fits(READABLE_RECORD, frame)) frames.push(frame);
      }
    }
    return frames;
  }

  /** A log may be a stranger's, so a picture is a JPEG in this folder, and never a link to a file of the reader's. */
  async picture(file: string): Promise<Buffer | undefined> {
    if (!PICTURE_NAME.test(file)) return undefined;
    const flag = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    const bytes = await readFile(join(this.#folder, file), { flag }).catch(ignore);
    return bytes?.[0] === 0xff && bytes[1] === 0xd8 ? bytes : undefined;
  }
}

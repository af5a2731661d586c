import { existsSync } from "node:fs";
import { join } from "node:path";
import { isObject } from "../../common/json.ts";
import { contentName, FileSeal } from "../../protocol/hash-chain.ts";
import {
  PICTURES_FOLDER,
  PICTURES_INDEX,
  PictureRecordSchema,
  picturesOf,
} from "../../protocol/picture-record-schema.ts";
import type { Stop } from "../../protocol/log-line-schemas.ts";
import { CONSOLE_FILE, NETWORK_FILE } from "../../protocol/log-folder.ts";
import { BODIES_FOLDER, RequestSchema } from "../../protocol/request-line-schema.ts";
import { fits, withOpenEnums } from "../../protocol/schema-validation.ts";
import { findBeside, lineBatches, readStored } from "./side-files.ts";

const [RECORD, REQUEST] = [withOpenEnums(PictureRecordSchema), withOpenEnums(RequestSchema)];

/** Each file of lines that a `stop` line may seal, and the files that one of its lines names. */
const STORED_BY_FILE: Record<string, (line: unknown) => string[]> = {
  [`${PICTURES_FOLDER}/${PICTURES_INDEX}`]: (line) =>
    fits(RECORD, line) ? picturesOf(line).map((name) => `${PICTURES_FOLDER}/${name}`) : [],
  [NETWORK_FILE]: (line) =>
    fits(REQUEST, line) && line.response?.body?.file ? [`${BODIES_FOLDER}/${line.response.body.file}`] : [],
  [CONSOLE_FILE]: () => [],
};

async function storedProblem(folder: string, path: string): Promise<string | undefined> {
  const bytes = await readStored(folder, path);
  if (!bytes) return `${path} is missing`;
  return path.endsWith(`/${contentName(bytes, path.replace(/.*\./, ""))}`) ? undefined : `${path} was changed`;
}

/** Checks the files beside a log against its last `stop` line. With `mayHaveGrown`, a later run may have added to them. */
export async function checkBeside(
  folder: string,
  seals: Stop["files"],
  { mayHaveGrown, isStopped }: { mayHaveGrown: boolean; isStopped: boolean },
): Promise<{ problem?: string; notes: string[] }> {
  const notes: string[] = [];
  for (const [name, storedBy] of Object.entries(STORED_BY_FILE)) {
    const sealed = isObject(seals) ? seals[name] : undefined;
    const file = findBeside(folder, name);
    if (!file && sealed) return { problem: `${name} is missing`, notes };
    if (!file) continue;
    if (seals && !sealed && !mayHaveGrown) return { problem: `${name} was added after the run`, notes };

    const seal = new FileSeal();
    const stored = new Set<string>();
    let hasMore = false;
    for await (const { lines } of lineBatches(file))
      for (const { bytes, value } of lines.filter((line) => line.bytes.length > 0)) {
        if (seal.lines < (sealed?.lines ?? 0)) seal.add(bytes);
        else hasMore = true;
        for (const path of storedBy(value)) stored.add(path);
      }
    if (sealed && (seal.sha256 !== sealed.sha256 || (hasMore && !mayHaveGrown)))
      return { problem: `${name} was changed: it does not fit the seal in this line`, notes };
    if (hasMore && (seals || !isStopped)) notes.push(`${name} has lines that no stop line seals`);
    // Where nothing is sealed, someone may have shared the log without its pictures.
    for (const path of stored) {
      const problem = (sealed || existsSync(join(folder, path))) && (await storedProblem(folder, path));
      if (problem) return { problem, notes };
    }
  }
  return { notes };
}

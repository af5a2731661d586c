import { codeOf, messageOf, UsageError } from "./errors.ts";
import { fileChunks } from "./file-chunks.ts";
import { MAX_NESTING, nestsTooDeep } from "./json.ts";

/** `undefined` means UTF-8. `TextDecoder` drops a BOM, but does not choose the encoding by it. */
export const encodingByBom = (bytes: Buffer): string | undefined =>
  ({ fffe: "utf-16le", feff: "utf-16be" })[bytes.toString("hex", 0, 2)];

/** Takes UTF-8, or UTF-16 with a BOM. Anything else is refused, because a misread secret would not be scrubbed. */
export function decodeText(bytes: Buffer): string {
  try {
    const text = new TextDecoder(encodingByBom(bytes), { fatal: true }).decode(bytes);
    // UTF-16 without a BOM can be valid UTF-8, full of NULs.
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  } catch {
    // Refused below.
  }
  throw new Error("it is neither UTF-8 nor UTF-16 with a BOM; save it as UTF-8");
}

const MAX_SETTINGS_MIB = 16;
/** A browser's state holds the storage of its sites. */
export const MAX_STATE_MIB = 256;

const CAUSES_BY_CODE: Record<string, string> = { ENOENT: "no such file", EISDIR: "it is a folder" };

function readUpTo(path: string, maxMiB: number): Buffer {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for (const chunk of fileChunks(path)) {
    bytes += chunk.length;
    if (bytes > maxMiB * 1024 * 1024) throw new Error(`it is larger than ${maxMiB} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function readTextFile(path: string, what: string, maxMiB = MAX_SETTINGS_MIB): string {
  try {
    const text = decodeText(readUpTo(path, maxMiB));
    if (nestsTooDeep(Buffer.from(text))) throw new Error(`it nests deeper than ${MAX_NESTING} levels`);
    return text;
  } catch (error) {
    const code = codeOf(error);
    throw new UsageError(`cannot read ${what} ${path}: ${code ? (CAUSES_BY_CODE[code] ?? code) : messageOf(error)}`);
  }
}

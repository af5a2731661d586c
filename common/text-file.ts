import { readFileSync } from "node:fs";
import { codeOf, messageOf, UsageError } from "./errors.ts";

const ENCODINGS_BY_BOM: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** Takes UTF-8, or UTF-16 with a BOM. Anything else is refused, because a misread secret would not be scrubbed. */
export function decodeText(bytes: Buffer): string {
  try {
    const text = new TextDecoder(ENCODINGS_BY_BOM[bytes.toString("hex", 0, 2)], { fatal: true }).decode(bytes);
    // UTF-16 without a BOM can be valid UTF-8, full of NULs.
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n").replaceAll("\x1a", "");
  } catch {
    // Refused below.
  }
  throw new Error("it is neither UTF-8 nor UTF-16 with a BOM; save it as UTF-8");
}

export function readTextFile(path: string, what: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    const why = codeOf(error) === "ENOENT" ? "no such file" : (codeOf(error) ?? messageOf(error));
    throw new UsageError(`cannot read ${what} ${path}: ${why}`);
  }
}

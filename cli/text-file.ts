import { readFileSync } from "node:fs";
import { codeOf, UsageError } from "../common/errors.ts";

/** Reads text as editors save it: UTF-8 with or without a BOM, UTF-16, or Windows-1252. */
export function readTextFile(path: string, what: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new UsageError(`cannot read ${what} ${path}: ${codeOf(error) === "ENOENT" ? "no such file" : codeOf(error)}`);
  }
  const start = bytes.toString("hex", 0, 2);
  const encoding = /^(fffe|..00)$/.test(start) ? "utf-16le" : /^(feff|00..)$/.test(start) ? "utf-16be" : "utf-8";
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    text = new TextDecoder("windows-1252").decode(bytes);
  }
  return text.replace(/\r\n?/g, "\n").replaceAll("\x1a", "");
}

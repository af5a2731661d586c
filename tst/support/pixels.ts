import { readFileSync } from "node:fs";
import { join } from "node:path";
import jpeg from "jpeg-js";
import { PNG } from "pngjs";

/** How many of a kept picture's pixels are red, and how many blue. Tests write secrets in red, and what must stay in blue. */
export function inkOf({ logDir }, file) {
  const bytes = readFileSync(join(logDir, "frames", file));
  const { data } = file.endsWith(".png") ? PNG.sync.read(bytes) : jpeg.decode(bytes);
  const ink = { red: 0, blue: 0 };
  for (let at = 0; at < data.length; at += 4) {
    if (data[at] - Math.max(data[at + 1], data[at + 2]) > 70) ink.red++;
    if (data[at + 2] - Math.max(data[at + 1], data[at]) > 70) ink.blue++;
  }
  return ink;
}

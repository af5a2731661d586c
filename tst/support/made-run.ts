import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { chained, sha256 } from "./logs.ts";
import { tempFolder } from "./util.ts";

export const START = { seq: 1, start: { format: 1, tabtrail: "0.1.0", chromium: "156" } };
export const asLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
export const storedName = (content, extension) => `${sha256(content).slice(0, 32)}.${extension}`;

export const request = (fields = {}) => ({
  at: "2026-01-01T00:00:00.000Z",
  tab: "A",
  type: "Fetch",
  method: "GET",
  url: "http://shop.test/",
  headers: [],
  ms: 1,
  ...fields,
});

export const answered = (text, mimeType = "text/html", fields = {}) =>
  request({
    response: {
      status: 200,
      statusText: "OK",
      protocol: "http/1.1",
      mimeType,
      headers: [],
      body: { file: storedName(text, "txt") },
    },
    ...fields,
  });

export const logged = (text, tab = "A") => ({
  at: "2026-01-01T00:00:00.000Z",
  tab,
  source: "console",
  level: "info",
  text,
});

/** A run's folder, written with no help from the product. `pictures` has each picture's content by its entry. */
export function madeRun({
  lines = [],
  requests = [],
  messages = [],
  bodies = [],
  pictures = {},
  more = {},
  stop = true,
}) {
  const index = Object.entries(pictures).map(([entry, bytes]) => ({ entry: +entry, file: storedName(bytes, "jpg") }));
  const beside = Object.entries({
    "frames/index.jsonl": index,
    "browser-network.jsonl": requests,
    "browser-console.jsonl": messages,
  }).filter(([, values]) => values.length > 0);
  const seals = beside.map(([name, values]) => [name, { lines: values.length, sha256: sha256(asLines(values)) }]);
  const seq = Math.max(1, ...lines.map((line) => line.seq)) + 1;
  const log = chained([START, ...lines, ...(stop ? [{ seq, stop: { files: Object.fromEntries(seals) } }] : [])]);
  const folder = join(tempFolder(), "run");
  for (const [name, content] of [
    ["browser-log.jsonl", `${log.join("\n")}\n`],
    ...beside.map(([name, values]) => [name, asLines(values)]),
    ...bodies.map((text) => [`bodies/${storedName(text, "txt")}`, text]),
    ...Object.values(pictures).map((bytes) => [`frames/${storedName(bytes, "jpg")}`, bytes]),
    ...Object.entries(more),
  ]) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A key going down and up, as Playwright sends it. */
export const keyEvents = (key) => [
  { type: "keyDown", key, code: `Key${key}`, ...(key.length === 1 && { text: key, unmodifiedText: key }) },
  { type: "keyUp", key, code: `Key${key}` },
];

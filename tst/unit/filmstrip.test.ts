import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Filmstrip } from "../../relay/evidence/filmstrip.ts";
import { PictureStore } from "../../relay/evidence/picture-store.ts";
import { tempFolder } from "../support/util.ts";

const file = expect.stringMatching(/\.jpg$/);

// No real browser can be made to act at a chosen moment of a screenshot.
test.each([
  ["nothing", {}, false, { file }],
  ["more input", { inputs: 1 }, false, { file, late: true }],
  ["the call's own navigation", { documents: 1 }, true, { file }],
  ["input that leaves the page before the picture", { inputs: 1, documents: 1 }, false, { missing: "overtaken" }],
  ["input that leaves the page during the picture", { inputs: 1, documents: 1 }, true, { missing: "overtaken" }],
  ["a page that cannot be read", {}, true, { missing: "unreadable" }],
])("a frame after %s", async (_what, meanwhile, spoilsThePicture, expected) => {
  const logDir = tempFolder();
  const tab = { documents: 0 };
  let shots = 0;
  const filmstrip = new Filmstrip(new PictureStore(logDir, 1000, console), async () => {
    if (meanwhile.inputs) filmstrip.noteInput(tab);
    tab.documents = meanwhile.documents ?? 0;
    if (spoilsThePicture && shots++ === 0) return { missing: "unreadable" };
    return { picture: Buffer.from("picture"), view: { document: tab.documents } };
  });
  filmstrip.add({ seq: 7, tab });
  await filmstrip.finish();
  expect(JSON.parse(readFileSync(join(logDir, "frames", "index.jsonl"), "utf8"))).toEqual({ entry: 7, ...expected });
});

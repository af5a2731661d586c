import { EventEmitter } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deferred } from "../../common/promise-helpers.ts";
import { Screenshotter } from "../../relay/evidence/screenshotter.ts";
import { ContentAddressedFolder } from "../../relay/evidence/content-store.ts";
import { PictureRecorder } from "../../relay/evidence/picture-recorder.ts";
import { SealedJsonlFile } from "../../relay/evidence/side-file.ts";
import { unpainted } from "../../relay/evidence/safe-capture.ts";
import { framesOf } from "../support/beside.ts";
import { sleep, tempFolder, until } from "../support/util.ts";

const file = expect.stringMatching(/\.jpg$/);

// No real browser can be made to act at a chosen moment of a screenshot.
test.each([
  ["nothing", {}, false, { file }],
  ["more input", { inputs: 1 }, false, { file, late: true }],
  ["the call's own navigation", { documents: 1 }, true, { file }],
  ["a navigation that is reported after it has spoilt the picture", { documents: 1, lag: 20 }, true, { file }],
  ["input that leaves the page before the picture", { inputs: 1, documents: 1 }, false, { missing: "overtaken" }],
  ["input that leaves the page during the picture", { inputs: 1, documents: 1 }, true, { missing: "overtaken" }],
  ["a page that cannot be read", {}, true, { missing: "unreadable" }],
])("a frame after %s", async (_what, meanwhile, spoilsThePicture, expected) => {
  const logDir = tempFolder();
  const tab = Object.assign(new EventEmitter(), { documents: 0 });
  let shots = 0;
  const store = new ContentAddressedFolder(join(logDir, "frames"), 1000, console);
  const recorder = new PictureRecorder(store, new SealedJsonlFile(logDir, "frames/index.jsonl", console));
  const take = async () => {
    if (meanwhile.inputs) recorder.noteInput(tab);
    const commit = () => (tab.documents = meanwhile.documents ?? 0);
    if (meanwhile.lag) setTimeout(commit, meanwhile.lag);
    else commit();
    setTimeout(() => tab.emit("loaded"), 50);
    if (spoilsThePicture && shots++ === 0) return { missing: "unreadable" };
    return { ...unpainted(Buffer.from("picture")), document: tab.documents, boxes: {} };
  };
  recorder.watch(tab, Object.assign(new Screenshotter(tab), { take }));
  recorder.add({ seq: 7, tab, inputTargets: new Map(), entry: {}, request: { acts: true } });
  await recorder.finish();
  expect(framesOf({ logDir })).toEqual([{ entry: 7, ...expected }]);
});

test.each([
  ["reads, the picture under way serves it too", false, 1],
  ["acts, it gets a picture of its own", true, 2],
])("when the next call %s", async (_what, acts, expected) => {
  const logDir = tempFolder();
  const tab = Object.assign(new EventEmitter(), { documents: 0 });
  const store = new ContentAddressedFolder(join(logDir, "frames"), 1000, console);
  const recorder = new PictureRecorder(store, new SealedJsonlFile(logDir, "frames/index.jsonl", console));
  const pictures = [];
  const take = async () => {
    await sleep(5);
    pictures.push({ ...unpainted(Buffer.from("picture")), document: 0, boxes: {} });
    return pictures.at(-1);
  };
  recorder.watch(tab, Object.assign(new Screenshotter(tab), { take, pictureAt: (time) => time && pictures.at(-1) }));
  recorder.add({ seq: 7, tab, inputTargets: new Map(), entry: {}, request: { acts: true } });
  recorder.add({ seq: 8, tab, inputTargets: new Map(), entry: {}, request: { acts } });
  await recorder.finish();
  expect(framesOf({ logDir })).toEqual([7, 8].map((entry) => ({ entry, file })));
  expect(pictures).toHaveLength(expected);
});

test("pictures that wait for a hold are bounded, and those past the bound say so", async () => {
  const logDir = tempFolder();
  const store = new ContentAddressedFolder(join(logDir, "frames"), 1000, console);
  const recorder = new PictureRecorder(store, new SealedJsonlFile(logDir, "frames/index.jsonl", console));
  const hold = deferred();
  const { redacted } = unpainted(Buffer.from("picture"));
  const held = { isPlain: false, size: 50 * 1024 * 1024, redacted: () => hold.promise.then(redacted) };
  for (const entry of [1, 2, 3]) recorder.addScreenshot(entry, "jpg", Promise.resolve(held));
  await until(() => framesOf({ logDir }).length > 0);
  hold.resolve();
  await recorder.finish();
  expect(framesOf({ logDir }).map(({ entry, missing }) => [entry, missing])).toEqual([
    [3, "too_many"],
    [1, undefined],
    [2, undefined],
  ]);
});

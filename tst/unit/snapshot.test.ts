import { describe, expect, test } from "vitest";
import { ElementDescriber } from "../../drivers/backend/element-describer.ts";
import { mapTargets, Snapshot } from "../../protocol/snapshot.ts";
import { rebaser, redactedParts } from "../../reader/analysis/compare/url-rebasing.ts";

const sameText = (a, b) => a === b;

const shop = (names, from) =>
  new Snapshot(
    names
      .flatMap((name, n) => [
        `- listitem [ref=e${from + 10 * n}]:`,
        `  - heading "${name}" [level=2] [ref=e${from + 10 * n + 1}]`,
        `  - button "Add" [ref=e${from + 10 * n + 2}] [cursor=pointer]`,
      ])
      .join("\n"),
  );

test("one of several alike is found again by the text beside it, and is not guessed at when that is gone", () => {
  const note = shop(["Map", "Compass", "Torch"], 0).describe("e12");
  expect(note).toEqual({ target: "e12", role: "button", name: "Add", near: "Compass", nth: [1, 3] });
  expect(shop(["Compass", "Torch", "Map", "Tent"], 100).find(note, sameText)).toEqual(["e102"]);
  expect(shop(["Map", "Tent", "Torch"], 100).find(note, sameText)).toEqual([]);
});

test("its place decides when nothing else can, and only among as many", () => {
  const note = shop(["", ""], 0).describe("e12");
  expect([shop(["", ""], 100).find(note, sameText), shop(["", "", ""], 100).find(note, sameText).length]).toEqual([
    ["e112"],
    3,
  ]);
});

test.each([
  ['- textbox "Password" [active] [ref=e1]: hunter2', { role: "textbox", name: "Password" }],
  ["- textbox [ref=e1]: hunter2", { role: "textbox", name: "" }],
  ["- generic [ref=e1] [cursor=pointer]: Show more", { role: "generic", name: "Show more" }],
  [`- 'link "It''s: \\"new\\"" [ref=e1]':`, { role: "link", name: 'It\'s: "new"' }],
  ['  uid=e1 textbox "Email" focusable value="hunter2"', { role: "textbox", name: "Email" }],
])("%s is noted without what a field holds", (line, expected) => {
  expect(new Snapshot(line).describe("e1")).toEqual({ target: "e1", ...expected });
});

test("targets are mapped at any depth, and nothing else is", () => {
  expect(mapTargets({ text: "e1", startTarget: "e1", fields: [{ target: "e1" }] }, () => "e9")).toEqual({
    text: "e1",
    startTarget: "e9",
    fields: [{ target: "e9" }],
  });
});

test("a redacted part matches anything, and the rest must agree", () => {
  expect(redactedParts("/a?token=<redacted>&b=<redacted>", "/a?token=x&b=yz")).toEqual(["x", "yz"]);
  expect([redactedParts("/a?t=<redacted>", "/b?t=x"), redactedParts("/a", "/ab")]).toEqual([undefined, undefined]);
});

test("an origin is rebased whole, also when it is encoded", () => {
  const rebase = rebaser(new Map([["http://a.test", "http://b.test:81"]]));
  expect(rebase("http://a.test/x?next=http%3A%2F%2Fa.test%2Fy http://a.test:8 http://a.test.evil")).toBe(
    "http://b.test:81/x?next=http%3A%2F%2Fb.test%3A81%2Fy http://a.test:8 http://a.test.evil",
  );
});

test("the text beside it is one that tells it from the others", () => {
  const table = (orders) =>
    new Snapshot(
      orders
        .map((order, n) => `- row [ref=r${n}]:\n  - cell "Order"\n  - cell "${order}"\n  - button "Delete" [ref=e${n}]`)
        .join("\n"),
    );
  expect(table(["C35", "B22", "A17"]).find(table(["A17", "B22", "C35"]).describe("e0"), sameText)).toEqual(["e2"]);
});

describe("an element in a frame", () => {
  /** Each frame has a heading, if it is given one, and a Confirm. */
  const framed = (...headings) =>
    headings
      .map((text, n) => `- iframe [ref=e${n}]:\n  - heading "${text}"\n  - button "Confirm" [ref=f${n}e1]`)
      .join("\n");
  const found = (before, now) => new Snapshot(now).find(new Snapshot(before).describe("f0e1"), sameText);
  const UNFRAMED = '- button "Confirm" [ref=f0e1]';

  test.each([
    ["its frame has moved", framed("Pay"), framed("Advert", "Pay"), ["f1e1"]],
    ["frames that show the same are as many", framed("", ""), framed("", ""), ["f0e1"]],
    ["another frame is in its place", framed("Pay"), framed("Delete"), []],
    ["one of two frames that show the same is gone", framed("", ""), framed(""), []],
    ["the page itself has its like", framed(""), UNFRAMED, []],
    ["it was in none", UNFRAMED, framed(""), []],
  ])("is looked for there alone when %s", (_name, before, now, refs) => expect(found(before, now)).toEqual(refs));

  test("is looked for by its frame's place if the note has no more", () => {
    const note = { target: "f9e1", role: "button", name: "Confirm", frames: [1] };
    expect([framed("", ""), framed("")].map((now) => new Snapshot(now).find(note, sameText))).toEqual([["f1e1"], []]);
  });

  test("keeps its frame after a snapshot of part of that", () => {
    const tracker = new ElementDescriber();
    for (const text of [framed("Pay"), UNFRAMED]) tracker.saw(text);
    expect(tracker.describe({ target: "f0e1" })).toMatchObject([{ frames: [0], frame: { texts: ["Pay"], of: 1 } }]);
  });
});

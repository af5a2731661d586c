import { expect, test } from "vitest";
import { compare } from "../../reader/replay/compare.ts";
import { call, navigated } from "../support/logs.ts";

const event = (fields) => navigated(3, fields).tab;
const dialog = (type, message) => event({ event: "dialog", dialog: { type, message } });

test.each([
  [
    "the same navigation on the new origin",
    [{}, event({ url: "http://old/a" })],
    [{}, event({ url: "http://new/a" })],
    undefined,
  ],
  ["a page that failed to load", [{}, event()], [{}, event({ failed: true })], "tab events"],
  [
    "a popup with another opener",
    [{}, event({ event: "opened", opener: "A" })],
    [{}, event({ event: "opened", opener: "B" })],
    undefined,
  ],
  ["a redacted message", [{}, dialog("alert", "Hi <redacted>")], [{}, dialog("alert", "Hi Ada")], undefined],
  ["another kind of dialog", [{}, dialog("alert", "Hi")], [{}, dialog("confirm", "Hi")], "tab events"],
  ["a reason that reads like success", [{ ok: false, reason: "ok" }], [{}], "outcome"],
  [
    "another URL, after an event whose name reads like a navigation",
    [{ url: "http://a/" }, event({ event: "moved_window" })],
    [{ url: "http://b/" }, event({ event: "moved_window" })],
    "url",
  ],
])("replay compares data and not words: %s", (_name, [before, ...tabEvents], [after, ...events], difference) => {
  const planned = { call: call(2, before).action, tabEvents, overlapped: false };
  const rebase = (text) => text.replace("//old", "//new");
  expect(compare(planned, call(2, after).action, events, tabEvents.length, rebase)).toBe(difference);
});

import { expect, test } from "vitest";
import { deferred, PendingWork } from "../../common/promise-helpers.ts";
import { methodKind } from "../../protocol/cdp-method-kinds.ts";
import { TabCredit } from "../../relay/credit/tab-credit.ts";
import { TabState } from "../../relay/tabs/tab.ts";
import { fakeLink, turn } from "../support/fake-link.ts";

const URL = "http://shop.test/next";
const WATCHER = { scriptId: "1", url: "" };
const PAGE = { scriptId: "2", url: "http://shop.test/app.js" };
const labelled = (label) => ({ callFrames: [PAGE], parent: { callFrames: [], parent: { description: `L:${label}` } } });

/** A tab whose events the test makes up. Call 7 is open on it. */
function rig() {
  const browser = fakeLink();
  const script = { name: "w", labelPrefix: "L:" };
  const tab = new TabState(browser.attach("A"), { targetId: "A", url: URL }, { link: browser.link, script });
  const lines = [];
  const write = (body) => lines.push(body.tab);
  const recorder = { write, begin() {}, end: (_entry, body) => write(body) };
  const openCalls = { all: () => [{ seq: 7, request: {}, isOn: () => true }] };
  const credit = new TabCredit(
    tab,
    {},
    { recorder, openCalls, pending: new PendingWork(), limits: { unexplainedWaitMs: 600_000 } },
  );
  let seq = 10;
  const send = (method, params, call = 7) => {
    const calls = [{ request: { acts: true }, over: deferred().promise }];
    const actor = {
      seq: ++seq,
      via: "cdp",
      who: "u",
      credit: call,
      calls,
      method,
      kind: methodKind(method),
      params,
      renderer: "A",
    };
    if (actor.kind === "input") void credit.prepare(actor);
    credit.sending(actor, () => {});
    return actor;
  };
  return {
    ...browser,
    tab,
    credit,
    send,
    last: () => lines.at(-1),
    click(label, call) {
      const actor = send("Input.dispatchMouseEvent", { type: "mouseReleased" }, call);
      tab.emit("report", { is: "inputBegan", input: "up", label }, "A", 1);
      return actor;
    },
    endTask: () => tab.emit("report", { is: "taskEnded" }, "A", 1),
    pushState(stack = {}, handling = false) {
      tab.emit("mark", { is: "navigate", url: URL, handling }, "A", 1, { callFrames: [WATCHER, PAGE], ...stack });
      tab.emit("movedWithinDocument", "A");
      return lines.at(-1);
    },
  };
}

test("a move while an input is handled is that input's", () => {
  const { click, pushState } = rig();
  const { seq } = click("a");
  expect(pushState({}, true)).toMatchObject({ by: "command", entry: seq, for: 7, link: "input", during: undefined });
});

test("a later move is an input's if its async stack ends in that input's label, and else the page's", () => {
  const { click, endTask, pushState } = rig();
  const { seq } = click("a");
  endTask();
  const second = click("b");
  endTask();
  expect(pushState({ parent: labelled("a") })).toMatchObject({ entry: seq, link: "async" });
  for (const stack of [{}, { parent: { callFrames: [PAGE] } }, { parent: labelled("") }])
    expect(pushState(stack)).toEqual(expect.objectContaining({ by: "page", after: second.seq, during: [7] }));
});

test("the next call voids the labels of the one before", () => {
  const { click, endTask, pushState } = rig();
  for (const [label, call] of [
    ["a", 7],
    ["b", 8],
  ]) {
    click(label, call);
    endTask();
  }
  expect(pushState({ parent: labelled("a") }).by).toBe("page");
});

test("a frame that goes away while it handles an input voids that input's label", () => {
  const { tab, click, pushState } = rig();
  click("a");
  tab.emit("worldEnded", "A", 1);
  expect(pushState({ parent: labelled("a") }).by).toBe("page");
});

test("a stack that crosses a message channel is asked for, and its line waits", async () => {
  const { click, endTask, pushState, sent, say, last } = rig();
  const { seq } = click("a");
  endTask();
  pushState({ parentId: { id: "5", debuggerId: "old" } });
  await turn();
  const { id, params } = sent.find(({ method }) => method === "Debugger.getStackTrace");
  expect([params, last().event]).toEqual([{ stackTraceId: { id: "5" } }, "opened"]);
  say({ id, result: { stackTrace: labelled("a") } });
  await turn();
  expect(last()).toMatchObject({ event: "navigated", entry: seq, link: "async" });
});

test("a script in flight that names a dialog gets the credit once its own stack is seen to ask", () => {
  const { tab, send, last } = rig();
  const { seq } = send("Runtime.evaluate", { expression: "alert(1)" });
  const dialogAfter = (frame) => {
    if (frame) tab.emit("mark", { is: "dialog" }, "A", 2, { callFrames: [WATCHER, frame] });
    tab.emit("dialog", { type: "alert", message: "Hello" }, "A");
    return last().entry;
  };
  const own = { scriptId: "3", url: "", lineNumber: 0, columnNumber: 0 };
  expect([undefined, PAGE, own, undefined].map(dialogAfter)).toEqual([undefined, undefined, seq, undefined]);
});

test("a navigation is tied to its command by its loader, and a refresh to none", () => {
  const { tab, credit, send, last } = rig();
  const navigate = send("Page.navigate", { url: URL });
  credit.answered(navigate, true, "one");
  tab.emit("navigationRequested", URL, "metaTagRefresh", "A");
  tab.emit("navigationStarted", URL, "two", "differentDocument", "A");
  const entries = ["two", "one"].map((loaderId) => (tab.emit("navigated", { loaderId, failed: false }), last().entry));
  expect(entries).toEqual([undefined, navigate.seq]);
});

test("an input that two calls could have sent is credited to neither", () => {
  const { send, click, pushState } = rig();
  send("Input.dispatchMouseEvent", { type: "mouseReleased" }, 8);
  click("a");
  expect(pushState({}, true).by).toBe("page");
});

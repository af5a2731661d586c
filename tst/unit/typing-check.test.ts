import { describe, expect, test } from "vitest";
import { deferred } from "../../common/promise-helpers.ts";
import { CommandQueue } from "../../relay/clients/command-queue.ts";
import { typingOf } from "../../relay/privacy/classify-keystroke.ts";
import { TypingCheck } from "../../relay/privacy/typing-check.ts";
import { turn } from "../support/fake-link.ts";
import { newGate, newTab } from "../support/ledger.ts";

/** `probes` is what the page answers, in order. */
function rig(probes) {
  const { secrets, gate } = newGate();
  const tab = Object.assign(newTab("A"), { findFocus: async () => probes.shift() });
  const stroke = (method, params, isShared = false) => ({ tab, method, isShared, typing: typingOf(method, params) });
  return { secrets, tab, stroke, check: new TypingCheck(secrets, gate) };
}
const key = (type, letter) => [
  "Input.dispatchKeyEvent",
  { type, key: letter, ...(type === "keyDown" && { text: letter }) },
];
const INSERT = ["Input.insertText", { text: "hunter2" }];

describe("the typing check", () => {
  test.each([
    [["ordinary", "ordinary"], "clean", false],
    [["secret"], "secret", true],
    [["ordinary", "secret"], "doubt", false],
    [["ordinary", "nothing"], "doubt", false],
    [["nothing"], "doubt", false],
    [["unknown"], "doubt", false],
  ])("with the focus found %j says %s", async (probes, expected, isLearnedFirst) => {
    const { secrets, stroke, check } = rig([...probes]);
    let knownWhenSent;
    const { destination } = check.press(stroke(...INSERT), undefined, async () => {
      knownWhenSent = secrets.has("hunter2");
    });
    expect([await destination, knownWhenSent]).toEqual([expected, isLearnedFirst]);
  });

  test("believes the watcher over both probes", async () => {
    const { tab, stroke, check } = rig(["ordinary", "ordinary"]);
    const send = async () => tab.emit("report", { is: "secretInput" });
    expect(await check.press(stroke(...INSERT), undefined, send).destination).toBe("secret");
  });

  test("doubts a command that several calls share", async () => {
    const { stroke, check } = rig(["ordinary", "ordinary"]);
    expect(await check.press(stroke(...INSERT, true), undefined, async () => {}).destination).toBe("doubt");
  });

  test("gives a key's release the fate of its press, and doubts one with no press", async () => {
    const { stroke, check } = rig(["secret"]);
    check.press(stroke(...key("keyDown", "a")), undefined, async () => {});
    const releases = ["a", "b"].map((letter) => check.release(stroke(...key("keyUp", letter))));
    expect(await Promise.all(releases)).toEqual(["secret", "doubt"]);
  });

  test("probes no more in a run of keys that the watcher reports in an ordinary field", async () => {
    const { tab, stroke, check } = rig(["ordinary"]);
    const found = [];
    for (const letter of "abc") {
      const send = async () => {
        tab.emit("report", { is: "inputBegan", inPlainField: true });
        tab.emit("report", { is: "inputBegan", plainText: letter });
      };
      found.push(await check.press(stroke(...key("keyDown", letter)), undefined, send).destination);
    }
    expect(found).toEqual(["clean", "clean", "clean"]);
  });
});

describe("the command queue", () => {
  function queueRig(prepare = () => undefined) {
    const { tab, check } = rig([]);
    const [sent, probes, answers] = [[], [], {}];
    tab.findFocus = () => probes[probes.push(deferred()) - 1].promise;
    const queue = new CommandQueue(check, prepare);
    const push = (name, kind, method, params = {}) =>
      queue.push({ tab, kind, method, typing: typingOf(method, params), awaitDestination() {} }, (onAnswered) => {
        sent.push(name);
        answers[name] = onAnswered;
      });
    const after = async (step) => (step(), await turn(), sent.join(" "));
    return { push, after, probes, answers };
  }

  test("holds everything during the probe before typing, and what acts until the probe after it", async () => {
    const { push, after, probes, answers } = queueRig();
    push("early", "script", "Runtime.evaluate");
    push("type", "input", ...INSERT);
    push("read", "read", "DOM.getDocument");
    expect(await after(() => push("script", "script", "Runtime.evaluate"))).toBe("early");
    expect(await after(() => probes[0].resolve("ordinary"))).toBe("early type read");
    expect(await after(() => answers.type())).toBe("early type read");
    expect(await after(() => probes[1].resolve("ordinary"))).toBe("early type read script");
  });

  test("probes once an earlier click has been answered, since that may move the focus", async () => {
    const { push, after, probes, answers } = queueRig();
    push("click", "input", "Input.dispatchMouseEvent");
    await after(() => push("type", "input", ...INSERT));
    expect(probes).toHaveLength(0);
    await after(() => answers.click());
    expect(probes).toHaveLength(1);
  });

  test("keeps the order while an input waits to be prepared, and prepares it once", async () => {
    const ready = deferred();
    let times = 0;
    const { push, after } = queueRig(() => (times++, ready.promise));
    push("click", "input", "Input.dispatchMouseEvent");
    expect(await after(() => push("read", "read", "DOM.getDocument"))).toBe("");
    expect([await after(() => ready.resolve()), times]).toEqual(["click read", 1]);
  });
});

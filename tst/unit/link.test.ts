import { expect, test, vi } from "vitest";
import { ContextIsolation } from "../../relay/admission/isolation.ts";
import { RunningBrowser } from "../../relay/runtime/running-browser.ts";
import { fakeLink, turn } from "../support/fake-link.ts";

function send(link, session, method) {
  const answers = [];
  link.send(session, method, "{}", (answer) => answers.push(answer.result ?? answer));
  return answers;
}

test("each reply goes to its own command, in whatever order they come", async () => {
  const { link, sent, say, attach } = fakeLink();
  const session = attach("A");
  const [first, second] = [send(link, session, "A.one"), send(link, link.root, "A.two")];
  await turn();
  expect(sent.map(({ method, sessionId }) => [method, sessionId])).toEqual([
    ["A.one", session.id],
    ["A.two", undefined],
  ]);
  say({ id: sent[1].id, result: { n: 2 } });
  for (const n of [1, 3]) say({ id: sent[0].id, result: { n }, sessionId: session.id });
  expect([first, second]).toEqual([[{ n: 1 }], [{ n: 2 }]]);
});

test("the drafts are written once for a batch, before any of it reaches the browser", async () => {
  const sentByThen = [];
  const { link, sent } = fakeLink(() => sentByThen.push(sent.length));
  for (const method of ["A.one", "A.two"]) send(link, link.root, method);
  await turn();
  expect([sentByThen, sent.length]).toEqual([[0], 2]);
});

test("a session that detaches takes its children and their unanswered commands with it", () => {
  const { link, say, attach } = fakeLink();
  const [parent, other] = [attach("A"), attach("C")];
  const child = attach("B", parent);
  const answers = [parent, child, other].map((session) => send(link, session, "A.wait"));
  say({ method: "Target.detachedFromTarget", params: { sessionId: parent.id } });
  expect(answers).toEqual([["tab_closed"], ["tab_closed"], []]);
  expect([link.session(child.id), send(link, child, "A.late")]).toEqual([undefined, ["tab_closed"]]);
});

test("a crash ends the commands that wait on the renderer, and no others", () => {
  const { link, say, attach } = fakeLink();
  const session = attach("A");
  const answers = ["Runtime.evaluate", "Page.navigate"].map((method) => send(link, session, method));
  say({ method: "Inspector.targetCrashed", params: {}, sessionId: session.id });
  expect(answers).toEqual([["crashed"], []]);
});

test("an event goes to the owner of its session's parent, and to no other", () => {
  const { say, attach } = fakeLink();
  const heard = [];
  const [one, two] = ["A", "B"].map((name) =>
    Object.assign(attach(name), { owner: { onEvent: (_, { method }) => heard.push(`${name} ${method}`) } }),
  );
  say({ method: "Page.loaded", params: {}, sessionId: attach("C", one).id });
  say({ method: "Page.other", params: {}, sessionId: two.id });
  expect(heard).toEqual(["A Target.attachedToTarget", "A Page.loaded", "B Page.other"]);
});

// A real Chromium cannot be made to refuse one context and then grant the next.
test("an isolated user whose context could not be made gets one on its next try", async () => {
  const replies = [{ error: { message: "no" } }, { result: { browserContextId: "home" } }];
  let listener;
  const transport = {
    listen: (onMessage) => (listener = onMessage),
    send: ([message]) => listener(Buffer.from(JSON.stringify({ id: JSON.parse(message).id, ...replies.shift() }))),
  };
  const browser = new RunningBrowser(transport, { recorder: { commitDrafts() {} }, limits: {}, evidence: {} });
  const user = { name: "ada", isolated: true };
  await expect(browser.isolationOf(user)).rejects.toThrow("createBrowserContext failed");
  expect(await browser.isolationOf(user)).toBeInstanceOf(ContextIsolation);
});

test.each([
  ["its id comes", ({ say, sent }) => say({ id: sent.at(-1).id, result: { targetId: "H" } }), ["T"]],
  ["the wait for its id runs out", () => vi.advanceTimersByTime(5000), ["H", "T"]],
])("while a hidden page opens, new targets alone are held back, until %s", async (_name, end, shown) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const fake = fakeLink();
  const heard = [];
  const session = fake.attach("B");
  session.owner = { onEvent: (_session, { event }) => heard.push(event.params.targetInfo.targetId) };
  const answers = send(fake.link, fake.link.root, "A.one");
  fake.link.openHidden().catch(() => {});
  await turn();
  for (const targetId of ["H", "T"])
    fake.say({
      method: "Target.targetCreated",
      params: { targetInfo: { targetId, type: "page" } },
      sessionId: session.id,
    });
  fake.say({ id: fake.sent[0].id, result: { n: 1 } });
  const early = [[...answers], [...heard]];
  end(fake);
  vi.useRealTimers();
  expect([early, heard]).toEqual([[[{ n: 1 }], []], shown]);
});

test("a detach waits behind the attach that is held back, so no dead session is left", async () => {
  const { link, say, sent, attach } = fakeLink();
  link.openHidden().catch(() => {});
  await turn();
  attach("T");
  const sessionId = "T".repeat(32);
  say({ method: "Target.detachedFromTarget", params: { sessionId, targetId: "T" } });
  say({ id: sent[0].id, result: { targetId: "H" } });
  expect(link.session(sessionId)).toBeUndefined();
});

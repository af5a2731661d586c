import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { ledger, newTab } from "../support/ledger.ts";

afterEach(() => vi.useRealTimers());

describe("a command's for", () => {
  test("is its user's open call, and never another user's", async () => {
    const { begin, end, command } = ledger();
    const entry = begin();
    expect((await command("Page.navigate")).for).toBe(entry);
    expect(await command("Page.navigate", { who: "other" })).not.toHaveProperty("for");
    await end(entry);
    expect(await command("Page.navigate")).not.toHaveProperty("for");
  });

  test("lists overlapping calls in order", async () => {
    const { begin, end, command } = ledger();
    const [first, second] = [begin(), begin()];
    expect((await command("Page.reload")).for).toEqual([first, second]);
    await end(first);
    expect((await command("Page.reload")).for).toBe(second);
  });

  test("passes over a held call until it is activated", async () => {
    const { begin, calls, command } = ledger();
    const held = begin({ held: true });
    const running = begin();
    expect((await command("Page.reload")).for).toBe(running);
    calls.activate(held);
    expect((await command("Page.reload")).for).toEqual([held, running]);
  });

  test("agrees with a simple model under begins, ends, expiry and commands in any order", async () => {
    vi.useFakeTimers();
    const user = fc.constantFrom("a", "b", "c");
    const step = fc.oneof(
      fc.record({ is: fc.constant("begin"), user, seconds: fc.integer({ min: 1, max: 5 }), held: fc.boolean() }),
      fc.record({ is: fc.constantFrom("end", "activate"), pick: fc.nat() }),
      fc.record({ is: fc.constant("wait"), seconds: fc.integer({ min: 1, max: 3 }) }),
      fc.record({ is: fc.constant("command"), user }),
    );
    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 80 }), async (steps) => {
      const { begin, end, calls, command, log } = ledger();
      const [model, actual, expected] = [[], [], []];
      let now = 0;
      const isOpen = (call) => !call.ended && call.expires > now;
      for (const next of steps) {
        const picked = model[next.pick % model.length];
        if (next.is === "begin") {
          const entry = begin({ user: next.user, withinS: next.seconds, held: next.held });
          model.push({ entry, user: next.user, held: next.held, expires: now + next.seconds });
        } else if (next.is === "wait") {
          now += next.seconds;
          await vi.advanceTimersByTimeAsync(next.seconds * 1000);
        } else if (next.is === "command") {
          const open = model
            .filter((call) => isOpen(call) && !call.held && call.user === next.user)
            .map(({ entry }) => entry);
          actual.push((await command("Page.reload", { who: next.user })).for);
          expected.push(open.length > 1 ? open : open[0]);
        } else if (picked && !isOpen(picked)) {
          actual.push(await end(picked.entry).catch(({ code }) => code));
          expected.push("invalid_argument");
        } else if (picked && next.is === "activate") {
          calls.activate(picked.entry);
          picked.held = false;
        } else if (picked) {
          await end(picked.entry);
          picked.ended = true;
        }
      }
      expect(actual).toEqual(expected);
      const closed = model
        .filter((call) => !isOpen(call))
        .map(({ entry, ended }) => [entry, ended ? undefined : "expired"]);
      expect(log().calls.map(({ seq, reason }) => [seq, reason])).toEqual(closed);
    });
    await fc.assert(property, { seed: 4, numRuns: 300 });
  });
});

describe("a call's tab", () => {
  test("is that of its last input, with the URL that the tab has when the call ends", async () => {
    const { begin, end, command } = ledger();
    const [clicked, other] = [newTab("A"), newTab("B")];
    const entry = begin();
    await command("Input.dispatchMouseEvent", { tab: clicked });
    for (let i = 0; i < 3; i++) await command("Runtime.callFunctionOn", { tab: other });
    clicked.url = "http://shop.test/cart";
    expect(await end(entry)).toMatchObject({ tab: "A", url: "http://shop.test/cart" });
  });

  test.each([
    ["AAB", "A"],
    ["ABBA", undefined],
    ["ABBAB", "B"],
  ])("without input, of commands to %s is %s: most commands, and none on a tie", async (order, expected) => {
    const { begin, end, command } = ledger();
    const tabs = { A: newTab("A"), B: newTab("B") };
    const entry = begin();
    for (const id of order) await command("Runtime.evaluate", { tab: tabs[id] });
    expect((await end(entry)).tab).toBe(expected);
  });

  test("is absent when a command that is left over from an overlap went to one of several tabs", async () => {
    const { begin, end, command } = ledger();
    const [entry, other] = [begin(), begin()];
    await command("Runtime.evaluate", { tab: newTab("A") });
    await end(other);
    await command("Runtime.evaluate", { tab: newTab("B") });
    expect(await end(entry)).not.toHaveProperty("tab");
  });

  test("is absent when all its commands were shared", async () => {
    const { begin, end, command } = ledger();
    const [entry] = [begin(), begin()];
    await command("Page.navigate", { tab: newTab("A") });
    const call = await end(entry);
    expect(call).not.toHaveProperty("tab");
    expect(call).not.toHaveProperty("url");
  });
});

describe("a call's entry", () => {
  test("has a failed call's error, without colour codes and in 300 characters", async () => {
    const { begin, end } = ledger();
    const call = await end(begin(), { ok: false, error: `\x1b[2mNo such element\x1b[22m ${"x".repeat(1000)}` });
    expect(call.ok).toBe(false);
    expect(call.error).toMatch(/^No such element x+…$/);
    expect(call.error).toHaveLength(300);
  });

  test("has no args when it reads", async () => {
    const { begin, end, drafts } = ledger();
    expect(await end(begin({ acts: false, args: { target: "e1" } }))).not.toHaveProperty("args");
    expect(drafts[0].action).not.toHaveProperty("args");
  });

  test("is written as expired past within_s, and is credited no more", async () => {
    vi.useFakeTimers();
    const { begin, command, log } = ledger();
    const entry = begin({ withinS: 2 });
    await vi.advanceTimersByTimeAsync(1999);
    expect((await command("Page.reload")).for).toBe(entry);
    await vi.advanceTimersByTimeAsync(1);
    expect(log().calls).toMatchObject([
      { ok: false, reason: "expired", error: expect.stringContaining("never said to have ended") },
    ]);
    expect(await command("Page.reload")).not.toHaveProperty("for");
  });

  test("is refused past 256 open calls for a user, or 4,096 in all", () => {
    const { begin } = ledger();
    const fill = (user) => Array.from({ length: 256 }, () => begin({ user }));
    fill("u0");
    expect(() => begin({ user: "u0" })).toThrow(expect.objectContaining({ status: 429 }));
    for (let user = 1; user < 16; user++) fill(`u${user}`);
    expect(() => begin({ user: "new" })).toThrow(expect.objectContaining({ status: 429 }));
  });
});

test("a user's previews are logged when they could be tests of guesses", async () => {
  const { begin, calls, secrets, written: lines } = ledger();
  secrets.learn("hunter2");
  const isLogged = async (entry, guess, user = "u") => {
    const before = lines.length;
    await calls.preview({ entry, urls: [`http://a.test/${guess}`], meta: {} }, user || undefined);
    return lines.length > before;
  };
  const [asked, other, running] = [begin({ held: true }), begin({ held: true }), begin()];
  expect([
    await isLogged(asked, "wrong"),
    await isLogged(asked, "wrong-again"),
    await isLogged(running, "wrong"),
    await isLogged(running, "hunter2", ""),
    await isLogged(other, "hunter2"),
  ]).toEqual([false, true, true, false, true]);
  expect(lines.at(-1).action).toMatchObject({
    op: "calls/preview",
    who: "u",
    args: { entry: other, urls: ["http://a.test/<redacted>"] },
    scrubbed: true,
  });
});

import { afterEach, expect, test, vi } from "vitest";
import { deferred } from "../../common/promise-helpers.ts";
import { CallBeginEnd } from "../../drivers/call-begin-end.ts";
import { CdpUsers } from "../../drivers/cdp-users.ts";
import { PageDriver } from "../../drivers/page-driver.ts";
import { SessionPool } from "../../drivers/session-pool.ts";
import { OpError } from "../../protocol/errors.ts";

const HOUR = 3_600_000;
const DONE = { content: [{ type: "text", text: "done" }] };
const TOOLS = [
  { name: "browser_click" },
  { name: "browser_snapshot", annotations: { readOnlyHint: true } },
  { name: "webmcp_pay", annotations: { readOnlyHint: true } },
  { name: "browser_run_code_unsafe" },
];

/** A driver between a relay and a server that do as each test says. `events` is what they saw, in order. */
function rig({ opening = Promise.resolve(), requireLog = false } = {}) {
  vi.useFakeTimers();
  const state = { events: [], begins: [], ends: [], warnings: [], running: [], beginError: undefined };
  const relay = {
    async begin(request) {
      if (state.beginError) throw state.beginError;
      state.events.push(`begin ${request.call}`);
      return state.begins.push(request);
    },
    async end(request) {
      state.events.push(`end ${state.begins[request.entry - 1].call}`);
      state.ends.push(request);
    },
  };
  const backend = {
    async open() {
      await opening;
      state.events.push("open");
      return {
        tools: async () => TOOLS,
        call(_tool, args) {
          state.events.push(`run ${args.id}`);
          state.running.push(deferred());
          return args.answer ? Promise.resolve(args.answer) : state.running.at(-1).promise;
        },
        release: async () => state.events.push("release"),
        abort: async () => state.events.push("abort"),
      };
    },
    async close() {},
  };
  const diagnostics = { warn: (message) => state.warnings.push(message) };
  const cdpUser = {
    sessions: new SessionPool(backend, HOUR),
    brackets: new CallBeginEnd({ relay, user: "pw", requireLog, diagnostics }),
  };
  const driver = new PageDriver(new CdpUsers(async () => cdpUser), {
    deadlineMs: 360_000,
    allowUnsafeCode: false,
    keepResults: false,
  });
  const call = (id, { tool = "browser_click", caller = "one", signal = undefined, ...args } = {}) =>
    driver.call({ id: caller, role: "buyer" }, { tool, id, args: { id, ...args }, signal });
  return Object.assign(state, { driver, call });
}

const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
afterEach(() => vi.useRealTimers());

test("a call goes between begin and end, with its role, user and time allowed", async () => {
  const { call, events, begins, ends } = rig();
  expect(await call("a", { answer: DONE })).toEqual(DONE);
  expect(events).toEqual(["open", "begin a", "run a", "end a"]);
  expect(begins).toMatchObject([{ tool: "browser_click", role: "buyer", user: "pw", within_s: 390 }]);
  expect(ends).toMatchObject([{ ok: true, result: undefined }]);
});

test("a call acts unless its tool is read-only, and a page's own hint does not count", async () => {
  const { call, begins } = rig();
  for (const tool of ["browser_click", "browser_snapshot", "webmcp_pay", "unheard_of"])
    await call(tool, { tool, answer: DONE });
  expect(begins.map(({ acts }) => acts)).toEqual([true, false, true, true]);
});

test("a tool's error is the call's, without the page that follows it", async () => {
  const { call, ends } = rig();
  await call("a", {
    answer: {
      isError: true,
      content: [{ type: "text", text: "### Error\nNo such ref\nat all\n### Snapshot\n- textbox" }],
    },
  });
  expect(ends).toMatchObject([{ ok: false, error: "No such ref\nat all" }]);
});

test("unsafe code is neither listed nor run", async () => {
  const { driver, call, events, ends } = rig();
  expect((await driver.tools({ id: "one", role: "r" })).map(({ name }) => name)).not.toContain(
    "browser_run_code_unsafe",
  );
  expect((await call("a", { tool: "browser_run_code_unsafe" })).content[0].text).toContain("--allow-unsafe-code");
  expect(events).not.toContain("run a");
  expect(ends).toMatchObject([{ reason: "refused" }]);
});

test("a call that cannot be logged goes with a warning, but never beside another", async () => {
  const state = rig();
  const first = state.call("logged");
  await pass();
  state.beginError = new OpError("extension_failed", "broken");
  const second = state.call("unlogged");
  await pass();
  expect(state.events).not.toContain("run unlogged");

  state.beginError = undefined;
  state.running[0].resolve(DONE);
  await first;
  await pass();
  const third = state.call("later", { answer: DONE });
  await pass();
  expect(state.events.at(-1)).toBe("run unlogged");

  state.running[1].resolve(DONE);
  expect(await Promise.all([second, third])).toEqual([DONE, DONE]);
  expect(state.events.slice(1)).toEqual([
    "begin logged",
    "run logged",
    "end logged",
    "run unlogged",
    "begin later",
    "run later",
    "end later",
  ]);
  expect(state.warnings).toEqual([expect.stringContaining("unlogged: broken")]);
});

test.each([
  ["a 429", new OpError("limit_exceeded", "too many"), false],
  ["any failure under --require-log", new OpError("extension_failed", "broken"), true],
])("%s refuses the call", async (_name, error, requireLog) => {
  const state = rig({ requireLog });
  state.beginError = error;
  expect(await state.call("a")).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining(error.message) }],
  });
  expect(state.events).not.toContain("run a");
});

test("oversize arguments are logged by length, and the tool gets them whole", async () => {
  const { call, begins, events } = rig();
  await call("a", { answer: DONE, padding: "x".repeat(2_000_000) });
  expect(begins[0].args).toMatchObject({ id: "a", padding: { length: 2_000_000 } });
  expect(events).toContain("run a");
});

test("a cancel releases the agent at once, and the entry ends as cancelled when the server answers", async () => {
  const { call, running, ends, events } = rig();
  const cancel = new AbortController();
  const result = call("a", { signal: cancel.signal });
  await pass();
  cancel.abort();
  expect((await result).isError).toBe(true);
  expect(ends).toEqual([]);
  running[0].resolve(DONE);
  await pass();
  expect(ends).toMatchObject([{ ok: false, reason: "cancelled" }]);
  expect(events).not.toContain("abort");
});

test("at the deadline the session is dropped before the entry ends, and the next call gets a new one", async () => {
  const { call, ends, events } = rig();
  const result = call("a");
  await pass(359_999);
  expect(ends).toEqual([]);
  await pass(1);
  expect((await result).isError).toBe(true);
  expect(ends).toMatchObject([{ ok: false, reason: "timeout" }]);
  await call("b", { answer: DONE });
  expect(events.filter((event) => event !== "release")).toEqual([
    "open",
    "begin a",
    "run a",
    "abort",
    "end a",
    "open",
    "begin b",
    "run b",
    "end b",
  ]);
});

test("the deadline covers a session that is still opening, which is closed once it opens", async () => {
  const opening = deferred();
  const { call, ends, events } = rig({ opening: opening.promise });
  const result = call("a");
  await pass(360_000);
  expect((await result).isError).toBe(true);
  expect(ends).toMatchObject([{ reason: "timeout" }]);
  opening.resolve();
  await pass();
  expect(events).toContain("abort");
  expect(events).not.toContain("run a");
});

test("each caller has one session, dropped after an idle hour", async () => {
  const { call, events } = rig();
  const counts = () => ["open", "release"].map((name) => events.filter((event) => event === name).length);
  for (const caller of ["one", "two"]) await call("a", { caller, answer: DONE });
  await pass(HOUR - 1);
  await call("b", { caller: "one", answer: DONE });
  expect(counts()).toEqual([2, 0]);
  await pass(1);
  expect(counts()).toEqual([2, 1]);
});

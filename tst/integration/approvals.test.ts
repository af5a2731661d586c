import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { deferred } from "../../common/promise-helpers.ts";
import { planReplay, readLines } from "../../dist/reader/index.js";
import { attendedAgent, rule, serveWith } from "../support/policy.ts";
import { MODERN_META, runCli } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { fileLines, until } from "../support/util.ts";

const POLICY = {
  rules: [rule("confirm-pay", 'acts && tool != "browser_navigate" && url.contains("checkout")', "ask")],
};
const PAY = { target: "button", element: "Pay" };
let service;
let impatient;
let site;
let checkout;
beforeAll(async () => {
  [service, impatient, site] = await Promise.all([
    serveWith(POLICY),
    serveWith(POLICY, ["--approval-timeout", "0.5"]),
    startSite(),
  ]);
  checkout = `${site.page(`<input type="password" id="pin" value="filled-by-the-page"><button onclick="fetch('/paid')">Pay</button>`)}?checkout`;
});
afterAll(() => Promise.all([service.stop(), impatient.stop(), site.close()]));

async function atCheckout(agent) {
  await agent.call("browser_navigate", { url: checkout });
  site.requests.length = 0;
  return agent;
}
/** The entries of the calls that `work` makes, each with its commands. */
async function entriesOf(on, work) {
  const from = (await on.log()).calls.length;
  const result = await work();
  const { calls, commands } = await on.log();
  return {
    result,
    calls: calls
      .slice(from)
      .map((call) => ({ ...call, commands: commands.filter((command) => [command.for].flat().includes(call.seq)) })),
  };
}

describe.each([
  ["2025", false],
  ["2026", true],
])("in the %s revision", (_revision, modern) => {
  test("an accepted call runs, as one entry with its decision", async () => {
    const agent = await atCheckout(await attendedAgent(service, () => "accept", { modern, role: "buyer" }));
    const { calls } = await entriesOf(service, () => agent.call("browser_click", PAY));
    expect(calls).toMatchObject([{ ok: true, rule: "confirm-pay", decision: "approved" }]);
    expect([
      site.received("/paid"),
      calls[0].commands.some(({ method }) => method === "Input.dispatchMouseEvent"),
    ]).toEqual([true, true]);
    expect(agent.questions).toEqual([expect.objectContaining({ requestedSchema: { type: "object", properties: {} } })]);
    for (const part of ["buyer", "browser_click", "confirm-pay", checkout, '"Pay"'])
      expect(agent.questions[0].message).toContain(part);
  });

  test.each([
    ["declined", /they declined/, () => attendedAgent(service, () => "decline", { modern })],
    ["cancelled", /cancelled without an answer/, () => attendedAgent(service, () => "cancel", { modern })],
    ["not_asked", /nobody was asked/, () => service.agent({ modern })],
    [
      "timed_out",
      /no answer came in time/,
      () =>
        attendedAgent(
          impatient,
          () => until(async () => (await impatient.relay.record()).calls.length === 0 && "accept"),
          { modern },
        ),
    ],
  ])("%s denies, is asked once, and is told apart", async (decision, words, connect) => {
    const agent = await atCheckout(await connect());
    const { result, calls } = await entriesOf(decision === "timed_out" ? impatient : service, () =>
      agent.attempt("browser_click", PAY),
    );
    expect(result.text).toMatch(/^\[refused by tabtrail\] browser_click was not run: rule "confirm-pay"/);
    expect(result.text).toMatch(words);
    expect(calls).toMatchObject([{ ok: false, reason: "refused", rule: "confirm-pay", decision, commands: [] }]);
    expect([site.requests, agent.questions?.length ?? 1]).toEqual([[], 1]);
  });

  test("a call that waits takes no credit for another's commands, and can fail once approved", async () => {
    const answer = deferred();
    const agent = await atCheckout(await attendedAgent(service, () => answer.promise, { modern }));
    const { calls } = await entriesOf(service, async () => {
      const waiting = agent.attempt("browser_click", { target: "#gone" });
      await until(() => agent.questions.length > 0);
      await agent.call("browser_snapshot");
      answer.resolve("accept");
      await waiting;
    });
    expect(calls).toMatchObject([{ ok: false, decision: "approved" }, { tool: "browser_snapshot" }]);
    expect([calls[0].reason, [...new Set(calls[1].commands.map((command) => command.for))]]).toEqual([
      undefined,
      [calls[1].seq],
    ]);
  });
});

test("a question shows no secret, and nobody is asked about arguments that are not valid", async () => {
  const agent = await atCheckout(await attendedAgent(service, () => "decline"));
  await agent.attempt("browser_type", {
    target: "#pin",
    element: "hunter2-typed, or filled-by-the-page",
    text: "hunter2-typed",
  });
  await agent.attempt("browser_evaluate", { function: "() => { // the user's PIN\n pin.value = 'hunter2-scripted' }" });
  await agent.attempt("browser_type", { target: "#pin", input: "hunter2-misplaced" });
  expect((await agent.attempt("browser_click", { target: 7 })).text).toMatch(/"target" must be string/);
  expect(agent.questions.map(({ message }) => message)).toEqual([
    expect.stringContaining('"text":{"length":13}'),
    expect.stringContaining("pin.value = "),
  ]);
  expect(JSON.stringify(agent.questions) + service.everythingWritten()).not.toMatch(/hunter2|filled-by-the-page/);
});

test("a question names a key such as Enter, and withholds one that is a character", async () => {
  const agent = await atCheckout(await attendedAgent(service, () => "decline"));
  for (const key of ["Enter", "q"]) await agent.attempt("browser_press_key", { key });
  expect(agent.questions.map(({ message }) => /^Arguments: (.*)/m.exec(message)[1])).toEqual([
    '{"key":"Enter"}',
    '{"key":{"length":1}}',
  ]);
});

test("a call cleared on one page does not act on another", async () => {
  const moving = site.page(
    `<button disabled>Wait</button><script>fetch("/gate").then(() => { location = "${checkout}" })</script>`,
  );
  const agent = await attendedAgent(service, () => "accept");
  await agent.call("browser_navigate", { url: moving });
  site.requests.length = 0;
  const clicking = agent.attempt("browser_click", { target: "button" });
  const { entry } = await until(async () => (await service.relay.record()).calls.find(({ held }) => !held));
  // Playwright has found the button by the time that it has tried it for half a second.
  await until(async () => {
    const times = fileLines(service.logDir).flatMap(({ at, action }) => (action?.for === entry ? Date.parse(at) : []));
    return times.at(-1) - times[0] > 500;
  });
  await site.openGate();
  expect([(await clicking).text, agent.questions]).toEqual([expect.stringContaining("has left the page"), []]);

  const moved = await attendedAgent(service, () =>
    agent.call("browser_navigate", { url: `${checkout}=5000` }).then(() => "accept"),
  );
  await moved.call("browser_snapshot");
  expect((await moved.attempt("browser_click", PAY)).text).toMatch(
    /^\[refused by tabtrail\].*left the page that was shown/,
  );
  expect(site.received("/paid")).toBe(false);
});

test("a call that the agent cancels while it waits is on record as never having run", async () => {
  const cancel = new AbortController();
  const agent = await atCheckout(await attendedAgent(service, () => new Promise(() => cancel.abort())));
  await agent.attempt("browser_click", PAY, { signal: cancel.signal }).catch(() => {});
  const { seq } = await service.find("calls", ({ reason, held }) => reason === "cancelled" && held);
  const plan = await planReplay(service.logDir);
  expect([plan.length > 0, plan.filter(({ entry }) => entry === seq), site.requests]).toEqual([true, [], []]);
});

test("an approval serves once, for the arguments that were shown", async () => {
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "browser_click",
  };
  const click = async (args, round = {}) => {
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "browser_click", arguments: args, _meta: MODERN_META, ...round },
    });
    return JSON.parse(
      /\{.*\}/.exec(await (await fetch(`${service.url}/mcp`, { method: "POST", headers, body })).text())[0],
    ).result;
  };
  const accepting = ({ requestState, inputRequests }) => ({
    requestState,
    inputResponses: { [Object.keys(inputRequests)[0]]: { action: "accept" } },
  });
  await atCheckout(await service.agent({ modern: true }));

  const harmless = await click({ target: "#pin" });
  expect(harmless.resultType).toBe("input_required");
  expect((await click(PAY, accepting(harmless))).content[0].text).toMatch(/^\[refused by tabtrail\].*other arguments/);
  expect((await click(PAY, { inputResponses: accepting(harmless).inputResponses })).resultType).toBe("input_required");
  expect(site.requests).toEqual([]);

  const approval = accepting(await click(PAY));
  expect((await click(PAY, approval)).isError).toBeUndefined();
  expect((await click(PAY, approval)).content[0].text).toMatch(/has been used/);
  expect(site.requests.map(({ url }) => url)).toEqual(["/paid"]);
});

test("log tells the decisions apart in words, and an approval outlives a kill", async () => {
  const { stdout } = await runCli(["log", service.logDir]);
  for (const words of ["a person approved it", "a person said no", "nobody was asked"])
    expect(stdout).toContain(`rule confirm-pay: ${words}`);

  const agent = await atCheckout(await attendedAgent(service, () => "accept"));
  void agent.attempt("browser_evaluate", { function: "() => fetch('/hang')" }).catch(() => {});
  await until(() => site.received("/hang"));
  await service.stop("SIGKILL");
  const calls = [];
  for await (const { action } of readLines(service.logDir)) if (action?.tool === "browser_evaluate") calls.push(action);
  expect(calls.at(-1)).toMatchObject({ reason: "interrupted", decision: "approved", held: false });
});

import { expect, test } from "vitest";
import { PASSWORD, recordShop } from "../support/demo-run.ts";
import { runCli } from "../support/service.ts";

test("the summary of a real checkout says what was reached, sent and answered", async () => {
  const { logDir, origin, calls } = await recordShop(undefined, ["--network"]);
  const [go, , , password, signIn, add, , order, accept] = calls.map(({ seq }) => seq).sort((a, b) => a - b);
  const summary = JSON.parse((await runCli(["log", logDir, "--summary", "--json"])).stdout);
  expect(summary.pages.items.map(({ url, cause }) => [url, cause.call])).toEqual([
    [`${origin}/login`, go],
    [`${origin}/products`, signIn],
    [`${origin}/cart`, add],
    [`${origin}/thanks`, order],
  ]);
  expect(summary.sent.items.map(({ url, statuses, senders }) => [url, statuses, senders[0].cause.call])).toEqual([
    [`${origin}/login`, [303], signIn],
    [`${origin}/cart`, [303], add],
    [`${origin}/checkout`, [303], order],
  ]);
  expect(summary).toMatchObject({
    signIns: { items: [{ call: password, sent: { cause: { call: signIn } }, landed: { url: `${origin}/products` } }] },
    dialogs: { items: [{ cause: { call: order }, answer: { accepted: true, cause: { call: accept } } }] },
    credit: { requests: { call: 3, page: 0 } },
  });

  const { stdout } = await runCli(["log", logDir, "--summary"]);
  expect(stdout.split(origin)).toHaveLength(2);
  expect(stdout.split("\n").length).toBeLessThan(40);
  expect(stdout + JSON.stringify(summary)).not.toContain(PASSWORD);
});

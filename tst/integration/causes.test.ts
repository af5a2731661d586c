import { afterAll, beforeAll, expect, test } from "vitest";
import { startScenarioRunner } from "../support/run-scenario.ts";
import { SCENARIOS } from "../support/scenarios.ts";

let runner;
beforeAll(async () => (runner = await startScenarioRunner()));
afterAll(() => runner.close());

test.concurrent.each(SCENARIOS)("$name", async (scenario) => {
  const judged = scenario.link ? "credited" : "page";
  expect(await runner.run(scenario)).toEqual(scenario.events.map((event) => ({ event, judged })));
});

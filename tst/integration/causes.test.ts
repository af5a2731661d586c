import { afterAll, beforeAll, expect, test } from "vitest";
import { runScenario } from "../support/run-scenario.ts";
import { SCENARIOS } from "../support/scenarios.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";

const rig = {};
beforeAll(async () => {
  [rig.service, rig.site] = await Promise.all([serve(), startSite()]);
  rig.client = await rig.service.cdp();
});
afterAll(() => Promise.all([rig.service.stop(), rig.site.close()]));

test.each(SCENARIOS)("$name", async (scenario) => {
  const judged = scenario.link ? "credited" : "page";
  expect(await runScenario(scenario, rig)).toEqual(scenario.events.map((event) => ({ event, judged })));
});

import { runScenario } from "../support/run-scenario.ts";
import { SCENARIOS } from "../support/scenarios.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { report } from "./measure.ts";

export async function credit() {
  const [service, site] = await Promise.all([serve(), startSite()]);
  const rig = { service, site, client: await service.cdp() };
  const counts = { credited: 0, missed: 0, page: 0, false: 0 };
  const rounds = Number(process.env.BENCH_ROUNDS ?? 10);
  try {
    for (let round = 0; round < rounds; round++) {
      for (const scenario of SCENARIOS) {
        for (const { event, judged } of await runScenario(scenario, rig)) {
          counts[judged]++;
          if (judged === "missed" || judged === "false") console.log(`  ${judged}: ${event} of ${scenario.name}`);
        }
      }
    }
  } finally {
    await Promise.all([service.stop(), site.close()]);
  }
  const direct = counts.credited + counts.missed;
  report(
    `credit: ${SCENARIOS.length} scenarios, ${rounds} times each: false credits`,
    `${counts.false} of ${direct + counts.page + counts.false}`,
    "0",
  );
  report("  events that input or a script caused, credited", `${counts.credited} of ${direct}`, "at least 95%");
}

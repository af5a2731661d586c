import { startScenarioRunner } from "../support/run-scenario.ts";
import { SCENARIOS } from "../support/scenarios.ts";
import { report } from "./measure.ts";

export async function credit() {
  const runner = await startScenarioRunner();
  const counts = { credited: 0, missed: 0, page: 0, false: 0 };
  const rounds = Number(process.env.BENCH_ROUNDS ?? 10);
  try {
    for (let round = 0; round < rounds; round++) {
      const results = await Promise.all(SCENARIOS.map((scenario) => runner.run(scenario)));
      for (const [index, scenario] of SCENARIOS.entries()) {
        for (const { event, judged } of results[index]) {
          counts[judged]++;
          if (judged === "missed" || judged === "false") console.log(`  ${judged}: ${event} of ${scenario.name}`);
        }
      }
    }
  } finally {
    await runner.close();
  }
  const direct = counts.credited + counts.missed;
  report(
    `credit: ${SCENARIOS.length} scenarios, ${rounds} times each: false credits`,
    `${counts.false} of ${direct + counts.page + counts.false}`,
    "0",
  );
  report("  events that input or a script caused, credited", `${counts.credited} of ${direct}`, "at least 95%");
}

import { spawn } from "node:child_process";
import { isDeepStrictEqual } from "node:util";
import { onFreshApp, replayOn } from "../apps/again.ts";
import { APPS } from "../apps/apps.ts";
import { install } from "../apps/install.ts";
import { exactOnes, linesOf, tally } from "../apps/judge.ts";
import { recordApp } from "../apps/record.ts";
import { removeTempFolders } from "../support/util.ts";
import { quantile, report } from "./measure.ts";

/** It looks for its parent as it spins, so that it cannot outlive a benchmark that is killed. */
const SPIN = `for (;;) { for (let i = 0; i < 1e8; i++); process.kill(${process.pid}, 0); }`;

async function withBusyCore(work) {
  const spinner = spawn(process.execPath, ["-e", SPIN], { stdio: "ignore" });
  return work().finally(() => spinner.kill("SIGKILL"));
}

async function measure(name, condition) {
  const [verdicts, seconds] = [[], []];
  for (let round = 1; round <= rounds; round++) {
    const start = performance.now();
    try {
      const run = await recordApp(name);
      if (!isDeepStrictEqual(run.outcome, run.task.goal)) throw new Error(`it left ${JSON.stringify(run.outcome)}`);
      verdicts.push(...run.verdicts);
      seconds.push((performance.now() - start) / 1000);
    } catch (error) {
      // One broken run should not cost the figures of the others.
      console.log(`${name}, ${condition}: run ${round} failed: ${error.message.split("\n")[0]}`);
    }
    removeTempFolders();
  }

  const counts = tally(verdicts);
  const logged = verdicts.filter(({ tab }) => tab).length;
  const pace = seconds.length > 0 ? `, ${quantile(seconds, 0.5).toFixed(0)} s each` : "";
  report(`apps: ${name}, ${condition}: runs that finished`, `${seconds.length} of ${rounds}${pace}`, "all");
  report("  events that calls caused, credited", `${counts.credited} of ${counts.credited + counts.missed}`);
  report("  of those, with no other candidate", exactOnes(verdicts).length);
  report("  false credits", `${counts.false} of ${logged}`, "0");
  const doubted = verdicts.filter(({ tab }) => tab?.or_page).map((verdict) => ({ ...verdict, judged: "or_page" }));
  const lines = linesOf([...verdicts, ...doubted], "missed", "false", "unlisted", "unseen", "or_page").map((line) =>
    // Mailpit's ids differ from run to run.
    line.replace(/\b[A-Za-z0-9]{22}\b/, "ID"),
  );
  for (const line of new Set(lines)) console.log(`    ${lines.filter((each) => each === line).length} × ${line}`);
  return verdicts;
}

function chosenApps() {
  const names = process.env.BENCH_APPS?.split(",") ?? Object.keys(APPS);
  const unknown = names.find((name) => !(name in APPS));
  if (unknown !== undefined) throw new Error(`no app named ${unknown}; there are ${Object.keys(APPS).join(", ")}`);
  return names;
}

const rounds = Number(process.env.BENCH_ROUNDS ?? 10);

export async function appReplays() {
  for (const name of chosenApps()) {
    const run = await recordApp(name);
    let finished = 0;
    for (let round = 0; round < rounds; round++) {
      const { divergence, outcome } = await onFreshApp(name, run, (app) => replayOn(app, run));
      if (!divergence && isDeepStrictEqual(outcome, run.task.goal)) finished++;
      else console.log(JSON.stringify({ divergence, outcome }));
    }
    report(`replays of ${name}'s task that agree and reach its goal`, `${finished} of ${rounds}`, "all");
  }
}

export async function apps() {
  const verdicts = [];
  for (const name of chosenApps()) {
    install(name);
    verdicts.push(...(await measure(name, "idle")));
    verdicts.push(...(await withBusyCore(() => measure(name, "a core busy"))));
  }
  const { credited, missed, false: wrong } = tally(verdicts);
  const share = `${((100 * credited) / (credited + missed)).toFixed(1)}%`;
  report(`apps: all ${credited + missed} events that calls caused: credited`, share, "at least 95%");
  const exact = (100 * exactOnes(verdicts).length) / (credited + missed);
  report("  with no other candidate", `${exact.toFixed(1)}%`, "at least 90%");
  report("  false credits", wrong, "0");
}

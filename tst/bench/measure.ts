import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

export function quantile(values, q) {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * q;
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1);
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/**
 * Runs each contender once a round, in an order that turns, after a round of warming up. A contender gives the
 * milliseconds that count. Gives each one's times by round.
 */
export async function interleave(contenders, rounds) {
  const names = Object.keys(contenders);
  const times = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = -1; round < Number(process.env.BENCH_ROUNDS ?? rounds); round++) {
    const turned = names.map((_, index) => names[(index + round + 1) % names.length]);
    for (const name of Math.floor(round / names.length) % 2 ? turned.toReversed() : turned) {
      const ms = await contenders[name]();
      if (round >= 0) times[name].push(ms);
    }
  }
  return times;
}

/** The median of the rounds' ratios, with the middle half of them. */
export function ratio(times, name, base) {
  const ratios = times[name].map((ms, round) => ms / times[base][round]);
  const [low, middle, high] = [0.25, 0.5, 0.75].map((q) => quantile(ratios, q).toFixed(2));
  return `${middle} (${low}–${high})`;
}

export function report(what, figure, goal = "") {
  console.log(`${what.padEnd(66)} ${String(figure).padEnd(22)} ${goal && `goal: ${goal}`}`.trimEnd());
}

/** Every contender against the first. */
export function reportRatios(what, times, goals = {}, unit = "ms") {
  const [base, ...others] = Object.keys(times);
  report(`${what}: ${base}, ${times[base].length} rounds`, `${quantile(times[base], 0.5).toFixed(0)} ${unit}`);
  for (const name of others) report(`  ${name} / ${base}`, ratio(times, name, base), goals[name]);
}

/** One of a process's figures in /proc, such as VmRSS, in MB. */
export function memoryOf(pid, field) {
  const kib = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0;
  return Math.round((kib * 1024) / 1e6);
}

/** What these processes take together (PSS), in MB. A page that several share counts once. */
export function proportionalMemory(pids) {
  const kibOf = (pid) => {
    try {
      return Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]);
    } catch {
      return 0;
    }
  };
  return Math.round((pids.reduce((sum, pid) => sum + kibOf(pid), 0) * 1024) / 1e6);
}

/** Runs a program to its end, with its output thrown away. */
export async function runMeasured(program, ...args) {
  const start = performance.now();
  const child = spawn(program, args, { stdio: "ignore" });
  let megabytes = 0;
  const watch = setInterval(() => (megabytes = Math.max(megabytes, memoryOf(child.pid, "VmHWM"))), 50);
  const [code] = await once(child, "exit").finally(() => clearInterval(watch));
  if (code !== 0) throw new Error(`${program} exited with ${code}`);
  return { ms: performance.now() - start, megabytes };
}

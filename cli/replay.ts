import { UsageError } from "../common/errors.ts";
import { printable, printableJson } from "../common/printable.ts";
import { textOf } from "../drivers/index.ts";
import { isPageTool } from "../protocol/tools.ts";
import { Folding } from "../reader/log/entries.ts";
import { GrowingFile } from "../reader/log/growing-file.ts";
import { showText } from "../reader/log/model.ts";
import { LineParser } from "../reader/log/parse.ts";
import type { Side } from "../reader/replay/compare.ts";
import { type PlannedCall, planReplay, secretsIn } from "../reader/replay/plan.ts";
import { type CallRunner, type Divergence, replay as runPlan } from "../reader/replay/replay.ts";
import { logFileOf } from "../reader/log/source.ts";
import { count, describeCall } from "../reader/log/words.ts";
import { isGuessable } from "../relay/privacy/guessable.ts";
import type { Settings } from "./flags.ts";
import { damageReporter } from "./log.ts";
import { type ServerWords, stackOptions } from "./options.ts";
import { isSameFile } from "./out-file.ts";
import { say, stopSignal } from "./output.ts";
import { gatherTexts } from "./replay-texts.ts";
import { type Stack, startStack } from "./stack.ts";

export interface ReplayFlags {
  episode?: number;
  rebase?: string[];
  json?: boolean;
}

function origins(mappings: string[]): Map<string, string> {
  const originOf = (text = ""): string => {
    const url = /^https?:\/\/[^/?#]+\/?$/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
    if (!url) throw new UsageError("--rebase takes two origins, as in http://shop.test=http://127.0.0.1:8080");
    return url.origin;
  };
  return new Map(
    mappings.map((mapping) => [
      originOf(mapping.split("=")[0]),
      originOf(mapping.slice(mapping.indexOf("=") + 1 || Infinity)),
    ]),
  );
}

/** It reads the file, since `GET log` would wait behind a command that a dialog is holding up. */
function runnerOn({ driver, relay }: Stack): CallRunner {
  const file = new GrowingFile(logFileOf(relay.logDir));
  const parser = new LineParser(relay.logDir);
  const folding = new Folding();
  return {
    call: async ({ role, ...request }) => textOf(await driver.call({ id: `role:${role}`, role }, request)),
    async newLines() {
      const lines = [];
      for await (const chunk of file.read()) lines.push(folding.push(parser.push(chunk), undefined));
      return lines.flat();
    },
  };
}

async function checkTools({ driver }: Stack, plan: PlannedCall[]): Promise<void> {
  const role = plan[0]?.call.who ?? "";
  const offered = new Set((await driver.allTools({ id: `role:${role}`, role })).map(({ name }) => name));
  const lacking = plan.find(
    ({ call }) => call.acts !== false && call.ok && !offered.has(call.tool) && !isPageTool(call.tool),
  );
  if (!lacking) return;
  throw new UsageError(
    `#${lacking.entry} calls ${showText(lacking.call.tool)}, which the MCP server does not offer; give replay the Playwright MCP flags or the server that the run had`,
  );
}

function divergenceText({ entry, tool, difference, recorded, replayed, newEntry }: Divergence): string[] {
  const side = (title: string, { outcome, error, url, tabEvents }: Side): string[] => [
    `  ${title}: ${outcome}${url ? ` at ${url}` : ""}`,
    ...(error ? [`    ${error.replace(/\s*\n\s*/g, " ")}`] : []),
    ...tabEvents.map((event) => `    → ${event}`),
  ];
  return [
    `DIVERGED at #${entry} (${tool}): its ${difference} ${difference === "tab events" ? "differ" : "differs"}`,
    ...side("recorded", recorded),
    ...side(newEntry === undefined ? "replayed" : `replayed as #${newEntry}`, replayed),
  ];
}

export async function replay(path: string, flags: ReplayFlags, settings: Settings, words: ServerWords): Promise<void> {
  const rebase = origins(flags.rebase ?? []);
  const { relay: options, driver } = await stackOptions(settings, words);
  driver.playwright?.refuseAny(["server.port", "server.host", "server.allowedHosts"], "replay serves nobody");
  const plan = await planReplay(path, { onDamage: damageReporter(), episode: flags.episode });
  if (plan.length === 0) throw new UsageError(`${path} has no calls to replay`);
  if (isSameFile(options.logDir, path))
    throw new UsageError("the new log needs a folder of its own; pass another --log-dir");
  const needs = plan.flatMap((planned) => planned.needs);
  const texts = await gatherTexts(needs);
  // A guessable secret is left for the relay to learn from its field. Listed here, it would be scrubbed from unrelated text too.
  const secrets = [...(options.secrets ?? []), ...secretsIn(needs, texts).filter((text) => !isGuessable(text))];

  const stop = new AbortController();
  void stopSignal().then((signal) => stop.abort(new UsageError(`stopped by ${signal}`)));
  const webmcp = driver.webmcp || plan.some(({ call }) => isPageTool(showText(call.tool)));
  const isolateRoles = driver.isolateRoles || plan.some(({ call }) => showText(call.user).endsWith(`:${call.who}`));
  const stack = await startStack({ ...options, secrets, webmcp }, { ...driver, webmcp, isolateRoles }, false);
  stop.signal.addEventListener("abort", () => void stack.close());
  let done = 0;
  let skipped = 0;
  const onCall = ({ entry, call }: PlannedCall, status: string): void => {
    if (status === "skipped") skipped++;
    say(`[${++done}/${plan.length}] #${entry} ${describeCall(call).slice(0, 100)} (${showText(call.tool)}): ${status}`);
  };
  let divergence: Divergence | undefined;
  try {
    await checkTools(stack, plan);
    divergence = await runPlan(plan, runnerOn(stack), { texts, rebase, onCall, signal: stop.signal });
    stop.signal.throwIfAborted();
  } finally {
    await stack.close();
    say(`Log: ${stack.relay.logDir}`);
  }

  const same = `OK: ${count(done - skipped, "call")} replayed with no divergence${skipped > 0 ? `; ${count(skipped, "reading call")} skipped` : ""}`;
  const lines = flags.json
    ? [printableJson({ ok: !divergence, calls: done - skipped, skipped, log: stack.relay.logDir, divergence })]
    : (divergence ? divergenceText(divergence) : [same]).map(printable);
  process.stdout.write(`${lines.join("\n")}\n`);
  if (divergence) process.exitCode = 1;
}

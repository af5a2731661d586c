import { UsageError } from "../../common/errors.ts";
import { printable, printableJson } from "../../common/printable.ts";
import { HostList } from "../../protocol/policy.ts";
import { compileRequestRules } from "../../protocol/cel-rules.ts";
import { type CheckResult, checkRun } from "../../reader/analysis/check-policy.ts";
import { count } from "../../reader/log/describe-lines.ts";
import { findLogs } from "../../reader/log/find-logs.ts";
import { StdoutWriter, say } from "../output/stdout-writer.ts";
import { loadPolicy } from "../settings/policy-file.ts";
import { damageReporter } from "./log.ts";

export interface CheckFlags {
  policy: string;
  json?: boolean;
  episode?: number;
}

const UNCHECKED = {
  all: [],
  writes: ["  Not checked: most reading requests, and bodies, which --network records"],
  none: ["  Not checked: requests, since this run has none on record"],
};

function checkText(run: string, { stopped, unlisted, requests }: CheckResult, hasRequestRules: boolean): string[] {
  const total = stopped.length + unlisted;
  return [
    `${run}: ${total > 0 ? `${count(total, "step")} would have been stopped` : "nothing would have been stopped"}`,
    ...stopped.map(
      ({ episode, call, what, rule, effect, unevaluated }) =>
        `  episode ${episode}  ${call === null ? "the page" : `#${call}`}  ${effect} by ${JSON.stringify(rule)}${unevaluated ? ", which could not be evaluated" : ""}  ${what.slice(0, 200)}`,
    ),
    ...(unlisted > 0 ? [`  and ${unlisted.toLocaleString("en")} more, not listed`] : []),
    ...(hasRequestRules ? UNCHECKED[requests] : []),
  ].map(printable);
}

/** A run that cannot be read does not stop the others, and it outranks a finding in the exit code. */
export async function check(paths: string[], { policy: file, json, episode }: CheckFlags): Promise<void> {
  const { source, tools } = await loadPolicy(file);
  const rules = {
    call: tools.firstMatch.bind(tools),
    requests: source.requests && compileRequestRules(source.requests),
    hosts: source.hosts && new HostList(source.hosts),
  };
  const output = new StdoutWriter();
  for (const run of findLogs(paths)) {
    try {
      const result = await checkRun(run, rules, { episode, onDamage: damageReporter() });
      const needsRequests = (rules.requests ?? rules.hosts) !== undefined;
      if (result.stopped.length > 0) process.exitCode ||= 1;
      await output.lines(json ? [printableJson({ run, ...result })] : checkText(run, result, needsRequests));
      if (needsRequests && result.requests === "none")
        throw new UsageError(`${run} has no requests on record to check`);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      say(`tabtrail: ${error.message}`);
      process.exitCode = 2;
    }
  }
  await output.flush();
}

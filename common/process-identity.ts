import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "./errors.ts";
import { isObject, parseJson } from "./json.ts";

/** Names a process well enough to tell later whether it still runs; pids alone are reused. */
interface Owner {
  pid: number;
  /** Where the pid means something: a host, one boot of it, one pid namespace. */
  scope: string;
  started: string | undefined;
}

function attempt(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function scope(): string {
  const boot = attempt(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim());
  return boot ? `${boot} ${attempt(() => readlinkSync("/proc/self/ns/pid"))}` : hostname();
}

/** When the process started, on Linux. A zombie has ended, so it has no start. */
function startOf(pid: number): string | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields?.[0] === "Z" ? undefined : fields?.[19];
}

export function describeThisProcess(): string {
  return JSON.stringify({ pid: process.pid, scope: scope(), started: startOf(process.pid) } satisfies Owner);
}

/** The state of the process named in `file`; `unknown` when it ran in another container or on another host. */
export function ownerState(file: string): "alive" | "dead" | "unknown" {
  const text = attempt(() => readFileSync(file, "utf8"));
  if (text === undefined) return "dead";
  const owner = parseJson(text);
  if (!isObject(owner) || typeof owner.pid !== "number" || owner.scope !== scope()) return "unknown";
  if (owner.started !== undefined) return startOf(owner.pid) === owner.started ? "alive" : "dead";
  try {
    process.kill(owner.pid, 0);
    return "alive";
  } catch (error) {
    return codeOf(error) === "EPERM" ? "alive" : "dead";
  }
}

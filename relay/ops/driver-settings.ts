// What the relay and a driver in another process tell each other, so that no setting has to be given to both.
import { resolve } from "node:path";
import { OpError } from "../../protocol/errors.ts";
import type { OpRequest, OpResponse } from "../../protocol/ops.ts";
import type { RelayRuntime } from "../runtime/runtime.ts";
import { badValue } from "./op-context.ts";

/** Any user may read these, so they hold no secret. */
export function settingsOf({ options, files, home, hosts }: RelayRuntime): OpResponse<"calls/settings"> {
  const { full = false, policy } = options;
  return {
    full,
    keep_results: full || options.keepResults === true,
    webmcp: options.webmcp ?? false,
    require_log: options.requireLog ?? true,
    network: full || options.network === true,
    frames: options.frames ?? true,
    keep_scripts: options.keepScripts ?? false,
    secret_fields: [...(options.secretFields ?? [])],
    plain_fields: [...(options.plainFields ?? [])],
    kept_keys: [...(options.keptKeys ?? [])],
    ...(files.filesDir !== undefined && { files_dir: files.filesDir }),
    uploads_dir: home.uploads,
    protected_paths: [options.logDir, ...(options.protectedPaths ?? [])].map((path) => resolve(path)),
    ...(hosts && { hosts: hosts.patterns }),
    ...(policy && { policy }),
  };
}

export function register({ secrets, files, history }: RelayRuntime, input: OpRequest<"calls/register">): void {
  if (input.isolated_by !== undefined && history.isSeeded)
    throw badValue(`this episode was seeded by data/add, and under ${input.isolated_by} no seed reaches an agent`);
  if (!files.protect(input.protected_paths ?? []))
    throw new OpError("limit_exceeded", "the relay has no room for more protected paths");
  for (const value of input.secrets ?? []) secrets.learn(value);
  for (const { name, value } of input.credentials ?? []) secrets.learnCredential(value, name);
  history.isolatedBy ??= input.isolated_by;
}

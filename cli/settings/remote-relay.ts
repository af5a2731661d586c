// The settings of a driver whose relay runs in another process. Each is given once, to one of the two.
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf, UsageError } from "../../common/errors.ts";
import type { PageDriverOptions } from "../../drivers/create-page-driver.ts";
import { BrowserClient } from "../../protocol/client.ts";
import { OpError } from "../../protocol/errors.ts";
import type { OpResponse } from "../../protocol/ops.ts";
import { stderrDiagnostics } from "../../relay/diagnostics.ts";
import { type FlagName, longName, RELAY_FLAGS, type Settings, variableOf } from "./flags.ts";
import {
  type DriverOptions,
  diagnosticsLevel,
  driverOptions,
  isolatedBy,
  knownSecrets,
  refuseIdleTimeout,
  type ServerWords,
  sayWarnings,
} from "./relay-and-driver-options.ts";
import { storageStateValues } from "./storage-state.ts";

type Published = OpResponse<"calls/settings">;
type Access = Pick<PageDriverOptions, "relayUrl" | "user" | "userToken" | "controlToken">;

const ALSO_THE_DRIVERS: FlagName[] = ["controlToken", "logLevel", "secrets", "secretEnv"];

async function askSettings(url: string, token: string | undefined): Promise<Published> {
  try {
    return await new BrowserClient({ url, token, timeoutMs: 15_000 }).op("calls/settings");
  } catch (error) {
    const isDenied = error instanceof OpError && error.code === "permission_denied";
    throw new UsageError(
      isDenied ? "the relay does not accept the token; pass the CDP user's own with --token" : messageOf(error),
    );
  }
}

/** The relay says whose the token is, so the control token is never mistaken for a user's and put into an address. */
async function connect(address: string, settings: Settings): Promise<{ access: Access; published: Published }> {
  const [, relayUrl, tokenInUrl] = /^(https?:\/\/.+?)(?:\/cdp\/([^/]+)|\/mcp)?\/*$/.exec(address) ?? [];
  if (relayUrl === undefined || !URL.canParse(relayUrl)) throw new UsageError("--relay takes an http:// URL");
  const controlToken = settings.text("controlToken");
  const token = tokenInUrl ?? settings.text("token") ?? controlToken;
  const published = await askSettings(relayUrl, token);
  const [named, { user }] = [settings.text("user"), published];
  if (user === undefined) return { access: { relayUrl, user: named, controlToken: token }, published };
  if (named !== undefined && named !== user) throw new UsageError("the token is not that of the user given as --user");
  const access = { relayUrl, user, userToken: token, controlToken: token === controlToken ? undefined : controlToken };
  if (settings.on("isolateRoles") && !access.controlToken)
    throw new UsageError("--isolate-roles makes a CDP user for each role, which needs the control token");
  return { access, published };
}

/** What is recorded is the relay's doing, so a driver that asks for something else would be ignored. */
function refuseUnmet(settings: Settings, driver: DriverOptions, relay: Published): void {
  const isUnmet: Partial<Record<FlagName, boolean>> = {
    full: settings.on("full") && !relay.full,
    keepResults: settings.on("keepResults") && !relay.keep_results,
    webmcp: Boolean(driver.webmcp || driver.playwright?.config.webmcp) && !relay.webmcp,
    noRequireLog: driver.requireLog === false && relay.require_log,
    network: settings.on("network") && !relay.network,
    noFrames: settings.on("noFrames") && relay.frames,
    keepScripts: settings.on("keepScripts") && !relay.keep_scripts,
    secretField: settings.list("secretField").some((selector) => !relay.secret_fields.includes(selector)),
    plainField: settings.list("plainField").some((selector) => !relay.plain_fields.includes(selector)),
    keepKey: settings.list("keepKey").some((name) => !relay.kept_keys.includes(name)),
  };
  const unmet = (Object.keys(isUnmet) as FlagName[]).find((name) => isUnmet[name]);
  if (unmet)
    throw new UsageError(`${longName(unmet)} (${variableOf(unmet)}) is the relay's setting, and it runs without it`);
}

export async function optionsForRelayAt(
  address: string,
  settings: Settings,
  words: ServerWords,
): Promise<PageDriverOptions> {
  const { driver, policy } = await driverOptions(settings, words);
  const { playwright } = driver;
  playwright?.refuseRelaySettings();
  refuseIdleTimeout(settings, driver);
  const misplaced = (Object.keys(RELAY_FLAGS) as FlagName[]).find(
    (name) => settings.wasGiven(name) && !ALSO_THE_DRIVERS.includes(name),
  );
  if (misplaced) throw new UsageError(`${longName(misplaced)} is the relay's setting, so it cannot go with --relay`);
  const secretsFile = playwright?.secretsFile ?? settings.text("secrets");
  const secrets = [...new Set([...knownSecrets(settings, secretsFile), ...(playwright?.secrets ?? [])])];
  const credentials = playwright ? storageStateValues(playwright) : [];
  const ownPaths = [secretsFile, settings.text("policy"), ...(playwright?.protectedPaths ?? [])].flatMap((path) =>
    path ? resolve(path) : [],
  );

  const { access, published } = await connect(address, settings);
  refuseUnmet(settings, driver, published);
  const hosts = policy?.hosts;
  if (hosts && !published.hosts?.every((host) => hosts.includes(host)))
    throw new UsageError("a policy's hosts are enforced by the relay, which allows others; move the policy there");
  if (policy?.source.requests && !isDeepStrictEqual(policy.source.requests, published.policy?.requests))
    throw new UsageError(
      "a policy's rules on requests are enforced by the relay, which lacks these; move the policy there",
    );
  sayWarnings(driver);
  const isolating = isolatedBy(driver);
  return {
    ...driver,
    ...access,
    policy:
      driver.policy ??
      (published.policy &&
        (await (await import("../../drivers/policy/tool-policy.ts")).ToolPolicy.compile(published.policy))),
    webmcp: published.webmcp && playwright?.config.webmcp !== false,
    keepResults: published.keep_results,
    requireLog: driver.requireLog ?? published.require_log,
    filesDir: driver.filesDir ?? published.files_dir,
    uploadsDir: published.uploads_dir,
    protectedPaths: [...published.protected_paths, ...ownPaths],
    secrets,
    registration: { secrets, credentials, protected_paths: ownPaths, ...(isolating && { isolated_by: isolating }) },
    diagnostics: stderrDiagnostics(diagnosticsLevel(settings)),
  };
}

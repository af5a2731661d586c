import { messageOf, UsageError } from "../common/errors.ts";
import type { PageDriver } from "../drivers/index.ts";
import { BrowserClient } from "../protocol/client.ts";
import { OpError } from "../protocol/errors.ts";
import { findChromium } from "../relay/browser/find.ts";
import { type RelayOptions, stderrDiagnostics } from "../relay/index.ts";
import { type FlagName, longName, RELAY_FLAGS, type Settings, STDIO_FLAGS } from "./flags.ts";
import {
  type DriverOptions,
  diagnosticsLevel,
  driverOptions,
  refuseIdleTimeout,
  type ServerWords,
  sayWarnings,
  stackOptions,
} from "./options.ts";
import { say } from "./output.ts";
import { seal, serve } from "./serve.ts";
import { startStack, warmUp } from "./stack.ts";
import { AwaitedDriver, clientLeaves, peekOpening } from "./stdio-client.ts";

/** On demand, so that Chromium is started before the MCP libraries load. */
const drivers = () => import("../drivers/index.ts");

interface Running {
  driver: PageDriver;
  close(signal: string | undefined): Promise<void>;
}

type Start = (options: DriverOptions) => Promise<Running>;

function withOwnRelay(relay: RelayOptions): Start {
  if (relay.upstream === undefined) findChromium(relay.chromium);
  return async (options) => {
    const stack = await startStack(relay, options, false);
    say(
      `tabtrail is running. Log: ${stack.relay.logDir}`,
      ...(stack.relay.liveLink ? [`  Live: ${stack.relay.liveLink}`] : []),
    );
    return { driver: stack.driver, close: (signal) => seal(stack, signal) };
  };
}

/** Ends an entry that cannot exist. The error proves that the relay is up and accepts the token, and nothing is logged. */
async function checkRelay(url: string, token: string | undefined): Promise<void> {
  try {
    await new BrowserClient({ url, token }).activate(Number.MAX_SAFE_INTEGER);
  } catch (error) {
    if (error instanceof OpError && error.code === "invalid_argument") return;
    const isDenied = error instanceof OpError && error.code === "permission_denied";
    throw new UsageError(
      isDenied ? "the relay does not accept the token; pass the CDP user's own with --token" : messageOf(error),
    );
  }
}

async function withRelayAt(
  address: string,
  settings: Settings,
  options: DriverOptions,
  hosts?: string[],
): Promise<Start> {
  options.playwright?.refuseRelaySettings();
  refuseIdleTimeout(settings, options);
  const misplaced = (Object.keys(RELAY_FLAGS) as FlagName[]).find(
    (name) => settings.wasGiven(name) && name !== "controlToken" && name !== "logLevel",
  );
  if (misplaced) throw new UsageError(`${longName(misplaced)} is the relay's setting, so it cannot go with --relay`);
  const [, relayUrl, tokenInUrl] = /^(https?:\/\/.+?)(?:\/cdp\/(\w+)|\/mcp)?\/*$/.exec(address) ?? [];
  if (relayUrl === undefined || !URL.canParse(relayUrl)) throw new UsageError("--relay takes an http:// URL");
  const userToken = tokenInUrl ?? settings.text("token");
  const controlToken = settings.text("controlToken");
  if (options.isolateRoles && userToken && !controlToken) {
    throw new UsageError("--isolate-roles makes a CDP user for each role, which needs the control token");
  }
  await checkRelay(relayUrl, userToken ?? controlToken);
  const relay = new BrowserClient({ url: relayUrl, token: userToken ?? controlToken });
  const { createPageDriver, DEFAULT_USER } = await drivers();
  const enforced = hosts && (await relay.tabs(options.user ?? DEFAULT_USER)).hosts;
  if (hosts && !enforced?.every((host) => hosts.includes(host)))
    throw new UsageError("a policy's hosts are enforced by the relay, so give that the same --policy");
  const diagnostics = stderrDiagnostics(diagnosticsLevel(settings));
  sayWarnings(options);
  return async (given) => {
    const driver = createPageDriver({ ...given, relayUrl, userToken, controlToken, diagnostics });
    return { driver, close: () => driver.close() };
  };
}

/** The page driver on stdio, or like Playwright MCP on a port when it is given one. */
export async function mcp(settings: Settings, words: ServerWords, signalled: Promise<string>): Promise<void> {
  const address = settings.text("relay");
  if (address !== undefined) {
    const { driver, hosts } = await driverOptions(settings, words);
    return onStdio(await withRelayAt(address, settings, driver, hosts), driver, settings.text("role"), signalled);
  }
  const options = await stackOptions(settings, words);
  const { relay, driver } = options;
  if (driver.playwright?.config.server?.port === undefined) {
    driver.playwright?.refuseAny(["server.host", "server.allowedHosts"], "it goes with --port");
    return onStdio(withOwnRelay(relay), driver, settings.text("role"), signalled);
  }
  const misplaced = (Object.keys(STDIO_FLAGS) as FlagName[]).find((name) => settings.wasGiven(name));
  if (misplaced) throw new UsageError(`${longName(misplaced)} is for stdio, so it cannot go with --port`);
  return serve(settings, options, signalled);
}

/** Runs until the client leaves. */
async function onStdio(
  start: Start,
  given: DriverOptions,
  role: string | undefined,
  signalled: Promise<string>,
): Promise<void> {
  const stopped = Promise.race([signalled, clientLeaves()]);
  const { hasLeft, isDiscovery, clientCapabilities } = await peekOpening();
  if (hasLeft) return say("tabtrail: standard input closed before any message, so nothing was started");
  const options = { ...given, clientCapabilities };

  // A 2026 client may start a process just to ask for its revision, and kill it a second later. That must not create a log.
  const awaited = new AwaitedDriver(async () => (await import("../drivers/create.ts")).greetingFor(options));
  const early = isDiscovery ? (await drivers()).serveOnStdio(awaited, role) : undefined;
  if (early && (await Promise.race([awaited.wanted, stopped])) !== true) return early.close();

  const running = await start(options);
  awaited.provide(running.driver);
  const server = early ?? (await drivers()).serveOnStdio(running.driver, role);
  let signal: string | undefined;
  try {
    if (!options.isolateRoles) await Promise.race([warmUp(running.driver, role), stopped]);
    signal = await stopped;
  } finally {
    await running.close(signal);
    await server.close();
  }
}

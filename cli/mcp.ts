import { messageOf, UsageError } from "../common/errors.ts";
import { createPageDriver, DEFAULT_USER, type PageDriver, serveOnStdio } from "../drivers/index.ts";
import { BrowserClient } from "../protocol/client.ts";
import { OpError } from "../protocol/errors.ts";
import { findChromium } from "../relay/browser/find.ts";
import { stderrDiagnostics } from "../relay/index.ts";
import { type FlagName, longName, RELAY_FLAGS, type Settings } from "./flags.ts";
import { type DriverOptions, diagnosticsLevel, policedOptions, relayOptions } from "./options.ts";
import { say, stopSignal } from "./output.ts";
import { seal } from "./serve.ts";
import { startStack, warmUp } from "./stack.ts";
import { AwaitedDriver, clientLeaves, opensWithDiscovery } from "./stdio-client.ts";

interface Running {
  driver: PageDriver;
  close(signal: string | undefined): Promise<void>;
}

/** Checks the settings now, and returns a function that starts the driver. */
function withOwnRelay(settings: Settings, options: DriverOptions, hosts?: string[]): () => Promise<Running> {
  const relay = { ...relayOptions(settings), hosts };
  if (relay.upstream === undefined) findChromium(relay.chromium);
  return async () => {
    const stack = await startStack(relay, options, false);
    say(`tabtrail is running. Log: ${stack.relay.logDir}`);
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
): Promise<Running> {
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
  const enforced = hosts && (await relay.tabs(options.user ?? DEFAULT_USER)).hosts;
  if (hosts && !enforced?.every((host) => hosts.includes(host)))
    throw new UsageError("a policy's hosts are enforced by the relay, so give that the same --policy");
  const diagnostics = stderrDiagnostics(diagnosticsLevel(settings));
  const driver = createPageDriver({ ...options, relayUrl, userToken, controlToken, diagnostics });
  return { driver, close: () => driver.close() };
}

/** The page driver on stdio, until its client closes standard input. */
export async function mcp(settings: Settings, command: string[]): Promise<void> {
  const signalled = stopSignal();
  const { driver: options, hosts } = await policedOptions(settings, command);
  const relay = settings.text("relay");
  const role = settings.text("role");
  const start =
    relay === undefined ? withOwnRelay(settings, options, hosts) : () => withRelayAt(relay, settings, options, hosts);
  const stopped = Promise.race([signalled, clientLeaves()]);

  // A 2026 client may start a process just to ask for its revision, and kill it a second later. That must not create a log.
  const awaited = new AwaitedDriver();
  const early = (await opensWithDiscovery()) ? serveOnStdio(awaited, role) : undefined;
  if (early && (await Promise.race([awaited.wanted, stopped])) !== true) return early.close();

  const running = await start();
  awaited.provide(running.driver);
  const server = early ?? serveOnStdio(running.driver, role);
  let signal: string | undefined;
  try {
    if (!options.isolateRoles) await Promise.race([warmUp(running.driver, role), stopped]);
    signal = await stopped;
  } finally {
    await running.close(signal);
    await server.close();
  }
}

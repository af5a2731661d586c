import { UsageError } from "../common/errors.ts";
import type { Settings } from "./flags.ts";
import { mcpTokens, policedOptions, relayOptions } from "./options.ts";
import { say, stopSignal } from "./output.ts";
import { type Stack, startStack, warmUp } from "./stack.ts";

const DEFAULT_PORT = 18765;

export async function seal(stack: Stack, signal?: string): Promise<void> {
  const head = await stack.close(signal);
  say(`tabtrail stopped. Log: ${stack.relay.logDir}`, `  Head: ${head}`);
}

export async function serve(settings: Settings, command: string[]): Promise<void> {
  const stopped = stopSignal();
  const options = relayOptions(settings);
  const { driver, hosts } = await policedOptions(settings, command);
  const noAuth = settings.on("noAuth");
  if (noAuth && settings.wasGiven("controlToken"))
    throw new UsageError("--no-auth and --control-token contradict each other");
  const listening = {
    port: settings.number("port", 0, 65535) ?? DEFAULT_PORT,
    host: settings.text("host"),
    ...mcpTokens(settings),
  };
  const stack = await startStack(
    { ...options, ...listening, hosts, ...(noAuth && { controlToken: false }) },
    driver,
    true,
  );

  const { url, logDir, controlToken } = stack.relay;
  const tokenIsNew = controlToken !== undefined && options.controlToken === undefined;
  say(
    "tabtrail is running",
    `  MCP: ${url}/mcp`,
    `  Log: ${logDir}`,
    ...(tokenIsNew ? [`  Control token: ${controlToken}`] : []),
  );
  let signal: string | undefined;
  try {
    // Isolated roles each start a server of their own, and none is known yet.
    if (!driver.isolateRoles) await Promise.race([warmUp(stack.driver), stopped]);
    signal = await stopped;
  } catch (error) {
    await stack.close();
    throw error;
  }
  await seal(stack, signal);
}

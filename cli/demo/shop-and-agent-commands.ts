// The demo's shop and agent on their own, for containers beside a sidecar.
import { messageOf, UsageError } from "../../common/errors.ts";
import { parsePort } from "../settings/flags.ts";
import { say, stopSignal } from "../output/stdout-writer.ts";
import { startShop } from "./shop.ts";

export async function shop({
  port = "8080",
  host,
  redesigned,
}: {
  port?: string;
  host?: string;
  redesigned?: boolean;
}): Promise<void> {
  const stopped = stopSignal();
  const running = await startShop({ port: parsePort(port), host, redesigned }).catch((error: Error) => {
    throw new UsageError(error.message);
  });
  say(`The shop is open at ${running.url}`);
  await stopped;
  await running.close();
}

export async function agent(mcpUrl: string, shopUrl: string): Promise<void> {
  if (!URL.canParse(mcpUrl) || !URL.canParse(shopUrl)) throw new UsageError("both addresses must be URLs");
  const { runAgent } = await import("./scripted-agent.ts");
  // Both servers are the user's to start.
  await runAgent(mcpUrl, shopUrl.replace(/\/+$/, "")).catch((error: unknown) => {
    throw new UsageError(`the agent could not check out: ${messageOf(error)}`);
  });
  say("The order is placed.");
}

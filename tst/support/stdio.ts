import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { CLI, mcpAgent } from "./service.ts";
import { tempFolder } from "./util.ts";

export function offerRoots(agent, folders) {
  agent.client.setRequestHandler("roots/list", () => ({
    roots: folders.map((path) => ({ uri: pathToFileURL(path).href })),
  }));
}

/** An agent that has started `tabtrail mcp`, and leaves when the test ends. */
export async function stdioAgent(args, { env = {}, cwd = tempFolder(), roots = undefined, modern = false } = {}) {
  const own = args.includes("--relay") ? [] : ["--log-dir", join(tempFolder(), "log")];
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [CLI, "mcp", ...own, ...args],
    env: { ...process.env, ...env },
    cwd,
    stderr: "ignore",
  });
  const agent = await mcpAgent(transport, { modern, capabilities: roots ? { roots: {} } : {} });
  if (roots) offerRoots(agent, roots);
  onTestFinished(() => agent.close());
  return agent;
}

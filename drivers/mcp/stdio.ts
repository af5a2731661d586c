import { PassThrough } from "node:stream";
import { ProtocolErrorCode } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { isList, isObject, parseJson } from "../../common/json.ts";
import { StreamSplitter } from "../../common/stream-splitter.ts";
import type { ToolSource } from "../page-driver.ts";
import { InputRequests } from "./input-requests.ts";
import { mcpServer } from "./server.ts";

const NEWLINE = 0x0a;
const NO_BATCHES = {
  code: ProtocolErrorCode.InvalidRequest,
  message: "tabtrail takes no batches on stdio; send each message on a line of its own",
};

/** The SDK drops a batch without a word, and its client would wait for ever. */
function refuseBatch(line: Buffer): void {
  const batch = /^\s*\[/.test(line.toString("latin1", 0, 64)) ? parseJson(line.toString()) : undefined;
  const ids = (isList(batch) ? batch : []).flatMap((each) => (isObject(each) && each.method ? (each.id ?? []) : []));
  if (ids.length > 0)
    process.stdout.write(`${JSON.stringify(ids.map((id) => ({ jsonrpc: "2.0", id, error: NO_BATCHES })))}\n`);
}

/** The driver on this process's standard input and output. `role` is that of calls that claim none. */
export function serveOnStdio(driver: ToolSource, role?: string): { close(): Promise<void> } {
  const options = { role, inputRequests: new InputRequests(), isLocal: true };
  const input = process.stdin.pipe(new PassThrough());
  const lines = new StreamSplitter(NEWLINE);
  const watch = (chunk: Buffer): void => lines.push(chunk, refuseBatch);
  process.stdin.on("data", watch);
  const server = serveStdio(
    ({ era }) => mcpServer(driver, { ...options, ...(era === "legacy" && { session: "stdio" }) }),
    {
      transport: new StdioServerTransport(input),
    },
  );
  return {
    close() {
      process.stdin.off("data", watch).unpipe(input);
      return server.close();
    },
  };
}

import type { CallToolResult } from "@modelcontextprotocol/client";
import type { OpResponse } from "../protocol/ops.ts";
import type { CallEnd } from "./call-begin-end.ts";

/** Begins every result that tabtrail gives in a tool's place because it would not let the call go. */
export const REFUSAL_MARKER = "[refused by tabtrail]";

export function errorResult(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}

const RPC_ERROR = Symbol("the wrapped server's JSON-RPC error");

/** A result for those who take results alone. An MCP client is sent the error as it came. */
export function rpcErrorResult(error: Error): CallToolResult {
  return { ...errorResult(error.message), [RPC_ERROR]: error };
}

export const rpcErrorOf = (result: CallToolResult): Error | undefined => (result as { [RPC_ERROR]?: Error })[RPC_ERROR];

export function refusalResult(tool: string, why: string): CallToolResult {
  return errorResult(`${REFUSAL_MARKER} ${tool} was not run: ${why}`);
}

export function textOf(result: CallToolResult): string {
  return result.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export function endingOf(result: CallToolResult, keepResults: boolean): CallEnd {
  const kept = keepResults ? textOf(result) : undefined;
  if (!result.isError) return { ok: true, result: kept };
  // Playwright MCP follows its error with the state of the page, which is no part of the error.
  const text = textOf(result);
  const error = /(?:^|\n)### Error\n(.*?)(?=\n### |$)/s.exec(text)?.[1] ?? text;
  return { ok: false, error: error || "the tool failed without saying why", result: kept };
}

/** A server that leaves downloads to the browser says nothing of them. */
export function withDownloads(result: CallToolResult, begun: readonly string[]): CallToolResult {
  const filenames = begun.filter((name) => !textOf(result).includes(`- Downloading file ${name}`));
  if (filenames.length === 0) return result;
  const text = ["### Downloads", ...filenames.map((name) => `- Downloading file ${name}`)].join("\n");
  return { ...result, content: [...result.content, { type: "text", text }] };
}

/** Playwright tries a refused click again until it times out, and then says nothing of why. */
export function withRefusal(result: CallToolResult, tool: string, why: string | undefined): CallToolResult {
  if (why === undefined || !result.isError) return result;
  const text = `${REFUSAL_MARKER} ${tool} was stopped: ${why}`;
  return { ...result, content: [{ type: "text", text }, ...result.content] };
}

const REQUEST_FATES = {
  denied: "was not sent",
  stubbed: "was not sent, and got a stand-in for its answer",
  held: "is being held, and has not been sent",
  approved: "was sent once a person had approved it",
  resumed: "was sent after a pause",
};

/** The page may show no sign that what it sent never reached the site. */
export function withRequests(
  result: CallToolResult,
  stopped: OpResponse<"calls/end">["requests"] = [],
): CallToolResult {
  if (stopped.length === 0) return result;
  const lines = stopped.map(
    ({ method, url, rule, decision }) => `- ${method} ${url} ${REQUEST_FATES[decision]} (rule ${JSON.stringify(rule)})`,
  );
  return {
    ...result,
    content: [...result.content, { type: "text", text: ["### Requests stopped by tabtrail", ...lines].join("\n") }],
  };
}

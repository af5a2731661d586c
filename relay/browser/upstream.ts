import { once } from "node:events";
import { WebSocket } from "ws";
import type { Exit } from "../../common/child.ts";
import { codeOf, messageOf, UsageError } from "../../common/errors.ts";
import { asString, isObject, parseJson } from "../../common/json.ts";
import type { Transport } from "../cdp/transport.ts";
import type { RelayOptions } from "../options.ts";

const CONNECT_MS = 10_000;

async function socketUrl(address: URL, headers: Record<string, string>, ms: number): Promise<string> {
  if (address.protocol.startsWith("ws")) return address.href;
  const target = new URL(address);
  target.pathname = `${address.pathname.replace(/\/+$/, "")}/json/version`;
  const version = parseJson(await (await fetch(target, { headers, signal: AbortSignal.timeout(ms) })).text());
  const url = isObject(version) ? asString(version.webSocketDebuggerUrl) : undefined;
  if (!url) throw new Error("its /json/version names no browser socket");
  return url;
}

/** Connects to a Chromium that someone else runs, by its debugging port or its browser socket. */
export async function connectUpstream(url: string, settings: RelayOptions): Promise<Transport> {
  const headers = settings.upstreamHeaders ?? {};
  const ms = settings.upstreamTimeoutMs || CONNECT_MS;
  if (!URL.canParse(url) || !/^(http|ws)s?:/.test(url))
    throw new UsageError("--upstream takes an http:// or ws:// URL");
  const address = new URL(url);
  try {
    const options = { maxPayload: 0, perMessageDeflate: false, handshakeTimeout: ms, headers };
    const socket = new WebSocket(await socketUrl(address, headers, ms), options);
    socket.on("error", () => socket.terminate());
    const ended = new Promise<Exit>((resolve) => socket.once("close", () => resolve({})));
    await once(socket, "open");
    return {
      ended,
      send(messages) {
        for (const message of messages) socket.send(message);
      },
      listen: (onMessage) => void socket.on("message", onMessage),
      close: () => socket.terminate(),
    };
  } catch (error) {
    // The host alone: hosted browsers carry their key in the path or the query.
    const why = (error instanceof Error && codeOf(error.cause)) || codeOf(error) || messageOf(error);
    throw new UsageError(`cannot reach the browser at ${address.host}: ${why.replaceAll(url, address.host)}`);
  }
}

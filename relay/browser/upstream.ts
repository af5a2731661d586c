import { once } from "node:events";
import { WebSocket } from "ws";
import type { Exit } from "../../common/child-process-group.ts";
import { codeOf, messageOf, UsageError } from "../../common/errors.ts";
import { asString, isObject, parseJson } from "../../common/json.ts";
import type { Transport } from "../cdp/transport.ts";
import { DEFAULT_LIMITS } from "../limits.ts";
import type { RelayOptions } from "../options.ts";
import { announcedSockets, RUNNING_BROWSER } from "./find-debugging-port.ts";

type Headers = Record<string, string>;

/** A person has to find the browser's question and answer it. */
const CONSENT_MS = 300_000;
const MIN_TOKEN_LENGTH = 8;

export const hasPrivateTabs = ({ upstream, privateTabs }: RelayOptions): boolean =>
  upstream === RUNNING_BROWSER || privateTabs === true;

/** What opens the browser to whoever has it. */
export function upstreamSecrets({ upstream = "", upstreamHeaders = {} }: RelayOptions): string[] {
  const { password = "", searchParams = [] } = URL.parse(upstream) ?? {};
  const values = [password, ...Array.from(searchParams, ([, value]) => value), ...Object.values(upstreamHeaders)];
  return values
    .map((value) => value.replace(/^(Bearer|Basic) /i, ""))
    .filter(({ length }) => length >= MIN_TOKEN_LENGTH);
}

async function socketUrl(address: URL, headers: Headers, ms: number): Promise<string> {
  if (address.protocol.startsWith("ws")) return address.href;
  const target = new URL(address);
  target.pathname = `${address.pathname.replace(/\/+$/, "")}/json/version`;
  const response = await fetch(target, { headers, signal: AbortSignal.timeout(ms) });
  const version = parseJson(await response.text());
  const named = URL.parse((isObject(version) && asString(version.webSocketDebuggerUrl)) || "");
  if (!named) throw new Error(`its /json/version names no browser socket (HTTP ${response.status})`);
  // A service that wants a token for one request wants it for the next.
  const missing = address.search
    .slice(1)
    .split("&")
    .filter((pair) => pair && !named.searchParams.has(pair.split("=")[0] ?? ""));
  named.search = [named.search.slice(1), ...missing].filter(Boolean).join("&");
  if (address.protocol === "https:" && named.host === address.host) named.protocol = "wss:";
  return named.href;
}

async function openSocket(url: string, headers: Headers, ms: number): Promise<Transport> {
  const socket = new WebSocket(url, { maxPayload: 0, perMessageDeflate: false, handshakeTimeout: ms, headers });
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
}

const whyOf = (error: unknown): string =>
  (error instanceof Error && codeOf(error.cause)) || codeOf(error) || messageOf(error);

async function connectRunning(ms: number): Promise<Transport> {
  for (const url of announcedSockets()) {
    try {
      return await openSocket(url, {}, ms);
    } catch (error) {
      if (codeOf(error) !== "ECONNREFUSED")
        throw new UsageError(`your browser did not allow the connection: ${whyOf(error)}`);
    }
  }
  throw new UsageError(
    "no running Chrome or Edge allows remote debugging; turn that on at chrome://inspect/#remote-debugging (version 144 or later)",
  );
}

async function connectAt(url: string, headers: Headers, ms: number): Promise<Transport> {
  const address = URL.parse(url);
  if (!address || !/^(http|ws)s?:/.test(url))
    throw new UsageError(`--upstream takes an http:// or ws:// URL, or ${RUNNING_BROWSER}`);
  try {
    return await openSocket(await socketUrl(address, headers, ms), headers, ms);
  } catch (error) {
    // The host alone: hosted browsers carry their key in the path or the query.
    throw new UsageError(
      `cannot reach the browser at ${address.host}: ${whyOf(error).replace(/\w+:\/\/\S+/g, address.host)}`,
    );
  }
}

/** Connects to a Chromium that someone else runs, by its debugging port or its browser socket. */
export async function connectUpstream(url: string, options: RelayOptions): Promise<Transport> {
  const isPersons = hasPrivateTabs(options);
  const { upstreamConnectMs } = { ...DEFAULT_LIMITS, ...options.limits };
  const ms = options.upstreamTimeoutMs || (isPersons ? CONSENT_MS : upstreamConnectMs);
  const transport = await (url === RUNNING_BROWSER
    ? connectRunning(ms)
    : connectAt(url, options.upstreamHeaders ?? {}, ms));
  return { ...transport, hasPrivateTabs: isPersons };
}

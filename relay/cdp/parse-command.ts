import { isObject, type JsonObject, nestsDeeperThan, parseJson } from "../../common/json.ts";
import type { Limits } from "../limits.ts";

export interface CommandMessage {
  id: number;
  method: string;
  params: JsonObject;
  /** `undefined` addresses the socket's own target. */
  sessionId: string | undefined;
}

export interface CdpError {
  code: number;
  message: string;
}

export interface Malformed {
  id?: number | undefined;
  sessionId?: string | undefined;
  error: CdpError;
}

const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
export const SERVER_ERROR = -32000;
export const SESSION_NOT_FOUND = -32001;
export const UNKNOWN_SESSION: CdpError = { code: SESSION_NOT_FOUND, message: "Session with given id not found." };

const MAX_NAME_LENGTH = 256;

const isInt32 = (value: unknown): value is number => typeof value === "number" && (value | 0) === value;

export function tooLarge(limit: number): CdpError {
  return { code: INVALID_REQUEST, message: `Message is larger than the limit of ${limit} bytes` };
}

/** Parsing hundreds of megabytes would stall every client, so look for the id and session where clients put them. */
function refuseUnread(bytes: Buffer, limit: number): Malformed {
  const ends = `${bytes.toString("latin1", 0, 200)} ${bytes.toString("latin1", bytes.length - 200)}`;
  const id = /"id"\s*:\s*(-?\d{1,10})\b/.exec(ends)?.[1];
  const sessionId = /"sessionId"\s*:\s*"(\w+)"/.exec(ends)?.[1];
  return { id: id === undefined ? undefined : Number(id), sessionId, error: tooLarge(limit) };
}

/** Chromium's own errors for these carry no id and could not be routed back, so the relay makes them. */
export function parseCommand(
  bytes: Buffer,
  limits: Pick<Limits, "commandBytes" | "nesting">,
): CommandMessage | Malformed {
  if (bytes.length > limits.commandBytes) return refuseUnread(bytes, limits.commandBytes);
  const message = parseJson(bytes.toString());
  if (message === undefined) return { error: { code: PARSE_ERROR, message: "Message must be valid JSON" } };
  if (!isObject(message)) return { error: { code: INVALID_REQUEST, message: "Message must be an object" } };

  const { id, method, params } = message;
  const sessionId = typeof message.sessionId === "string" && message.sessionId !== "" ? message.sessionId : undefined;
  const invalid = (why: string): Malformed => ({
    id: isInt32(id) ? id : undefined,
    sessionId,
    error: { code: INVALID_REQUEST, message: why },
  });
  if (!isInt32(id)) return invalid("Message must have integer 'id' property");
  if (typeof method !== "string" || method === "") return invalid("Message must have string 'method' property");
  if (method.length > MAX_NAME_LENGTH || /\p{Surrogate}/u.test(method))
    return invalid("Message has an invalid 'method'");
  if (message.sessionId !== undefined && typeof message.sessionId !== "string") {
    return invalid("Message may have string 'sessionId' property");
  }
  if (params !== undefined && params !== null && !isObject(params)) {
    return invalid("Message may have object 'params' property");
  }
  for (const key in message) {
    if (key === "id" || key === "method" || key === "sessionId" || key === "params") continue;
    return invalid("Message has property other than 'id', 'method', 'sessionId', 'params'");
  }
  if (bytes.length > 2 * limits.nesting && nestsDeeperThan(params, limits.nesting)) {
    return invalid(`Message nests deeper than the limit of ${limits.nesting}`);
  }
  return { id, method, params: params ?? {}, sessionId };
}

export type { Diagnostics } from "../common/diagnostics.ts";
export { UsageError } from "../common/errors.ts";
export { buildCard, CARD_PATH, type Card, CardSchema } from "./card.ts";
export { CHAIN_START, hashLine } from "./chain.ts";
export { type BeginRequest, BrowserClient, type BrowserClientOptions, type EndRequest, type Fetch } from "./client.ts";
export { type ConsoleLine, ConsoleSchema } from "./console.ts";
export { DATA_PATH, type Exported, type FilePart, filePart, type Part, pathOfPart } from "./data.ts";
export { type Applied, ERROR_STATUS, type ErrorCode, OpError } from "./errors.ts";
export {
  PICTURES_FOLDER as FRAMES_FOLDER,
  PICTURES_INDEX as FRAMES_INDEX,
  type PictureRecord as Frame,
  PictureRecordSchema as FrameSchema,
} from "./frames.ts";
export {
  DEFAULT_ROLE,
  decodeToolCall,
  encodeToolCall,
  MAX_TOOL_CALL_HEADER,
  ROLE_HEADER,
  ROLE_META_KEY,
  readRole,
  TOOL_CALL_HEADER,
} from "./headers.ts";
export * from "./lines.ts";
export { CONSOLE_FILE, LOG_FILE, NETWORK_FILE } from "./log-folder.ts";
export { METHOD_KINDS, type MethodKind, methodActs, methodKind } from "./methods.ts";
export { type RequestLine, RequestSchema } from "./network.ts";
export * from "./ops.ts";
export { HostList, type Policy, PolicyError, PolicySchema } from "./policy.ts";
export { Scrubber } from "./redact/scrubber.ts";
export { REDACTED } from "./redact/redacted.ts";
export { schemaFiles } from "./schemas.ts";
export type { ElementNote } from "./snapshot.ts";
export { asStorageState, type BrowserState, type Cookie, type NewCookie, type Seed } from "./state.ts";
export { findProblem } from "./validate.ts";
export { LOG_FORMAT, VERSION } from "./version.ts";

// docs/api.md describes each of these, and a test keeps the two in step.
export { CallLog, type CallLogOptions, type CallOptions } from "./call-log.ts";

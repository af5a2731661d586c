// docs/api.md describes each of these, and a test keeps the two in step.
export type { Limits } from "./limits.ts";
export type { RelayOptions } from "./options.ts";
export { type Relay, startRelay } from "./relay.ts";

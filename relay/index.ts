export { findChromium } from "./browser/find.ts";
export { type DiagnosticsLevel, stderrDiagnostics } from "./diagnostics.ts";
export type { McpEndpoint } from "./ops/ops.ts";
export { DEFAULT_LIMITS, type Limits } from "./limits.ts";
export type { RelayOptions } from "./options.ts";
export { type Relay, startRelay } from "./relay.ts";

export { findChromium } from "./browser/find.ts";
export { type DiagnosticsLevel, stderrDiagnostics } from "./diagnostics.ts";
export { DEFAULT_LIMITS, type Limits } from "./limits.ts";
export type { McpEndpoint, RelayOptions } from "./options.ts";
export { type Relay, startRelay } from "./relay.ts";

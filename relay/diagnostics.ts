import { pino } from "pino";
import type { Diagnostics } from "../common/diagnostics.ts";

export type DiagnosticsLevel = "debug" | "info" | "warn" | "silent";

/** JSON lines on stderr, written at once so that the last words before a crash are not lost. */
export function stderrDiagnostics(level: DiagnosticsLevel = "warn"): Diagnostics {
  const stderr = pino.destination({ fd: 2, sync: true });
  stderr.on("error", () => {});
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, stderr);
}

export function scrubbing(diagnostics: Diagnostics, scrub: (text: string) => string): Diagnostics {
  return {
    debug: (message) => diagnostics.debug(scrub(message)),
    info: (message) => diagnostics.info(scrub(message)),
    warn: (message) => diagnostics.warn(scrub(message)),
  };
}

/** Where a part says what an operator should know. Never the action log. */
export interface Diagnostics {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
}

export const STDERR_WARNINGS: Diagnostics = {
  debug() {},
  info() {},
  warn: (message) => void process.stderr.write(`tabtrail: ${message}\n`),
};

export const REDACTED = "<redacted>";

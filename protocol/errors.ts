import type { ErrorBody } from "./ops.ts";

export const ERROR_STATUS = {
  invalid_argument: 400,
  invalid_params: 400,
  permission_denied: 403,
  target_unavailable: 404,
  limit_exceeded: 429,
  extension_failed: 500,
  device_unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;
/** Narrows a code where a client has to act on the difference. */
export type ErrorReason = NonNullable<ErrorBody["error"]["reason"]>;
export type Applied = "yes" | "no" | "unknown";

/** A browser/v1 error, as the relay throws it and as the client throws it again. */
export class OpError extends Error {
  override readonly name = "OpError";
  readonly code: ErrorCode;
  readonly applied: Applied;
  readonly reason: ErrorReason | undefined;

  constructor(code: ErrorCode, message: string, applied: Applied = "no", reason?: ErrorReason) {
    super(message);
    this.code = code;
    this.applied = applied;
    this.reason = reason;
  }

  get status(): number {
    return ERROR_STATUS[this.code];
  }

  get retryable(): boolean {
    return this.code === "limit_exceeded" || this.code === "device_unavailable";
  }

  toBody(): ErrorBody {
    const { code, message, retryable, applied, reason } = this;
    return { ok: false, error: { code, message, retryable, applied, ...(reason && { reason }) } };
  }
}

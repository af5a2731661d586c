import Type from "typebox";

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

export const ErrorBodySchema = Type.Object({
  ok: Type.Literal(false),
  error: Type.Object({
    code: Type.Unsafe<ErrorCode>({ enum: Object.keys(ERROR_STATUS) }),
    message: Type.String(),
    retryable: Type.Boolean(),
    applied: Type.Enum(["yes", "no", "unknown"]),
    reason: Type.Optional(
      Type.Enum(["log_required", "revoked"], {
        description: "The call must not go unlogged; the token ended with a reset or with its lease",
      }),
    ),
  }),
});
export type ErrorBody = Type.Static<typeof ErrorBodySchema>;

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

// The two CDP methods that the relay answers itself.
import Type from "typebox";
import { OPS, ToolCallSchema } from "./ops.ts";

const { acts, within_s, traceparent } = OPS["calls/begin"].request.properties;
const { entry, ok, ...ending } = OPS["calls/end"].request.properties;
const closed = { additionalProperties: false };

export const IN_BAND_DOMAIN = "Tabtrail.";

export const BeginCallSchema = Type.Object(
  { ...ToolCallSchema.properties, role: Type.Optional(Type.String()), acts, within_s, traceparent },
  closed,
);

export const EndCallSchema = Type.Object(
  { entry: Type.Optional(entry), ok: Type.Optional(ok), error: ending.error, meta: ending.meta, result: ending.result },
  closed,
);

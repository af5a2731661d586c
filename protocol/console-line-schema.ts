import Type from "typebox";
import { CREDIT_FIELDS } from "./request-line-schema.ts";

const Maybe = Type.Optional;

/** One console message or page error. */
export const ConsoleSchema = Type.Object({
  at: Type.String({ description: "In UTC" }),
  tab: Type.String({ description: "Target id of the top-level page" }),
  source: Type.Enum(["console", "exception", "browser"], {
    description: "A call of the console; an error that the page did not catch; Chromium's own message about the page",
  }),
  level: Type.Enum(["debug", "info", "warning", "error"]),
  text: Maybe(Type.String()),
  url: Maybe(Type.String({ description: "The script or the resource that it is about" })),
  line: Maybe(Type.Integer({ minimum: 1 })),
  withheld: Maybe(Type.Enum(["secret_field", "unreadable", "too_many"], { description: "Why it has no text" })),
  ...CREDIT_FIELDS,
  scrubbed: Maybe(Type.Boolean({ description: "Text in this line was lost to a known secret" })),
});

export type ConsoleLine = Type.Static<typeof ConsoleSchema>;

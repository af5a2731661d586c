import Type from "typebox";
import { CreditSchema, LinkSchema } from "./lines.ts";

const Maybe = Type.Optional;
const text = (description: string) => Type.String({ description });
const Headers = Type.Array(Type.Object({ name: Type.String(), value: Type.String() }));

/** One request and its answer. Each hop of a redirect is one. */
export const RequestSchema = Type.Object({
  at: text("When it began, in UTC"),
  tab: text("Target id of the top-level page"),
  type: text("Chromium's kind of resource, such as Document or Fetch"),
  method: Type.String(),
  url: Type.String(),
  headers: Headers,
  provisional: Maybe(
    Type.Boolean({ description: "It never reached the wire, so its headers are those that the page gave" }),
  ),
  body: Maybe(
    Type.Object({
      length: Type.Integer({ description: "In bytes, as it was sent" }),
      text: Maybe(text("Of a form or of JSON")),
      cut: Maybe(Type.Boolean()),
    }),
  ),
  response: Maybe(
    Type.Object({
      status: Type.Integer(),
      statusText: Type.String(),
      protocol: Type.String(),
      mimeType: Type.String(),
      headers: Headers,
      redirect: Maybe(text("Where it sent the browser on to")),
      bytes: Maybe(Type.Integer({ description: "On the wire, headers included" })),
    }),
  ),
  error: Maybe(text("Chromium's error, or why no end was seen")),
  ms: Type.Number({ minimum: 0 }),
  entry: Maybe(Type.Integer({ minimum: 1, description: "The command that caused it" })),
  for: Maybe(CreditSchema),
  link: Maybe(LinkSchema),
  scrubbed: Maybe(Type.Boolean({ description: "Text in this line was lost to a known secret" })),
});

const Pairs = Type.Array(Type.Array(Type.String(), { minItems: 2, maxItems: 2 }));
const Body = Type.Object({ size: Type.Integer(), base64: Maybe(Type.String()), truncated: Maybe(Type.Boolean()) });

/** What the `network` op gives: for each request, a line with `open` and then one with `end`. */
export const NetworkLineSchema = Type.Object({
  seq: Type.Integer({ minimum: 1 }),
  at: Type.String(),
  open: Maybe(
    Type.Object({
      id: Type.String(),
      kind: Type.Literal("exchange"),
      started: Type.String(),
      request: Type.Object({
        method: Type.String(),
        url: Type.String(),
        http_version: Type.String(),
        headers: Pairs,
        body: Maybe(Body),
      }),
    }),
  ),
  end: Maybe(
    Type.Object({
      id: Type.String(),
      ended: Type.String(),
      response: Maybe(
        Type.Object({ status: Type.Integer(), reason: Type.String(), http_version: Type.String(), headers: Pairs }),
      ),
      bytes_received: Maybe(Type.Integer()),
      failed: Maybe(Type.Object({ reason: Type.String(), error: Type.String() })),
    }),
  ),
});

export const httpVersionOf = ({ response }: RequestLine): string =>
  ({ h2: "HTTP/2.0", h3: "HTTP/3.0" })[response?.protocol ?? ""] ?? (response?.protocol.toUpperCase() || "HTTP/1.1");

export type NetworkLine = Type.Static<typeof NetworkLineSchema>;
export type RequestLine = Type.Static<typeof RequestSchema>;
export type Header = RequestLine["headers"][number];

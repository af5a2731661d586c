import Type from "typebox";
import { DATA_METHODS, DATA_PATH } from "./data-plane-schemas.ts";
import { EXTENSION_URI, OPS, OPS_PATH } from "./ops.ts";

export const CARD_PATH = "/.well-known/agent-env.json";

const Bag = Type.Record(Type.String(), Type.Unknown());
const Method = Type.Object({ method: Type.String(), endpoint: Type.String(), request: Type.Unsafe<object>(Bag) });

/** The first extension is the browser's, which has `methods`. */
type ExtensionParams = { methods: Record<string, Type.Static<typeof Method>> } & Record<string, unknown>;

export const CardSchema = Type.Object({
  name: Type.String(),
  protocolVersion: Type.Literal("1.0"),
  url: Type.String(),
  preferredTransport: Type.String(),
  additionalInterfaces: Type.Array(Type.Object({ url: Type.String(), transport: Type.String() })),
  capabilities: Type.Object({
    operations: Type.Array(Type.Unknown()),
    tools: Type.Array(Type.Object({ name: Type.String() })),
    extensions: Type.Array(
      Type.Object({
        uri: Type.String(),
        description: Type.String(),
        params: Type.Unsafe<ExtensionParams>(
          Type.Object({ methods: Type.Optional(Type.Record(Type.String(), Method)) }),
        ),
        required: Type.Boolean(),
      }),
    ),
  }),
});
export type Card = Type.Static<typeof CardSchema>;

/** What a running relay adds to its card. */
export interface BrowserFacts {
  chromium?: string | undefined;
  mode?: "headless" | "headful" | undefined;
  window?: { width: number; height: number } | undefined;
  /** A browser that is someone else's, or whose profile is kept, is never reset. */
  canReset?: boolean;
}

const INTAKE = {
  uri: "urn:agentenv:intake/v1",
  description: "What data/add takes and data/get gives. Bytes are inline: there are no signed uploads or downloads",
  params: {
    get: [{ part: "file", format: "file-tree" }],
    add: [
      { part: "file", format: "file-tree", load: "replace" },
      { part: "data", format: "json", load: "replace" },
    ],
  },
  required: false,
};

export function buildCard(name: string, tools: { name: string }[], facts: BrowserFacts = {}): Card {
  const { canReset = true, ...browser } = facts;
  const methods = Object.fromEntries(
    Object.entries(OPS).map(([op, { method, request }]) => [op, { method, endpoint: `${OPS_PATH}/${op}`, request }]),
  );
  const extension = {
    uri: EXTENSION_URI,
    description: "A logged browser: its pages, cookies and contexts, a CDP address for each user, and the log",
    params: { endpoint: OPS_PATH, methods, clock: "real", ...browser },
    required: false,
  };
  const operations = DATA_METHODS.filter((method) => canReset || method !== "data/reset");
  return {
    name,
    protocolVersion: "1.0",
    url: DATA_PATH,
    preferredTransport: "JSONRPC",
    additionalInterfaces: [{ url: "/mcp", transport: "mcp" }],
    capabilities: { operations, tools, extensions: [extension, INTAKE as never] },
  };
}

// The data plane: JSON-RPC at one route, with files as inline bytes.
import Type from "typebox";
import type { Seed } from "./browser-state-schemas.ts";

export const DATA_PATH = "/agentenv";
export const DATA_METHODS = ["data/reset", "data/add", "data/get"] as const;
export type DataMethod = (typeof DATA_METHODS)[number];

/** The key of a part's metadata that holds its path. */
export const DATA_OBJECTS_URI = "urn:agentenv:data-objects/v1";
export const STATE_FILE = "browser-state.json";
export const HAR_FILE = "network.har";

export const FilePartSchema = Type.Object({
  kind: Type.Literal("file"),
  file: Type.Object({
    bytes: Type.String({ description: "Base64" }),
    name: Type.Optional(Type.String()),
    mimeType: Type.Optional(Type.String()),
  }),
  metadata: Type.Optional(Type.Object({ [DATA_OBJECTS_URI]: Type.Optional(Type.Object({ path: Type.String() })) })),
});

export type FilePart = Type.Static<typeof FilePartSchema>;
export type Part = FilePart | { kind: "data"; data: Seed };

export interface Exported {
  parts: FilePart[];
  /** The paths of files that did not fit in the answer. */
  omitted?: string[];
}

const TYPES_BY_ENDING: Record<string, string> = {
  json: "application/json",
  har: "application/json",
  jsonl: "application/x-ndjson",
};

/** `path` is relative to the browser's home, such as `Uploads/cv.pdf`. */
export function filePart(path: string, content: Uint8Array | string): FilePart {
  const name = path.slice(path.lastIndexOf("/") + 1);
  const mimeType = TYPES_BY_ENDING[/\.(json|har|jsonl)$/.exec(name)?.[1] ?? ""] ?? "application/octet-stream";
  const bytes = Buffer.from(content).toString("base64");
  return { kind: "file", file: { bytes, name, mimeType }, metadata: { [DATA_OBJECTS_URI]: { path } } };
}

export const pathOfPart = ({ metadata, file }: FilePart): string =>
  metadata?.[DATA_OBJECTS_URI]?.path ?? file.name ?? "";

import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SeqSet } from "../../common/seq-set.ts";
import { FileRules } from "../../protocol/file-rules.ts";
import { decodeRole, decodeToolCall, encodeRole, encodeToolCall } from "../../protocol/call-headers.ts";
import { findProblem } from "../../protocol/schema-validation.ts";
import { LineSchema } from "../../protocol/log-line-schemas.ts";
import { METHOD_KINDS, methodKind } from "../../protocol/cdp-method-kinds.ts";
import { OPS } from "../../protocol/ops.ts";
import { OpError } from "../../protocol/index.ts";
import { schemaFiles } from "../../protocol/json-schema-files.ts";
import { ParameterGuard } from "../../relay/admission/parameter-guard.ts";
import { ALWAYS_REFUSED } from "../../relay/admission/command-rules.ts";

test("schemas/ is what the definitions give (npm run schemas writes it)", () => {
  const folder = new URL("../../schemas/", import.meta.url);
  const checkedIn = readdirSync(folder).map((name) => [name, readFileSync(new URL(name, folder), "utf8")]);
  expect(Object.fromEntries(checkedIn)).toEqual(Object.fromEntries(schemaFiles()));
});

describe("the tool call header", () => {
  const call = { tool: "browser_type", call: "toolu_12", args: { text: "é?>~~~" } };

  test("is sent padded and URL-safe, and read with or without padding", () => {
    const header = encodeToolCall(call);
    expect(header).toMatch(/^[\w-]+=+$/);
    expect(decodeToolCall(header)).toEqual(call);
    expect(decodeToolCall(header.replace(/=+$/, ""))).toEqual(call);
  });

  test.each([
    [undefined, "missing"],
    ["not base64!", "base64"],
    [Buffer.from('{"text":"hunter2"').toString("base64url"), "not JSON"],
    [encodeToolCall({ call: "c" }), 'missing field "tool"'],
    [encodeToolCall({ tool: "t", args: "hunter2" }), '"args" must be object'],
    ["A".repeat(12_004), "12000"],
  ])("that cannot be read is refused with its cause and none of its content (%#)", (header, cause) => {
    expect(() => decodeToolCall(header)).toThrow(cause);
    expect(() => decodeToolCall(header)).not.toThrow("hunter2");
  });

  test("gives a call or invalid_argument, whatever it holds", () => {
    const headers = fc.oneof(
      fc.string(),
      fc.base64String(),
      fc.jsonValue().map(encodeToolCall),
      fc
        .record({ tool: fc.jsonValue(), call: fc.jsonValue(), args: fc.jsonValue() }, { requiredKeys: [] })
        .map(encodeToolCall),
    );
    const outcome = (header) => {
      try {
        return typeof decodeToolCall(header).tool;
      } catch (error) {
        return error instanceof OpError && error.code;
      }
    };
    fc.assert(
      fc.property(headers, (header) => void expect(["string", "invalid_argument"]).toContain(outcome(header))),
      { seed: 5, numRuns: 3000 },
    );
  });
});

test("a role is trimmed, is default when blank, and survives a header in any script", () => {
  expect([undefined, "", "  ", " buyer "].map(decodeRole)).toEqual(["default", "default", "default", "buyer"]);
  expect(decodeRole(encodeRole("買い手\r\nX: 1"))).toBe("買い手  X: 1");
});

test("validation coerces nothing and takes no unknown field", () => {
  const { request } = OPS["calls/begin"];
  expect(findProblem(request, { user: "u", within_s: 3600 })).toBeUndefined();
  expect(findProblem(request, { user: "u", within_s: "60" })).toBe('"within_s" must be number');
  expect(findProblem(request, { user: "u", within_s: 3601 })).toBe('"within_s" must be <= 3600');
  expect(findProblem(request, { user: "u", act: true })).toBe('unknown field "act"');
  expect(findProblem(request, {})).toBe('missing field "user"');
});

test("a line has exactly one kind", () => {
  const envelope = { seq: 1, at: "2026-01-01T00:00:00.000Z", prev: "0".repeat(64) };
  expect(findProblem(LineSchema, { ...envelope, stop: {} })).toBeUndefined();
  expect(findProblem(LineSchema, envelope)).toBeDefined();
  expect(findProblem(LineSchema, { ...envelope, stop: {}, browser: { event: "exited" } })).toBeDefined();
});

test("input, scripts, changes and unknown methods act; reads do not", () => {
  const acting = [
    "Input.insertText",
    "Runtime.evaluate",
    "Page.navigate",
    "Network.setCookie",
    "Fetch.enable",
    "Future.getRich",
    "constructor",
  ];
  const methodActs = (method) => methodKind(method) !== "read";
  expect(acting.filter(methodActs)).toEqual(acting);
  expect(["Page.enable", "DOM.describeNode", "Page.captureScreenshot", "Target.getTargets"].filter(methodActs)).toEqual(
    [],
  );
});

const load = createRequire(import.meta.url);
const DOMAINS = ["browser", "js"].flatMap((part) => load(`devtools-protocol/json/${part}_protocol.json`).domains);
const METHODS = DOMAINS.flatMap(({ domain, commands = [] }) =>
  commands.map(({ name, parameters = [] }) => ({ method: `${domain}.${name}`, domain, parameters })),
);

test("every method in the table is one of the protocol's", () => {
  expect([...METHOD_KINDS.keys()].filter((known) => !METHODS.some(({ method }) => method === known))).toEqual([]);
});

/** Parameters that give a path wherever a name says that one goes, or `undefined` when there is no such place. */
function withPath(fields, domain, path, depth = 0) {
  const entries = fields.flatMap(({ name, type, items, $ref = items?.$ref }) => {
    const [id, home = domain] = $ref?.split(".").reverse() ?? [];
    const { properties } = DOMAINS.find((each) => each.domain === home).types?.find((each) => each.id === id) ?? {};
    const isPath = (items?.type ?? type) === "string" && /path|files?$|filenames?$|dir|folder|bundleUrl$/i.test(name);
    const value = isPath ? path : properties && depth < 3 && withPath(properties, home, path, depth + 1);
    return value ? [[name, items ? [value] : value]] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

test("every method that takes a path is refused one in the log folder", () => {
  const NOT_ON_DISK =
    /^(CacheStorage\.requestEntries|DOM\.pushNodeByPathToFrontend|FileSystem\.getDirectory|(Network|Storage|Page)\.\w+Cookies?)$/;
  const guard = new ParameterGuard(new FileRules({ protectedPaths: ["/logs"] }));
  const isRefused = (method, params) => ALWAYS_REFUSED.has(method) || guard.rule(method, params)?.why;
  const taking = METHODS.filter(({ method }) => !NOT_ON_DISK.test(method))
    .map(({ method, domain, parameters }) => ({ method, params: withPath(parameters, domain, "/logs/log") }))
    .filter(({ params }) => params);
  expect(taking.map(({ method }) => method)).toContain("Page.handleFileChooser");
  expect(taking.filter(({ method, params }) => !isRefused(method, params))).toEqual([]);
});

test("a SeqSet agrees with a Set", () => {
  const property = fc.property(fc.array(fc.integer({ min: 1, max: 40 })), (seqs) => {
    const set = new SeqSet();
    for (const seq of seqs) set.add(seq);
    const upToHighest = Array.from({ length: Math.max(0, ...seqs) }, (_, index) => index + 1);
    const inHole = (seq) => set.holes().some(([from, to]) => from <= seq && seq <= to);
    expect(upToHighest.map((seq) => [set.has(seq), inHole(seq)])).toEqual(
      upToHighest.map((seq) => [seqs.includes(seq), !seqs.includes(seq)]),
    );
  });
  fc.assert(property, { seed: 1 });
});

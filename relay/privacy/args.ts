import { isDeepStrictEqual } from "node:util";
import { asString, isList, isObject, type JsonObject, mapValues } from "../../common/json.ts";
import { namesCredential } from "../../protocol/redact/url.ts";
import { looksLikeStandIn } from "../../protocol/stand-ins.ts";
import { CODE_KEYS, factsOf, isPageTool, isScriptUrl, TOOLS, TYPED_KEYS } from "../../protocol/tools.ts";
import { Withholder } from "./withhold.ts";

const ADDRESSING_KEY = /^(target|element|ref|uid|name|type|action|submitKey|fields|elements|)$/;

/** Decides the arguments whose fate depends on what the call went on to do. */
export interface ArgJudge {
  /** A typed argument, and what the call names its field. */
  keepTyped(text: string, field: string): boolean;
  keepCode(): boolean;
  /** Any string of a tool we know nothing about, which it may have typed. */
  keepUnknown(text: string, isNumber?: boolean): boolean;
}

/** Before a call ends nothing is decided. A web address is not something that a tool types. */
export const UNDECIDED: ArgJudge = {
  keepTyped: () => false,
  keepCode: () => false,
  keepUnknown: (text) => /^https?:\/\/\S+$/.test(text),
};

const fieldOf = ({ name, element, target }: JsonObject): string => asString(name ?? element ?? target) ?? "";

/** A call's arguments as they may go on record, before scrubbing. `withholder` learns what was taken out. */
export function withholdArgs(
  tool: string,
  args: JsonObject,
  judge: ArgJudge,
  withholder: Withholder = new Withholder(),
): JsonObject {
  const { storage, types, typedKey, bodyKey } = factsOf(tool);
  const namesMatter = !storage && !isPageTool(tool);

  const visit = (value: unknown, key: string, typed: boolean, field: string): unknown => {
    if (value === null || typeof value === "boolean") return value;
    if (/^(extraHttp)?headers$/i.test(key)) return withholder.headers(value);
    if (key === "cookies") return withholder.namedValues(value);
    if ((storage && key === "value") || namesCredential(key)) return withholder.credential(value, key);
    if (key === bodyKey) return withholder.length(value);
    if ((namesMatter && CODE_KEYS.has(key)) || isScriptUrl(value)) {
      // Code is not remembered as withheld: an error that quotes a word of it should stay readable.
      return judge.keepCode() ? value : new Withholder().length(value);
    }

    const isStray = types === true && typeof value === "string" && !ADDRESSING_KEY.test(key);
    const isTyped = typed || isStray || (namesMatter && TYPED_KEYS.has(key)) || key === typedKey;
    if (isList(value)) return value.map((item) => visit(item, "", isTyped, field));
    if (isObject(value)) return mapValues(value, (child, name) => visit(child, name, isTyped, fieldOf(value)));
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const keep = isTyped
      ? judge.keepTyped(text, field)
      : TOOLS.has(tool) || judge.keepUnknown(text, typeof value === "number");
    return keep ? value : withholder.length(value);
  };
  return mapValues(args, (value, key) => visit(value, key, false, fieldOf(args)));
}

/** Each object in the recorded arguments that looks like withheld or cut text, and whether the agent gave it so. */
export function lengthsIn(
  recorded: unknown,
  given: unknown,
  path: string[] = [],
): { path: string[]; isOwn: boolean }[] {
  // An empty cut is a driver's, for an argument that was too large to send.
  if (looksLikeStandIn(recorded))
    return recorded.cut === "" ? [] : [{ path, isOwn: isDeepStrictEqual(recorded, given) }];
  if (!isObject(recorded) && !isList(recorded)) return [];
  const children = new Map<string, unknown>(Object.entries(given ?? {}));
  return Object.entries(recorded).flatMap(([key, child]) => lengthsIn(child, children.get(key), [...path, key]));
}

import type { JsonObject, Loose } from "../../common/json.ts";
import { mapStrings, mapValues, stringsIn } from "../../common/json.ts";
import type { Call, WhyWithheld } from "../../protocol/log-line-schemas.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { CODE_KEYS, factsOf, isScriptUrl } from "../../protocol/known-tools.ts";
import { type Argument, lengthsIn, withholdArgs } from "./withhold-tool-args.ts";
import { keeps, type Known } from "./may-keep-argument.ts";
import { lengthOf, ArgumentWithholder } from "./withhold.ts";
import { scrubOwnText, strayLiterals, stringLiterals } from "./scrub-own-text.ts";
import { isVerbatimInAction } from "./line-walker.ts";
import type { SecretStore } from "./store.ts";
import type { CallTypingRecord } from "./typed-text.ts";

export interface ToolUse {
  tool: string;
  args: JsonObject;
  acts: boolean;
  /** An `agent_op` is one of a call's several. What this one did not type, a later one may. */
  kind?: string;
  /** The call's arguments are kept even if it just reads. */
  full?: boolean;
}

/** What is known of a use of a tool once it has ended. */
export interface ToolOutcome {
  ok: boolean;
  error?: string | undefined;
  meta?: JsonObject | undefined;
  result?: string | undefined;
  typed: CallTypingRecord;
  began: number;
  tab: string | undefined;
  /** What its tabs' secret fields hold is now known. */
  fieldsRead: boolean;
  hasDialog?: boolean;
  /** On such a page, code that was stopped or failed may hold a secret that no field has seen. */
  nearSecretField: boolean;
  wasStopped: boolean;
}

const hasArgs = ({ acts, kind, full = false }: ToolUse): boolean => (acts || full) && kind !== "harness_op";

function scrubStrings(object: JsonObject, withheld: readonly string[], secrets: SecretStore): JsonObject {
  return mapStrings(object, (value) =>
    withheld.some((text) => value.includes(text)) ? scrubOwnText(value, withheld, secrets.isGuessable) : value,
  );
}

/** `judged` are those that the call's end could decide. An agent may repeat what it types in an element's description. */
function recordedArgs(
  { tool, args }: ToolUse,
  known: Known,
  secrets: SecretStore,
): { args: JsonObject; taken: string[]; judged: Argument[] } {
  const withholder = new ArgumentWithholder(secrets);
  const judged: Argument[] = [];
  const kept = withholdArgs(tool, args, (each) => judged.push(each) > 0 && keeps(each, known, secrets), withholder);
  const { taken } = withholder;
  return { args: taken.length > 0 && taken.length <= 64 ? scrubStrings(kept, taken, secrets) : kept, taken, judged };
}

/** The arguments as they stand before anything is decided. */
export function draftArgs(request: ToolUse, secrets: SecretStore): { args?: JsonObject; judged: Argument[] } {
  return hasArgs(request) ? recordedArgs(request, { at: "begin" }, secrets) : { judged: [] };
}

/** Comments, strings and long numbers. At a slash or a template that only a parser could follow, all the rest. */
const LITERALS =
  /\/\/.*|\/\*[^]*?\*\/|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|`(?:\\[^]|[^`\\$]|\$(?!\{))*`|(?:[/"'`]|%2[27]|%60)[^]*|\d{3,}/g;

/** A script that has not run has taught the relay nothing, and any of its literals may be bound for a secret field. */
function withoutLiterals(args: JsonObject): JsonObject {
  return mapValues(args, (value, key) =>
    typeof value === "string" && (CODE_KEYS.has(key) || isScriptUrl(value)) ? value.replace(LITERALS, REDACTED) : value,
  );
}

/** The arguments of a call that is yet to run, for a person. No check has said where its text will go. */
export function previewArgs(request: ToolUse, nearSecretField: boolean, secrets: SecretStore): JsonObject {
  const { args } = recordedArgs(request, { at: "preview", nearSecretField }, secrets);
  return nearSecretField ? withoutLiterals(args) : args;
}

/** A call's whole line, less what it typed into secret fields. Every field of `line` is covered, known here or not. */
export function callLine(
  line: Loose<Call>,
  request: ToolUse,
  { ok, error, meta, result, typed, began, tab, fieldsRead, hasDialog, nearSecretField, wasStopped }: ToolOutcome,
  secrets: SecretStore,
): Loose<Call> {
  const undecided = draftArgs(request, secrets).judged;
  // A code typed across six boxes is whole in none of them.
  for (const { is, text } of undecided)
    if (is === "typed" && text.length > 1 && typed.wasTyped(text, "secret") && !typed.wasTyped(text, "clean"))
      secrets.learnTyped(text, tab);

  const known = { at: request.kind === "agent_op" ? "op" : "end", ok, acts: request.acts, fieldsRead, typed } as const;
  const { args: judged, taken = [] } = hasArgs(request) ? recordedArgs(request, known, secrets) : {};
  const code = request.kind === "agent_op" ? [] : undecided.flatMap(({ is, text }) => (is === "code" ? text : []));
  const literals = code.length > 0 && !fieldsRead ? stringsIn(request.args).flatMap(stringLiterals) : [];
  // A script may quote what it put into a secret field or meant to, or return what it read there.
  const strays = code.flatMap((text) => strayLiterals(text, !ok && nearSecretField));
  const held = code.length > 0 ? [...secrets.guessable.heldSince(began), ...strays] : [];
  const args = judged && scrubStrings(judged, held, secrets);
  const own = [...taken, ...typed.withheld, ...literals, ...held];
  const scrubOwn = (text: string): string => {
    secrets.guessable.noteShown(text, began);
    return scrubOwnText(text, own, secrets.isGuessable);
  };

  const keepResult = fieldsRead && !factsOf(request.tool).credentials;
  const unread: WhyWithheld | undefined = fieldsRead ? undefined : hasDialog ? "dialog" : "unreadable";
  const whyArgs = (): WhyWithheld =>
    typed.found("secret") ? "secret_field" : (unread ?? (ok || typed.withheld.length > 0 ? "unchecked" : "not_typed"));
  const lengths = lengthsIn(judged, request.args);
  const ownLengths = lengths.filter(({ isOwn }) => isOwn).map(({ path }) => path);
  const withheld: NonNullable<Call["withheld"]> = {
    ...(lengths.some(({ isOwn }) => !isOwn) && { args: whyArgs() }),
    ...(result !== undefined && !keepResult && { result: unread ?? "credentials" }),
  };
  // The URL is the tab's, and is scrubbed like the same URL in any other line.
  const isExempt = (field: string): boolean => field === "url" || isVerbatimInAction(field);
  const rest = mapValues(line, (value, field) =>
    isExempt(field) ? value : scrubStrings({ value }, own, secrets).value,
  );
  return {
    ...(rest as Loose<Call>),
    error: ok || error === undefined ? undefined : scrubOwn(error),
    args: args && wasStopped && nearSecretField ? withoutLiterals(args) : args,
    own_lengths: ownLengths.length > 0 ? ownLengths : undefined,
    meta: meta && scrubStrings(meta, own, secrets),
    result: result === undefined ? undefined : keepResult ? scrubOwn(result) : lengthOf(result),
    withheld: Object.keys(withheld).length > 0 ? withheld : undefined,
    scrubbed: typed.found("echo") ? true : undefined,
  };
}

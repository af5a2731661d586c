import type { JsonObject, Loose } from "../../common/json.ts";
import { mapStrings, mapValues, stringsIn } from "../../common/json.ts";
import type { Call, WhyWithheld } from "../../protocol/lines.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import { CODE_KEYS, factsOf, isScriptUrl } from "../../protocol/tools.ts";
import { type ArgJudge, lengthsIn, UNDECIDED, withholdArgs } from "./args.ts";
import { lengthOf, Withholder } from "./withhold.ts";
import { namesUser } from "./guessable.ts";
import { scrubOwnText, stringLiterals } from "./own-text.ts";
import { isVerbatimInAction } from "./redactor.ts";
import type { SecretStore } from "./store.ts";
import type { TypedText } from "./typed-text.ts";

export interface ToolUse {
  tool: string;
  args: JsonObject;
  acts: boolean;
  /** It is one op of the call, or of no call. What this one did not type, a later one may. */
  op?: { via: string } | undefined;
  /** Its arguments are kept even if it reads. */
  full?: boolean;
}

/** What is known of a use of a tool once it has ended. */
export interface ToolOutcome {
  ok: boolean;
  error?: string | undefined;
  meta?: JsonObject | undefined;
  result?: string | undefined;
  typed: TypedText;
  began: number;
  tab: string | undefined;
  /** What its tabs' secret fields hold is now known. */
  fieldsRead: boolean;
  hasDialog?: boolean;
  /** It was stopped on a page with a secret field, so its code may hold a secret that no field has seen. */
  stoppedNearSecret: boolean;
}

const hasArgs = ({ acts, op, full = false }: ToolUse): boolean => (acts || full) && op?.via !== "agentenv";

function scrubStrings(object: JsonObject, withheld: readonly string[], secrets: SecretStore): JsonObject {
  return mapStrings(object, (value) =>
    withheld.some((text) => value.includes(text)) ? scrubOwnText(value, withheld, secrets.isGuessable) : value,
  );
}

/** An agent may repeat what it types in another argument, such as the element's description. */
function recordedArgs({ tool, args }: ToolUse, judge: ArgJudge, secrets: SecretStore): [JsonObject, string[]] {
  const withholder = new Withholder(secrets.learnCredential);
  const kept = withholdArgs(tool, args, judge, withholder);
  const { taken } = withholder;
  return [taken.length > 0 && taken.length <= 64 ? scrubStrings(kept, taken, secrets) : kept, taken];
}

/** The arguments as they stand before anything is decided, and whether the call's end could add to them. */
export function draftArgs(
  request: ToolUse,
  secrets: SecretStore,
): { args: JsonObject | undefined; undecided: boolean } {
  if (!hasArgs(request)) return { args: undefined, undecided: false };
  let undecided = false;
  const note = (keep: boolean): boolean => {
    undecided = true;
    return keep;
  };
  const judge: ArgJudge = {
    keepTyped: () => note(false),
    keepCode: () => note(false),
    keepUnknown: (text) => note(UNDECIDED.keepUnknown(text)),
  };
  return { args: recordedArgs(request, judge, secrets)[0], undecided };
}

const MAX_COORDINATE = 10_000;
/** Comments, strings and long numbers. At a slash or a template that only a parser could follow, all the rest. */
const LITERALS =
  /\/\/.*|\/\*[^]*?\*\/|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|`(?:\\[^]|[^`\\$]|\$(?!\{))*`|(?:[/"'`]|%2[27]|%60)[^]*|\d{3,}/g;
const NAMED_KEY =
  /^((Control|Shift|Alt|Meta)\+)*(Enter|Tab|Escape|Backspace|Delete|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))$/;

/** The words and keys of computer-use tools, as in `left_click` and `ctrl+shift+Tab`. */
const GESTURE =
  /^((left|right|middle|double|triple|up|down|back|forward|click|type|key|keypress|press|hold|scroll|mouse|move|drag|wheel|wait)(_|$))+$/;
const CHORD =
  /^((ctrl|control|alt|meta|cmd|super)\+(shift\+)?\w|((ctrl|control|shift|alt|meta|cmd|super)\+)*(enter|return|tab|esc|escape|backspace|delete|home|end|page_?(up|down)|(arrow)?(up|down|left|right)))$/i;

/** For one op of a call: nothing is kept on the ground that it was not typed. */
function opJudge(whole: ArgJudge, typed: TypedText): ArgJudge {
  const wasTypedInClear = (text: string): boolean => typed.wasTyped(text, "clean") && whole.keepTyped(text, "");
  return {
    keepTyped: (text) => CHORD.test(text) || wasTypedInClear(text),
    keepCode: () => false,
    keepUnknown: (text, isNumber) =>
      !typed.withheld.includes(text) &&
      (isNumber
        ? Math.abs(Number(text)) < MAX_COORDINATE
        : GESTURE.test(text) || CHORD.test(text) || UNDECIDED.keepUnknown(text) || wasTypedInClear(text)),
  };
}

/** A script that has not run has taught the relay nothing, and any of its literals may be bound for a secret field. */
function withoutLiterals(args: JsonObject): JsonObject {
  return mapValues(args, (value, key) =>
    typeof value === "string" && (CODE_KEYS.has(key) || isScriptUrl(value)) ? value.replace(LITERALS, REDACTED) : value,
  );
}

/** The arguments of a call that is yet to run, for a person. No check has said where its text will go. */
export function previewArgs(request: ToolUse, nearSecretField: boolean, secrets: SecretStore): JsonObject {
  const judge: ArgJudge = {
    keepTyped: (text) => NAMED_KEY.test(text),
    keepCode: () => true,
    keepUnknown: (text) => !nearSecretField || UNDECIDED.keepUnknown(text),
  };
  const [args] = recordedArgs(request, judge, secrets);
  return nearSecretField ? withoutLiterals(args) : args;
}

/** A call's whole line, less what it typed into secret fields. Every field of `line` is covered, known here or not. */
export function callLine(
  line: Loose<Call>,
  request: ToolUse,
  { ok, error, meta, result, typed, began, tab, fieldsRead, hasDialog, stoppedNearSecret }: ToolOutcome,
  secrets: SecretStore,
): Loose<Call> {
  // A fill that fails, or that sets the value by script, sends no input to check.
  const untypedIsSafe = (text: string): boolean => (ok || !request.acts) && fieldsRead && !secrets.has(text);
  let hasCode = false;
  const judge: ArgJudge = {
    keepTyped(text, field) {
      if (typed.wasTyped(text, "clean")) {
        // One word may be both user name and password, and then the field's name tells which this is.
        const isAlsoWithheld = !typed.isClean && (typed.withheld.includes(text) || secrets.has(text));
        return !isAlsoWithheld || (secrets.isGuessable(text) && namesUser(field));
      }
      // A code typed across six boxes is whole in none of them.
      if (text.length > 1 && typed.wasTyped(text, "secret")) secrets.learnTyped(text, tab);
      return (typed.isCertain || !request.acts) && !typed.touchesWithheld(text) && untypedIsSafe(text);
    },
    keepCode() {
      hasCode = true;
      return fieldsRead;
    },
    keepUnknown(text) {
      if (text !== "" && typed.touchesWithheld(text)) return false;
      return UNDECIDED.keepUnknown(text) || typed.wasTyped(text, "clean") || untypedIsSafe(text);
    },
  };

  const [judged, taken = []] = hasArgs(request)
    ? recordedArgs(request, request.op ? opJudge(judge, typed) : judge, secrets)
    : [];
  const literals = hasCode && !fieldsRead ? stringsIn(request.args).flatMap(stringLiterals) : [];
  // A script may quote what it put into a secret field, or return what it read there.
  const held = hasCode ? secrets.guessable.heldSince(began) : [];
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
    args: args && stoppedNearSecret ? withoutLiterals(args) : args,
    own_lengths: ownLengths.length > 0 ? ownLengths : undefined,
    meta: meta && scrubStrings(meta, own, secrets),
    result: result === undefined ? undefined : keepResult ? scrubOwn(result) : lengthOf(result),
    withheld: Object.keys(withheld).length > 0 ? withheld : undefined,
    scrubbed: typed.found("echo") ? true : undefined,
  };
}

import { isList, isObject, type JsonObject, mapValues } from "../../common/json.ts";
import { namesCredential } from "../../protocol/redact/url.ts";
import { isScriptUrl } from "../../protocol/tools.ts";
import { typingOf } from "./keys.ts";
import { lengthOf, Withholder } from "./withhold.ts";

type Treatment = "script" | "length" | "credential" | "headers" | "namedValues" | "proxy";

const BY_KEY = new Map<string, Treatment>([
  ...treat("script", "expression functionDeclaration source scriptSource scriptToEvaluateOnLoad condition"),
  ...treat("length", "arguments newValue promptText postData body binaryResponseHeaders rawResponse html outerHTML"),
  ...treat("headers", "headers responseHeaders"),
  ...treat("namedValues", "cookies localStorage"),
]);

const BY_METHOD_AND_KEY = new Map<string, Treatment>([
  ...treat("credential", "Network.setCookie.value DOMStorage.setDOMStorageItem.value Autofill.trigger.card"),
  ...treat("credential", "Extensions.setStorageItems.values DigitalCredentials.setVirtualWalletBehavior.response"),
  ...treat("credential", "ServiceWorker.deliverPushMessage.data SmartCardEmulation.reportDataResult.data"),
  ...treat("proxy", "Target.createBrowserContext.proxyServer"),
  ...treat("length", "Page.addCompilationCache.data dialog/answer.text"),
  ...treat("length", "DOM.setAttributeValue.value DOM.setAttributesAsText.text DOM.setNodeValue.value"),
  ...treat("length", "Target.sendMessageToTarget.message WebMCP.invokeTool.input Input.dispatchDragEvent.data"),
]);

const METHODS_WITH_RULES = new Set(Array.from(BY_METHOD_AND_KEY.keys(), (key) => key.replace(/\.\w+$/, "")));

function treat(treatment: Treatment, keys: string): [string, Treatment][] {
  return keys.split(" ").map((key) => [key, treatment]);
}

// An allow-list, since `modifiers`, `location` and the like each say something about a key.
const SAY_NOTHING_OF_A_KEY = new Set(["type", "timestamp"]);

export interface ParamRules {
  /** The focus check came back clean. */
  keepTyped: boolean;
  keepScripts: boolean;
}

/** A command's or an op's parameters as they may go on record, before scrubbing. `withholder` learns what was taken out. */
export function withholdParams(
  method: string,
  params: JsonObject,
  rules: ParamRules,
  withholder: Withholder = new Withholder(),
): JsonObject {
  const typing = typingOf(method, params);
  if (typing) {
    if (rules.keepTyped || typing.kind === "control") return params;
    const kept = Object.fromEntries(Object.entries(params).filter(([key]) => SAY_NOTHING_OF_A_KEY.has(key)));
    return params.text === undefined ? kept : { ...kept, text: withholder.length(params.text) };
  }

  const hasOwnRules = METHODS_WITH_RULES.has(method);
  const visit = (value: unknown, key: string): unknown => {
    const treatment = (hasOwnRules ? BY_METHOD_AND_KEY.get(`${method}.${key}`) : undefined) ?? BY_KEY.get(key);
    if (treatment === "script" || isScriptUrl(value)) return rules.keepScripts ? value : withholder.length(value);
    if (key === "arguments" && isList(value)) return scriptArguments(value, params, rules, withholder);
    if (treatment) return withholder[treatment](value);
    if (typeof value !== "string" && typeof value !== "object") return value;
    if (!key.endsWith("Id") && namesCredential(key)) return withholder.credential(value, key);
    if (isList(value)) return value.map((item) => visit(item, ""));
    return isObject(value) ? mapValues(value, visit) : value;
  };
  return mapValues(params, visit);
}

/** Playwright runs every script through one wrapper, with the script's text as this argument. */
const PLAYWRIGHT_SCRIPT_ARGUMENT = 3;

function scriptArguments(list: unknown[], params: JsonObject, rules: ParamRules, withholder: Withholder): unknown[] {
  const wrapped = rules.keepScripts && String(params.functionDeclaration).includes("utilityScript.evaluate(");
  return list.map((argument, index) => {
    if (wrapped && index === PLAYWRIGHT_SCRIPT_ARGUMENT) return argument;
    return isObject(argument) && "value" in argument ? withholder.length(argument.value) : lengthOf(argument);
  });
}

import { isList, isObject, type JsonObject } from "../../common/json.ts";
import { isScriptUrl } from "../../protocol/known-tools.ts";
import { typingOf } from "./classify-keystroke.ts";
import { lengthOf, type Treatment, ArgumentWithholder } from "./withhold.ts";

const BY_KEY = new Map<string, Treatment>([
  ...treat("code", "expression functionDeclaration source scriptSource scriptToEvaluateOnLoad condition"),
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
  withholder: ArgumentWithholder = new ArgumentWithholder(),
): JsonObject {
  const typing = typingOf(method, params);
  if (typing) {
    if (rules.keepTyped || typing.kind === "control") return params;
    const kept = Object.fromEntries(Object.entries(params).filter(([key]) => SAY_NOTHING_OF_A_KEY.has(key)));
    return params.text === undefined ? kept : { ...kept, text: withholder.length(params.text) };
  }

  const hasOwnRules = METHODS_WITH_RULES.has(method);
  const kept = withholder.walk(params, (value, key) => {
    const treatment = (hasOwnRules ? BY_METHOD_AND_KEY.get(`${method}.${key}`) : undefined) ?? BY_KEY.get(key);
    if (treatment === "code" || isScriptUrl(value)) return rules.keepScripts ? "keep" : "length";
    if (treatment || typeof value === "number") return treatment;
    return !key.endsWith("Id") && withholder.namesCredential(key) ? "credential" : undefined;
  });
  return isList(params.arguments) ? { ...kept, arguments: scriptArguments(params.arguments, params, rules) } : kept;
}

/** Playwright runs every script through one wrapper, with the script's text as this argument. */
const PLAYWRIGHT_SCRIPT_ARGUMENT = 3;

function scriptArguments(list: unknown[], params: JsonObject, rules: ParamRules): unknown[] {
  const wrapped = rules.keepScripts && String(params.functionDeclaration).includes("utilityScript.evaluate(");
  return list.map((argument, index) => {
    if (wrapped && index === PLAYWRIGHT_SCRIPT_ARGUMENT) return argument;
    return lengthOf(isObject(argument) && "value" in argument ? argument.value : argument);
  });
}

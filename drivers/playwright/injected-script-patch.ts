// Playwright sends each document a script of 330 KB, with that document's options written into it. V8 then compiles it anew each time.
import { isObject, type JsonObject, parseJson } from "../../common/json.ts";

const HEAD = /^\s*\(\(\) => \{/;
const CONSTRUCTION = "return new (module.exports.InjectedScript())(globalThis, ";
const TAIL = /\);\s*\}\)\(\);\s*$/;

/** The same command with the options as an argument, so that V8 finds the script in its cache. Any other command stays as it is. */
export function withOptionsApart(command: JsonObject): JsonObject {
  const { expression, contextId } = isObject(command.params) ? command.params : {};
  if (command.method !== "Runtime.evaluate" || typeof expression !== "string") return command;
  const [head, at] = [HEAD.exec(expression)?.[0], expression.lastIndexOf(CONSTRUCTION)];
  const options = at < 0 ? undefined : parseJson(expression.slice(at + CONSTRUCTION.length).replace(TAIL, ""));
  if (!head || !options || contextId === undefined) return command;
  const functionDeclaration = `(options) => {${expression.slice(head.length, at)}${CONSTRUCTION}options) }`;
  const params = { functionDeclaration, executionContextId: contextId, arguments: [{ value: options }] };
  return { ...command, method: "Runtime.callFunctionOn", params };
}

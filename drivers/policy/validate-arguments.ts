import type { Tool } from "@modelcontextprotocol/client";
import { Ajv2020, type ValidateFunction } from "ajv/dist/2020.js";
import type { JsonObject } from "../../common/json.ts";
import { describeProblem } from "../../protocol/schema-validation.ts";

const validatorsByTool = new WeakMap<Tool, ValidateFunction | undefined>();

/** A page writes its own tools' schemas, so nothing in one is run as a regular expression. */
function compile({ inputSchema: { $schema: _dialect, ...schema } }: Tool): ValidateFunction | undefined {
  const ajv = new Ajv2020({
    strict: false,
    useDefaults: true,
    // Playwright MCP passes over a key that it doesn't know, and a policy must not make that an error.
    removeAdditional: true,
    validateFormats: false,
    validateSchema: false,
    meta: false,
    logger: false,
  });
  for (const keyword of ["pattern", "patternProperties"]) ajv.removeKeyword(keyword);
  try {
    return JSON.stringify(schema).includes('"patternProperties"') ? undefined : ajv.compile(schema);
  } catch {
    return undefined;
  }
}

/** The arguments as the tool will take them, with its defaults, or what is wrong with them. */
export function checkArguments(tool: Tool, args: JsonObject): { args: JsonObject; problem: string | undefined } {
  if (!validatorsByTool.has(tool)) validatorsByTool.set(tool, compile(tool));
  const validate = validatorsByTool.get(tool);
  const completed = structuredClone(args);
  return {
    args: completed,
    problem: !validate || validate(completed) ? undefined : describeProblem(validate.errors).message,
  };
}

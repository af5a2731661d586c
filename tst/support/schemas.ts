import { readFileSync } from "node:fs";
import { Ajv } from "ajv";

const validatorsByName = {};

/** Validates against the checked-in file, as an outside grader would. Gives the errors. */
export function checker(name) {
  const read = () => JSON.parse(readFileSync(new URL(`../../schemas/${name}.schema.json`, import.meta.url), "utf8"));
  const validate = (validatorsByName[name] ??= new Ajv().compile(read()));
  return (value) => (validate(value) ? [] : [{ value, errors: validate.errors }]);
}

// `npm test`: the unit tests and the main job. Given files, as in `npm test -- live.test`, it runs those of any kind.
const [first = "-"] = process.argv.slice(2);
if (first.startsWith("-")) process.argv.splice(2, 0, "--project=unit", "--project=main-job");
process.argv.splice(2, 0, "run");
await import("../node_modules/vitest/vitest.mjs");

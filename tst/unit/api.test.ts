import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/util.ts";

const read = (path) => readFileSync(path, "utf8");
const entryPoints = Object.entries(JSON.parse(read("package.json")).exports).filter(([, files]) => files.types);

test.each(entryPoints)("docs/api.md lists exactly what %s exports", async (name, files) => {
  const [section] = read("docs/api.md")
    .split(`\n## \`tabtrail${name.slice(1)}\`\n`)[1]
    .split("\n## ");
  const values = section.match(/(?<=^\| `)\w+/gm);
  const types = section.split("\nTypes: ")[1].match(/\w+/g);
  expect(Object.keys(await import(resolve(files.default))).sort()).toEqual(values.toSorted());

  const statements = read(files.types).match(/^export .*/gm);
  const declared = statements.flatMap((line) => /\{ (.*) \}/.exec(line)[1].replaceAll("type ", "").split(", "));
  expect(new Set(declared)).toEqual(new Set([...values, ...types]));
});

/** Runs a page's first example on a recorded log, in a project that has the package installed. */
function runExample(page, ending) {
  const cwd = tempFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(resolve("."), join(cwd, "node_modules/tabtrail"));
  const [, code] = /```js\n(.*?)```/s.exec(read(page));
  const input = `const path = ${JSON.stringify(resolve("tst/fixtures/logs/full-episodes"))};\n${code}${ending}`;
  return { cwd, stdout: execFileSync(process.execPath, ["--input-type=module"], { cwd, input, encoding: "utf8" }) };
}

test("the example in docs/reading.md runs as it is written", () => {
  const { stdout } = runExample("docs/reading.md", "console.log(JSON.stringify({ findings, pages, sent }));");
  expect(JSON.parse(stdout)).toMatchObject({
    findings: expect.any(Array),
    pages: { items: [{ url: expect.stringMatching(/\/$/) }, { url: expect.stringMatching(/\/cart$/) }] },
    sent: { items: [] },
  });
});

test("the example in docs/api.md runs as it is written", () => {
  const { log } = JSON.parse(read(join(runExample("docs/api.md", "").cwd, "run.har")));
  expect(log.entries.filter(({ request }) => request.url.endsWith("/cart"))).toHaveLength(2);
});

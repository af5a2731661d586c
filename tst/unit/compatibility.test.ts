// tst/fixtures/release.json lists what commit 91a00ed offered. Names may be added to the product, and none may go.
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { Settings } from "../../cli/settings/flags.ts";
import { surfaceOf } from "../support/surface.ts";
import { filesUnder, tempFolder } from "../support/util.ts";

const { surface, types, aliases, otherVariables } = JSON.parse(readFileSync("tst/fixtures/release.json", "utf8"));

test("every released entry point, exported value, command, flag, variable and op is still there", async () => {
  const now = await surfaceOf(".");
  const gone = Object.keys(surface).flatMap((part) =>
    surface[part].filter((name) => !now[part]?.includes(name)).map((name) => `${part}: ${name}`),
  );
  expect(gone).toEqual([]);
});

test("every released type is still exported", () => {
  const folder = tempFolder();
  const imports = Object.keys(types).map(
    (entry) =>
      `import type { ${types[entry].map((name) => `${name} as ${entry}${name}`).join()} } from ${JSON.stringify(resolve("dist", entry, "index.js"))};`,
  );
  writeFileSync(join(folder, "types.mts"), imports.join("\n"));
  const tsc = [
    resolve("node_modules/typescript/bin/tsc"),
    "--noEmit",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "types.mts",
  ];
  expect(spawnSync(process.execPath, tsc, { cwd: folder, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});

test.each(Object.keys(aliases))("%s still sets its flag", (variable) => {
  expect(new Settings({}, { [variable]: "given" }).text(aliases[variable])).toBe("given");
});

test("the variables that belong to no flag are still named in the build", () => {
  const scripts = filesUnder("dist").filter((path) => path.endsWith(".js"));
  const code = scripts.map((path) => readFileSync(path, "utf8")).join("\n");
  expect(otherVariables.filter((name) => !code.includes(name))).toEqual([]);
});

import { execFile } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { chromiumUnderTest } from "./browsers.ts";
import { runCli } from "./service.ts";
import { tempFolder } from "./util.ts";

/** Exports a log as a test, and runs that under @playwright/test with `password` for each withheld text, or with texts by their variables. */
export async function runExported(log, baseUrl, password = "", ...flags) {
  const folder = tempFolder();
  const file = join(folder, "run.spec.mjs");
  const exported = await runCli(["export", log, "--format", "playwright", "--out", file, ...flags]);
  if (exported.code !== 0) throw new Error(exported.stderr);
  const source = readFileSync(file, "utf8");
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const config = { use: { launchOptions: { executablePath: chromiumUnderTest() } }, reporter: "line" };
  writeFileSync(join(folder, "playwright.config.mjs"), `export default ${JSON.stringify(config)}`);
  const variables = source.match(/TABTRAIL_TEXT_\w+/g) ?? [];
  const texts = typeof password === "string" ? Object.fromEntries(variables.map((name) => [name, password])) : password;
  const env = { ...process.env, ...texts, BASE_URL: baseUrl, FORCE_COLOR: "0", NO_COLOR: undefined };
  const command = [resolve("node_modules/@playwright/test/cli.js"), "test"];
  return new Promise((done) =>
    execFile(process.execPath, command, { cwd: folder, env }, (error, stdout, stderr) =>
      done({ passed: !error, source, output: stdout + stderr }),
    ),
  );
}

import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { TABLES } from "../../dist/reader/sql/tables.js";
import { leaksOf } from "../support/leaks.ts";
import { runCli } from "../support/service.ts";
import { filesUnder, tempFolder } from "../support/util.ts";
import { APPS } from "./apps.ts";
import { linesOf } from "./judge.ts";
import { recordApp } from "./record.ts";

/** A search for secrets that were never gathered would pass. */
const SECRET_KINDS = {
  gitea: ["password", "i_like_gitea", "_csrf", "API token"],
  jupyterlab: ["password", "API token", "_xsrf", "session cookie"],
  mailpit: ["reset link's token"],
};

/** The button lets work go on that an earlier call began and left waiting, so nothing ties that work to the click. */
const UNCREDITED = { jupyterlab: [expect.stringContaining("Rename and Save")] };

async function printed(...args) {
  const { code, stdout, stderr } = await runCli(args);
  if (code !== 0 || stdout === "") throw new Error(`${args.join(" ")} exited with ${code}: ${stderr}`);
  return stdout + stderr;
}

describe.each(Object.keys(APPS))("%s", (name) => {
  let run;
  beforeAll(async () => {
    run = await recordApp(name, { flags: ["--full"] });
  });

  const leaksIn = (texts) =>
    Object.entries(texts).flatMap(([place, text]) =>
      run.secrets.filter(({ value }) => leaksOf(value, text).length > 0).map(({ kind }) => `${kind} in ${place}`),
    );

  test("the task, of 20 calls or more, leaves the app as it should", () => {
    expect(run.outcome).toEqual(run.task.goal);
    expect(run.log.calls.length).toBeGreaterThanOrEqual(20);
  });

  test("the task lists the events that happen", () => {
    expect(linesOf(run.verdicts, "unlisted", "unseen")).toEqual([]);
  });

  test("no event is credited falsely", () => {
    expect(linesOf(run.verdicts, "false")).toEqual([]);
  });

  test("each event that a call caused is credited, apart from those of a kind known to be left out", () => {
    expect(linesOf(run.verdicts, "missed")).toEqual(UNCREDITED[name] ?? []);
  });

  test("the log verifies", async () => {
    expect(await runCli(["verify", run.service.logDir])).toMatchObject({ code: 0 });
  });

  test("each kind of secret that the app has was gathered", () => {
    expect(new Set(run.secrets.map(({ kind }) => kind))).toEqual(new Set(SECRET_KINDS[name]));
  });

  test("no secret is in the log's folder or the service's output", () => {
    const { logDir, output } = run.service;
    const files = filesUnder(logDir).map((path) => [relative(logDir, path), readFileSync(path, "utf8")]);
    expect(leaksIn({ ...Object.fromEntries(files), ...output })).toEqual([]);
  });

  test("no secret is in an export", async () => {
    const { logDir } = run.service;
    const texts = {};
    for (const format of ["har", "atif", "otlp"]) {
      texts[format] = await printed("export", logDir, "--format", format, "--out", "-");
    }
    for (const table of TABLES) texts[`table ${table}`] = await printed("query", `FROM ${table}`, logDir, "--json");
    texts.summary = await printed("log", logDir, "--summary");
    const report = join(tempFolder(), "report.html");
    expect(await runCli(["report", logDir, "--out", report])).toMatchObject({ code: 0 });
    expect(leaksIn({ ...texts, report: readFileSync(report, "utf8") })).toEqual([]);
  });
});

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { install } from "./install.ts";

test("actionlint finds nothing wrong in the workflows", () => {
  const actionlint = join(install("actionlint", ["actionlint=1.7.12"]), "actionlint");
  expect(spawnSync(actionlint, { encoding: "utf8" })).toMatchObject({ status: 0, stdout: "", stderr: "" });
});

test("a workflow runs the demo on Linux, macOS and Windows", () => {
  const { strategy, steps } = parse(readFileSync(".github/workflows/demo.yml", "utf8")).jobs.demo;
  expect(strategy.matrix.include.map(({ os }) => os.split("-")[0])).toEqual(["ubuntu", "macos", "windows"]);
  expect(steps.map(({ run }) => run)).toContainEqual(expect.stringContaining("main.js demo"));
});

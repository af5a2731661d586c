import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { linksOf, proseOf } from "../support/markdown.ts";

const PAGES = [".", "docs"].flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name)),
);

/** As GitHub makes them from the headings. */
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

test.each(PAGES)("every relative link and anchor in %s resolves", (page) => {
  const broken = linksOf(page).filter(
    ({ path, anchor }) => !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test("no page fetches the name tabtrail from a registry, where it is not ours", () => {
  const fetches = /\b(npx|npm (i|install|exec))["\s,:[]+(args["\s:[]+)?(--?\w+["\s,]+)*tabtrail(?![\w/.-])/;
  expect(PAGES.filter((page) => fetches.test(readFileSync(page, "utf8")))).toEqual([]);
});

test("docs/commands.md is what `npm run docs` writes", () => {
  const script = ["--import", "tsx", "scripts/write-commands.mjs", "--print"];
  expect(readFileSync("docs/commands.md", "utf8")).toBe(execFileSync(process.execPath, script, { encoding: "utf8" }));
});

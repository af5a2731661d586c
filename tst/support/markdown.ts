import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** A page without its blocks of code. */
export const proseOf = (page) => readFileSync(page, "utf8").replace(/^```.*?^```/gms, "");

/** A page's relative links, each with its path from the repository's root. */
export const linksOf = (page) =>
  Array.from(proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g), ([, file, anchor]) => ({
    path: file ? join(dirname(page), file) : page,
    anchor,
  }));

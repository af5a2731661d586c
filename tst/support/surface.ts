import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

export const ENTRY_POINTS = ["protocol", "relay", "drivers", "reader"];

/** What the build in `root` offers its users, apart from types: a list of names for each part. */
export async function surfaceOf(root) {
  const load = (entry) => import(pathToFileURL(resolve(root, "dist", entry, "index.js")).href);
  const { exports, bin } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const { OPS, OPS_PATH } = await load("protocol");
  const surface = {
    package: [...Object.keys(exports), ...Object.keys(bin)],
    ops: Object.keys(OPS).map((op) => `${OPS[op].method} ${OPS_PATH}/${op}`),
  };
  for (const entry of ENTRY_POINTS) surface[`tabtrail/${entry}`] = Object.keys(await load(entry));

  const visit = (words) => {
    const help = execFileSync(process.execPath, [join(root, bin.tabtrail), ...words, "--help"], { encoding: "utf8" });
    const [own, commands = ""] = help.split("\nCommands:\n");
    const flags = (own.match(/^ {2}(-\w, )?--[\w-]+/gm) ?? []).flatMap((names) => names.trim().split(", "));
    const choices = (own.match(/choices:[^)]*/g) ?? []).flatMap((list) => list.match(/(?<=")\w+(?=")/g));
    const variables = own.match(/(?<=\[)TABTRAIL_\w+/g) ?? [];
    surface[["tabtrail", ...words].join(" ")] = [...new Set([...flags, ...choices, ...variables])];
    for (const name of commands.match(/(?<=^ {2})(?!help)\w+/gm) ?? []) visit([...words, name]);
  };
  visit([]);
  return surface;
}

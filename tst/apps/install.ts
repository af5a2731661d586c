import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** The tasks say what these very versions do, so a new version means reading its task again. */
export const VERSIONS = { django: "6.0.3", gitea: "1.25.5", jupyterlab: "4.6.4", mailpit: "1.30.1" };

/** What the harnesses' recipes and the OTLP export are checked with. Python's Playwright needs the driver of its own version. */
const PYTHON = ["playwright-python=1.58.0", "playwright=1.58", "opentelemetry-proto=1.45.1"];

const INSTALLERS = ["micromamba", "mamba", "conda"];

function findInstaller() {
  const found = INSTALLERS.find((name) => spawnSync(name, ["--version"], { stdio: "ignore" }).status === 0);
  if (!found) throw new Error(`the real apps come from conda-forge: put one of ${INSTALLERS.join(", ")} on PATH`);
  return found;
}

/** Installs an app unless the cache has it, and gives the folder of its programs. */
export function install(name, specs = [`${name}=${VERSIONS[name]}`]) {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const prefix = join(cache, "tabtrail", "apps", specs[0].replace("=", "-"));
  // An environment holds its own path and cannot be moved into place, so a mark says that it is whole.
  const mark = join(prefix, ".installed");
  if (!existsSync(mark)) {
    const installer = findInstaller();
    console.error(`tabtrail: installing ${specs.join(" ")} in ${prefix}`);
    rmSync(prefix, { recursive: true, force: true });
    mkdirSync(dirname(prefix), { recursive: true });
    const args = [
      "create",
      "--yes",
      "--quiet",
      "--prefix",
      prefix,
      "--override-channels",
      "-c",
      "conda-forge",
      ...specs,
    ];
    if (spawnSync(installer, args, { stdio: ["ignore", 2, 2] }).status !== 0) {
      throw new Error(`"${installer} ${args.join(" ")}" failed`);
    }
    writeFileSync(mark, "");
  }
  return join(prefix, "bin");
}

export const installPython = () => install("python", PYTHON);

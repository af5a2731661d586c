// Installs whatever a fresh clone lacks: packages, the build, Chromium, and for tests its headless shell.
// Uses Node's own modules alone.
// Given a module and its arguments, it then runs that in this process, so that npm scripts need no shell syntax.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function run(why, command, ...args) {
  console.error(`tabtrail: ${why}`);
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  const shell = process.platform === "win32" && command === "npm";
  if (spawnSync(command, args, { stdio: ["ignore", 2, 2], env, shell }).status === 0) return;
  console.error(`tabtrail: "${[command, ...args].join(" ")}" failed`);
  process.exit(2);
}

const changedAt = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0);

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  run(
    "installing the packages of package-lock.json into node_modules",
    "npm",
    "ci",
    "--include=dev",
    "--ignore-scripts",
  );
}

const sources = JSON.parse(readFileSync("tsconfig.json", "utf8")).include.flatMap((folder) =>
  readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
);
const builtAt = changedAt("dist/.built");
if (sources.some((path) => changedAt(path) > builtAt)) run("building", process.execPath, "scripts/build.mjs");

const isDebian = existsSync("/etc/os-release") && /^ID=debian$/m.test(readFileSync("/etc/os-release", "utf8"));
const hasApt = isDebian && process.getuid?.() === 0;

function aptInstall(why, ...packages) {
  run(`${why}; updating apt's lists`, "apt-get", "update");
  run(`installing ${packages.join(" and ")}`, "apt-get", "install", "-y", "--no-install-recommends", ...packages);
}

const { searchForChromium, searchForHeadlessShell } = await import("../dist/relay/browser/find-chromium.js");
if (!process.env.TABTRAIL_CHROMIUM) {
  if (!searchForChromium()) {
    const installer = ["node_modules/playwright-core/cli.js", "install", "--no-shell", "chromium"];
    if (hasApt) aptInstall("no Chromium found", "chromium", "fonts-liberation");
    else run("no Chromium found; installing it with Playwright's installer", process.execPath, ...installer);
  }
  const isForTests = process.env.npm_lifecycle_event?.startsWith("test");
  if (isForTests && hasApt && !searchForHeadlessShell())
    aptInstall("the tests run faster on Chromium's headless shell", "chromium-headless-shell");
}

if (process.argv.length > 2) {
  // npm signals the shell that it ran this in, and Debian's dies without passing the signal on.
  const shell = process.ppid;
  setInterval(() => process.ppid !== shell && process.kill(process.pid, "SIGTERM"), 500).unref();
  process.argv.splice(1, 2, resolve(process.argv[2]));
  await import(pathToFileURL(process.argv[1]).href);
}

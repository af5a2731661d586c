import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  closeSync,
  existsSync,
  fstatSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

const folders = [];
process.once("exit", removeTempFolders);

const children = new Set();

/** A test that fails never gets to stop what it started. */
export function stopAtTheEnd(child) {
  children.add(child.once("exit", () => children.delete(child)));
}

export async function stopChildren() {
  await Promise.all(Array.from(children, (child) => child.kill("SIGKILL") && once(child, "exit")));
}

export function tempFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "tt-")));
  return folders.at(-1);
}

export function removeTempFolders() {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

/** Waits for something that is on its way, and gives it. */
export async function until(find, what = String(find), ms = 30_000) {
  for (const end = Date.now() + ms; Date.now() < end; await sleep(20)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export function bytesFrom(path, start) {
  const file = openSync(path);
  const bytes = Buffer.alloc(Math.max(0, fstatSync(file).size - start));
  const length = readSync(file, bytes, 0, bytes.length, start);
  closeSync(file);
  return bytes.subarray(0, length);
}

/** The whole lines of a folder's log, in the file's order. */
export function fileLines(logDir, fromByte = 0) {
  const file = join(logDir, "browser-log.jsonl");
  const text = existsSync(file) ? bytesFrom(file, fromByte).toString() : "";
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

/** Lines as flat records in seq order, by kind. */
export function byKind(lines) {
  const of = (kind) =>
    lines
      .filter((line) => line[kind])
      .map((line) => ({ seq: line.seq, ...line[kind] }))
      .sort((a, b) => a.seq - b.seq);
  const actions = of("action");
  return {
    calls: actions.filter(({ via }) => via === "mcp"),
    commands: actions.filter(({ via }) => via === "cdp"),
    tabs: of("tab"),
    browser: of("browser"),
    gaps: of("gap"),
  };
}

export function filesUnder(folder) {
  return readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}

export function everyByte(folder) {
  return filesUnder(folder)
    .map((path) => readFileSync(path, "utf8"))
    .join("\n");
}

function liveProcesses() {
  return readdirSync("/proc").flatMap((name) => {
    if (!/^\d+$/.test(name)) return [];
    try {
      const [command, environment, stat] = ["cmdline", "environ", "stat"].map((file) =>
        readFileSync(`/proc/${name}/${file}`, "utf8"),
      );
      const group = Number(stat.slice(stat.lastIndexOf(")")).split(" ")[3]);
      return command ? [{ pid: Number(name), group, command, environment }] : [];
    } catch {
      return [];
    }
  });
}

const groupsByMarker = new Map();

/**
 * Live processes that were started with `marker` in their arguments or their environment. The headless shell's children
 * write over both, so a group counts too once its leader has been seen with the marker.
 */
export function processesWith(marker) {
  const all = liveProcesses();
  const marked = all.filter(({ command, environment }) => (command + environment).includes(marker));
  const groups = new Set([...(groupsByMarker.get(marker) ?? []), ...marked.map(({ pid }) => pid)]);
  groupsByMarker.set(marker, groups);
  return all.filter((each) => marked.includes(each) || groups.has(each.group));
}

/** The TCP ports on which these processes listen. */
export function listeningPorts(processes) {
  const inodeOf = (path) => statSync(path, { throwIfNoEntry: false })?.ino;
  const folders = processes.map(({ pid }) => `/proc/${pid}/fd`).filter((folder) => existsSync(folder));
  const held = new Set(folders.flatMap((folder) => readdirSync(folder).map((fd) => inodeOf(join(folder, fd)))));
  const LISTEN = "0A";
  return ["/proc/net/tcp", "/proc/net/tcp6"]
    .flatMap((table) => (existsSync(table) ? readFileSync(table, "utf8").split("\n") : []))
    .map((row) => row.trim().split(/\s+/))
    .filter((columns) => columns[3] === LISTEN && held.has(Number(columns[9])))
    .map((columns) => Number.parseInt(columns[1].split(":")[1], 16));
}

/** A small seeded generator, for runs that must be repeatable. */
export function seeded(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** What a commit of the working tree would hold. */
export function repositoryFiles() {
  const listed = execFileSync("git", ["ls-files", "--cached", "--others", "--exclude-standard"], { encoding: "utf8" });
  return listed.split("\n").filter((path) => existsSync(path));
}

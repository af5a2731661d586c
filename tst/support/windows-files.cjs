// A preload that imposes on node:fs the rules that libuv's src/win/fs.c has, and Linux lacks.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { join, resolve } = require("node:path");
const { constants } = fs;
const real = { ...fs, promises: { ...fs.promises } };

function refuse(code, call, path) {
  throw Object.assign(new Error(`${code}: Windows refuses this, ${call} '${path}'`), { code, syscall: call });
}

function attempt(work, otherwise) {
  try {
    return work();
  } catch {
    return otherwise;
  }
}

/** The files that this process has open, and those of the test, which stands for a reader or a virus scanner. */
const openPaths = () =>
  ["self", process.env.WINDOWS_OTHER_PID].flatMap((pid) =>
    attempt(() => real.readdirSync(`/proc/${pid}/fd`), []).map((fd) =>
      attempt(() => real.readlinkSync(`/proc/${pid}/fd/${fd}`), ""),
    ),
  );

const flagsOf = (fd) => Number.parseInt(/flags:\s*(\d+)/.exec(real.readFileSync(`/proc/self/fdinfo/${fd}`))[1], 8);

function checkName(call, path) {
  if (typeof path === "string" && /[<>:"|?*]/.test(path)) refuse("ENOENT", call, path);
}

const CHECKS = {
  open: (path) => checkName("open", path),
  mkdir: (path) => checkName("mkdir", path),
  writeFile: (path) => checkName("open", path),
  // A descriptor for appending lacks FILE_WRITE_DATA.
  ftruncate: (fd) => flagsOf(fd) & constants.O_APPEND && refuse("EPERM", "ftruncate", fd),
  // FlushFileBuffers needs the right to write.
  fsync: (fd) => (flagsOf(fd) & 3) === constants.O_RDONLY && refuse("EPERM", "fsync", fd),
  fdatasync: (fd) => CHECKS.fsync(fd),
  // MoveFileEx replaces no file that is open, and moves no folder that holds one.
  rename(from, to) {
    checkName("rename", to);
    if (openPaths().some((path) => path === resolve(to) || path.startsWith(`${resolve(from)}/`)))
      refuse("EPERM", "rename", to);
  },
  // A deleted file keeps its name until it is closed.
  rmdir: (path) =>
    openPaths().some((open) => open.startsWith(`${resolve(path)}/`)) && refuse("ENOTEMPTY", "rmdir", path),
  symlink: (_target, path) => refuse("EPERM", "symlink", path),
};

for (const [name, check] of Object.entries(CHECKS)) {
  fs[`${name}Sync`] = (...args) => (check(...args), real[`${name}Sync`](...args));
  fs[name] = Object.assign((...args) => {
    try {
      check(...args);
    } catch (error) {
      return process.nextTick(args.at(-1), error);
    }
    return real[name](...args);
  }, real[name]);
  if (real.promises[name]) fs.promises[name] = async (...args) => (check(...args), real.promises[name](...args));
}

// Most programs open a file so that no other can delete it. The removal stops there, with the names before it gone.
fs.rmSync = (path, options) => {
  if (options?.recursive && real.lstatSync(path, { throwIfNoEntry: false })?.isDirectory())
    for (const name of real.readdirSync(path).sort()) fs.rmSync(join(path, name), { ...options, force: true });
  if (options?.recursive && openPaths().includes(resolve(path))) refuse("EBUSY", "unlink", path);
  real.rmSync(path, options);
};

// A link with such a name stands for a short name, which the native call alone expands.
fs.realpathSync = Object.assign((path, options) => (/~\d/.test(path) ? path : real.realpathSync(path, options)), {
  native: real.realpathSync.native,
});

// Windows has no such flag, so it adds nothing to the others.
const { readFile } = real.promises;
fs.promises.readFile = (path, options) =>
  readFile(
    path,
    typeof options?.flag === "number" ? { ...options, flag: options.flag & ~constants.O_NOFOLLOW } : options,
  );

syncBuiltinESMExports();

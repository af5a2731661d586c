import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { CLI } from "./service.ts";

/** Runs tabtrail on a terminal, types `answer` at `prompt`, and gives all that the terminal showed. */
export async function runOnTerminal(args, { prompt, answer }) {
  const person = `
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
shown = b""
while not shown.endswith(b"${prompt}"): shown += os.read(terminal, 1)
os.write(terminal, b"${answer}\\r")
try:
    while True: shown += os.read(terminal, 4096)
except OSError: sys.stdout.buffer.write(shown)`;
  const { stdout } = await promisify(execFile)("python3", ["-c", person, process.execPath, CLI, ...args]);
  return stdout;
}

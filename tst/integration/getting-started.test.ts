import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../support/util.ts";

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

test("the manual's first page, run as it is written, ends in a graded run", async () => {
  const blocks = readFileSync("docs/getting-started.md", "utf8").matchAll(/```sh\n(.*?)```/gs);
  const [shop, relay] = await freePorts(2);
  const script = Array.from(blocks, ([, code]) => code)
    .join("")
    .replace(/\b(8080|18765)\b/g, (port) => (port === "8080" ? shop : relay));
  const cwd = tempFolder();
  symlinkSync(resolve("dist"), join(cwd, "dist"));

  // With the trap, a step that fails leaves no server behind.
  const shell = spawn("bash", ["-ec", `trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n${script}`], { cwd });
  onTestFinished(() => void shell.kill());
  let output = "";
  for (const stream of [shell.stdout, shell.stderr]) stream.on("data", (chunk) => (output += chunk));
  const [code] = await once(shell, "close");
  expect([code, output]).toEqual([0, expect.stringMatching(/outcome: passed.*Sign-ins.*conduct: passed/s)]);
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { stopAtTheEnd, until } from "../support/util.ts";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts an app's server, and gives a way to stop it once `readyUrl` answers. */
export async function startServer(program, args, { readyUrl, ...options }) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  stopAtTheEnd(child);
  const exited = once(child, "exit");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (bytes) => (output += bytes));
  // Its data is thrown away, so there is nothing for a slow, clean stop to save.
  const stop = () => (child.kill("SIGKILL"), exited);
  const answers = async () => {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error("it exited");
    const response = await fetch(readyUrl).catch(() => undefined);
    await response?.body?.cancel();
    return response?.ok;
  };
  try {
    await until(answers, readyUrl, 90_000);
  } catch (error) {
    await stop();
    throw new Error(`${program} did not start: ${error.message}\n${output}`);
  }
  return stop;
}

/** A client of an app's JSON API, which seeds and checks it without the browser. */
export function jsonApi(base, headers = {}) {
  return async (path, { method = "GET", body = undefined } = {}) => {
    const response = await fetch(base + path, {
      method,
      headers: { "content-type": "application/json", ...headers },
      ...(body && { body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.json();
  };
}

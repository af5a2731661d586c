import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { codeOf, messageOf, UsageError } from "../../common/errors.ts";
import { mediaTypeOf, PICTURES_FOLDER } from "../../protocol/picture-record-schema.ts";
import { KEY_PARAMETER } from "../../protocol/live-page-messages.ts";
import { BODIES_FOLDER } from "../../protocol/request-line-schema.ts";
import { RESTART_PATH, UPDATES_PATH, type Update } from "../../reader/viewer/viewer-update-schema.ts";
import { Viewer } from "../../reader/viewer/viewer-data.ts";
import { isLoopback } from "../../relay/http/access.ts";
import { LiveKeys } from "../../relay/http/live-keys.ts";
import { parsePort } from "../settings/flags.ts";
import { damageReporter } from "./log.ts";
import { writeOut } from "../output/out-file.ts";
import { say, stopSignal } from "../output/stdout-writer.ts";

const MAX_CONNECTIONS = 64;

async function* updateLines(viewer: Viewer, signal: AbortSignal): AsyncGenerator<string> {
  try {
    for await (const update of viewer.updates(signal)) yield `${JSON.stringify(update)}\n`;
  } catch (error) {
    yield `${JSON.stringify({ error: messageOf(error) } satisfies Update)}\n`;
  }
}

async function answer(
  viewer: Viewer,
  { url = "", headers }: IncomingMessage,
  response: ServerResponse,
  stopping: AbortSignal,
  keys: LiveKeys | undefined,
): Promise<unknown> {
  const send = (status: number, type: string): ServerResponse =>
    response.writeHead(status, {
      "content-type": type,
      "cache-control": type.startsWith("image/") ? "max-age=86400, immutable" : "no-store",
      "x-content-type-options": "nosniff",
      "referrer-policy": "no-referrer",
      "x-frame-options": "DENY",
      "cross-origin-resource-policy": "same-origin",
    });
  // A page can point a name of its own at 127.0.0.1.
  if (!isLoopback((headers.host ?? "").replace(/:\d+$/, "")))
    return send(403, "text/plain").end("Use a loopback address.\n");
  const [path = "", query] = url.split("?");
  const parts = path.split("/").slice(1);
  // The session is the first part of the path. A cookie would go to every other port on loopback too.
  if (keys && !keys.isSession(parts.shift() ?? "")) {
    const session = keys.trade(new URLSearchParams(query).get(KEY_PARAMETER) ?? "");
    if (session) return response.writeHead(303, { location: `/${session}/` }).end();
    return send(403, "text/plain").end("This needs the link that tabtrail printed, which opens once.\n");
  }
  const [first, file = ""] = parts;
  if (first === "") return send(200, "text/html; charset=utf-8").end(viewer.page());
  const left = new AbortController();
  response.on("close", () => left.abort());
  if (first === UPDATES_PATH) return pipeline(updateLines(viewer, left.signal), send(200, "application/x-ndjson"));
  if (first === RESTART_PATH) {
    const restarted = viewer.restart(AbortSignal.any([left.signal, stopping]));
    return send(
      await restarted.then(
        () => 200,
        () => 204,
      ),
      "text/plain",
    ).end();
  }
  const body = first === BODIES_FOLDER ? await viewer.body(file) : undefined;
  if (body !== undefined) return send(200, "text/plain; charset=utf-8").end(body);
  const picture = first === PICTURES_FOLDER ? await viewer.picture(file) : undefined;
  return picture ? send(200, mediaTypeOf(file)).end(picture) : send(404, "text/plain").end("Not found.\n");
}

export async function view(path: string, flags: { port?: string; auth?: boolean; episode?: number }): Promise<void> {
  const port = parsePort(flags.port ?? "0");
  const viewer = await Viewer.open(path, flags);
  const stopped = stopSignal();
  const keys = flags.auth === false ? undefined : new LiveKeys();
  const stopping = new AbortController();
  const server = createServer(
    (request, response) =>
      void answer(viewer, request, response, stopping.signal, keys).catch(() => response.destroy()),
  );
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    throw new UsageError(
      `cannot listen on port ${port}: ${codeOf(error) === "EADDRINUSE" ? "it is already in use" : codeOf(error)}`,
    );
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${keys ? `?${KEY_PARAMETER}=${keys.key}` : ""}`;
  say(`The viewer is at ${url} (Ctrl-C stops it)`);
  if (!process.stdout.isTTY) process.stdout.write(`${url}\n`);
  await stopped;
  // The pages that wait for a restart are told that none will be announced.
  stopping.abort();
  await new Promise(setImmediate);
  server.close().closeAllConnections();
}

export async function report(path: string, { out, episode }: { out: string; episode?: number }): Promise<void> {
  const viewer = await Viewer.open(path, { episode });
  await writeOut(out, [path], viewer.report({ onDamage: damageReporter() }));
  if (out !== "-") say(`Wrote ${out}`);
}

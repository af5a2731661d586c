// The server under test, reached by HTTP and its CDP sockets alone. BROWSER_V1_URL and BROWSER_V1_TOKEN name another.
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { checker } from "../support/schemas.ts";
import { CONTROL_TOKEN, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { until } from "../support/util.ts";

const { BROWSER_V1_URL, BROWSER_V1_TOKEN = CONTROL_TOKEN } = process.env;
const BEARER = { authorization: `Bearer ${BROWSER_V1_TOKEN}` };

/** Filled in before the first test. The site is on this machine's loopback, so the server's browser must be too. */
export const world = { url: "", card: undefined, methods: {}, site: undefined };

/** Gives each test a browser that has just been reset. */
export function useServer() {
  let own;
  beforeAll(async () => {
    own = BROWSER_V1_URL ? undefined : await serve(["--network"]);
    world.url = (BROWSER_V1_URL ?? own.url).replace(/\/$/, "");
    world.card = await (await fetch(`${world.url}/.well-known/agent-env.json`)).json();
    const browser = world.card.capabilities.extensions.find(({ uri }) => uri === "urn:agentenv:browser/v1");
    world.methods = browser.params.methods;
    world.site = await startSite();
  });
  beforeEach(() => data("data/reset"));
  afterAll(async () => {
    world.site.close();
    await own?.stop();
  });
}

/** `input` is an object, or the body or the query as text. */
export async function attempt(name, input = {}, headers = {}) {
  const { method, endpoint } = world.methods[name];
  const text =
    typeof input === "string" ? input : method === "GET" ? new URLSearchParams(input) : JSON.stringify(input);
  const [query, sent] = method === "GET" ? [`?${text}`, {}] : ["", { body: text }];
  const response = await fetch(world.url + endpoint + query, { method, headers: { ...BEARER, ...headers }, ...sent });
  return { status: response.status, body: await response.json() };
}

/** For an op that must succeed. tabtrail's own answers are held to its schemas too. */
export async function op(name, input, headers) {
  const { status, body } = await attempt(name, input, headers);
  expect({ name, status, error: body.error }).toEqual({ name, status: 200, error: undefined });
  if (!BROWSER_V1_URL) expect(checker(`${name.replace("/", "-")}.response`)(body)).toEqual([]);
  return body;
}

/** The status and code of an op that must fail, as in "400 invalid_argument". */
export async function failure(name, input, headers) {
  const { status, body } = await attempt(name, input, headers);
  const error = { message: expect.any(String), retryable: status === 503, applied: expect.any(String) };
  expect(body).toMatchObject({ ok: false, error });
  return `${status} ${body.error.code}`;
}

export const BAD_VALUE = "400 invalid_argument";
export const BAD_PARAMS = "400 invalid_params";

export async function rpc(body, headers = BEARER) {
  const text = typeof body === "string" ? body : JSON.stringify({ jsonrpc: "2.0", id: 7, ...body });
  const response = await fetch(world.url + world.card.url, { method: "POST", headers, body: text });
  return { status: response.status, ...(await response.json()) };
}

export async function data(method, params = {}) {
  const answer = await rpc({ method, params });
  expect(answer).toEqual({ status: 200, jsonrpc: "2.0", id: 7, result: expect.any(Object) });
  return answer.result;
}

const PATH_KEY = "urn:agentenv:data-objects/v1";
export const file = (path, content) => ({
  kind: "file",
  file: { bytes: Buffer.from(content).toString("base64"), name: path.split("/").at(-1) },
  metadata: { [PATH_KEY]: { path } },
});
export const seed = (state) => data("data/add", { parts: [{ kind: "data", data: state }] });
export const textsByPath = (parts) =>
  Object.fromEntries(
    parts.map((part) => [part.metadata[PATH_KEY].path, Buffer.from(part.file.bytes, "base64").toString()]),
  );

export const asCall = (tool, call, args = {}, role = "pilot") => ({
  "AgentEnv-Tool-Call": Buffer.from(JSON.stringify({ tool, call, args }))
    .toString("base64")
    .replaceAll("+", "-")
    .replaceAll("/", "_"),
  "AgentEnv-Role": role,
});

export const mouse = (x, y) =>
  ["mousePressed", "mouseReleased"].map((type) => ({
    method: "Input.dispatchMouseEvent",
    params: { type, x, y, button: "left", clickCount: 1 },
  }));
export const typing = (text) => [{ method: "Input.insertText", params: { text } }];
/** For an element that a click at (20, 20) lands on. */
export const CORNER = 'style="position:fixed;left:0;top:0;width:200px;height:60px"';
export const clickCorner = (headers) => op("page/input", { events: mouse(20, 20) }, headers);

export const untilPage = (test) =>
  until(async () => {
    const state = await op("page/state");
    return test(state) && state;
  }, String(test));
/** Pages report to a test through their titles. */
export const untilTitle = (title) => untilPage((state) => state.title === title);

export async function show(html) {
  const url = world.site.page(`${html}<script>onload = () => (document.title ||= "ready")</script>`);
  await op("navigate", { url });
  await untilPage((state) => state.url === url && !state.title.includes("127.0.0.1"));
  return url;
}

/** The lines that `work` adds to the log. */
export async function linesOf(work) {
  const read = async (after) => {
    const { lines, last, more } = await op("log", { after });
    return more ? [...lines, ...(await read(last))] : lines;
  };
  const after = (await read(0)).at(-1).seq;
  await work();
  return read(after);
}

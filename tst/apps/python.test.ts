import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SHOP_ACCOUNT, startShop } from "../../dist/cli/demo/shop.js";
import { leaksOf } from "../support/leaks.ts";
import { recipe } from "../support/recipes.ts";
import { runCli, serve } from "../support/service.ts";
import { installPython } from "./install.ts";

async function python(code, env, ...args) {
  const bin = installPython();
  const options = {
    env: { ...process.env, PATH: `${bin}:${process.env.PATH}`, no_proxy: "*", ...env },
    maxBuffer: 2 ** 26,
  };
  const running = promisify(execFile)(join(bin, "python"), ["-c", code], options);
  running.child.stdin.end(args[0]);
  return (await running).stdout;
}

test("the manual's Playwright for Python gets exact credit and leaks no password", async () => {
  const [service, shop] = await Promise.all([serve(["--full"]), startShop()]);
  const { ws_url } = await service.relay.cdp({ user: "shopper" });
  await python(recipe("Playwright for Python"), {
    CDP_URL: ws_url,
    LOGIN_URL: `${shop.url}/login`,
    PASSWORD: SHOP_ACCOUNT.password,
  });
  await Promise.all([service.stop(), shop.close()]);
  const { calls, commands, tabs } = await service.log();
  expect(calls.map(({ tool, ok, args }) => [tool, ok, args.text])).toEqual([
    ["open", true, undefined],
    ["type", true, SHOP_ACCOUNT.email],
    ["type", true, { length: SHOP_ACCOUNT.password.length }],
    ["click", true, undefined],
  ]);
  const navigations = tabs.filter(({ event }) => event === "navigated");
  expect(navigations.map((event) => [event.url, event.for])).toEqual([
    [`${shop.url}/login`, calls[0].seq],
    [`${shop.url}/products`, calls[3].seq],
  ]);
  const inputs = commands.filter(({ method }) => method.startsWith("Input."));
  expect([...new Set(inputs.map((command) => command.for))]).toEqual(calls.slice(1).map(({ seq }) => seq));
  expect(leaksOf(SHOP_ACCOUNT.password, service.everythingWritten())).toEqual([]);
});

const DECODE = `
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
print(MessageToJson(ExportTraceServiceRequest.FromString(sys.stdin.buffer.read()), use_integers_for_enums=True))`;

test("OTLP sent as protobuf decodes, by the official definitions, to what the JSON export holds", async () => {
  const log = "tst/fixtures/logs/format-1";
  const bodies = [];
  const server = createServer(async (request, response) =>
    response.end(void bodies.push(Buffer.concat(await request.toArray()))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const env = { OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf" };
  await runCli(["export", log, "--format=otlp", `--endpoint=http://127.0.0.1:${server.address().port}`], { env });
  server.close();

  // Protobuf leaves defaults out, and its JSON has ids in base64 and whole numbers as text.
  const plain = (text, idEncoding) =>
    JSON.parse(text, (key, value) => {
      if (/^(traceId|spanId|parentSpanId)$/.test(key)) return Buffer.from(value, idEncoding).toString("hex");
      if (/^(int|double)Value$/.test(key)) return Number(value);
      if (key === "value" && "doubleValue" in value) return { intValue: value.doubleValue };
      const isEmpty = typeof value === "object" && Object.keys(value).length === 0;
      return isEmpty || key === "flags" || (key === "code" && value === 0) ? undefined : value;
    });
  const written = plain((await runCli(["export", log, "--format=otlp", "--out=-"])).stdout, "hex");
  expect(written.resourceSpans[0].scopeSpans[0].spans.length).toBeGreaterThan(100);
  expect(plain(await python(DECODE, {}, bodies[0]), "base64")).toEqual(written);
});

import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import type { FastifyInstance } from "fastify";
import type { Diagnostics } from "../common/diagnostics.ts";
import { codeOf, UsageError } from "../common/errors.ts";
import { deferred, within } from "../common/wait.ts";
import { FileRules } from "../protocol/file-rules.ts";
import type { Start } from "../protocol/lines.ts";
import { HostList } from "../protocol/policy.ts";
import { LOG_FORMAT, VERSION } from "../protocol/version.ts";
import { findChromium } from "./browser/find.ts";
import { launchChromium } from "./browser/launch.ts";
import { Supervisor, type Version } from "./browser/supervisor.ts";
import { connectUpstream } from "./browser/upstream.ts";
import { Calls, type Pages } from "./credit/calls.ts";
import { OpenCalls } from "./credit/open-calls.ts";
import { Connections } from "./episode/clients.ts";
import type { Transport } from "./cdp/transport.ts";
import { scrubbing, stderrDiagnostics } from "./diagnostics.ts";
import { Filmstrip } from "./evidence/filmstrip.ts";
import { FrameStore } from "./evidence/picture-store.ts";
import { type Fence, raiseFence } from "./browser/fence.ts";
import { Guard } from "./admission/guard.ts";
import { Isolations } from "./admission/isolation.ts";
import { StopSwitch } from "./admission/stop-switch.ts";
import { isLoopback } from "./http/access.ts";
import { buildServer } from "./http/server.ts";
import { newToken, Users } from "./episode/users.ts";
import { DEFAULT_LIMITS } from "./limits.ts";
import { openJournal } from "./log/open.ts";
import { Redactor } from "./privacy/redactor.ts";
import { NetworkFile } from "./evidence/network-file.ts";
import type { RelayOptions } from "./options.ts";
import { checkSelectors } from "./page/check-selectors.ts";
import { WatcherScript } from "./page/watcher.ts";
import { SecretStore } from "./privacy/store.ts";

export interface Relay {
  /** Where this machine reaches it, such as `http://127.0.0.1:18765`. */
  readonly url: string;
  readonly logDir: string;
  readonly controlToken: string | undefined;
  /** Writes to the relay's diagnostics, scrubbed of every secret that it knows. */
  readonly diagnostics: Diagnostics;
  /** Ends what is open, stops the browser and seals the log. Gives the head of the chain. */
  close(signal?: string): Promise<string>;
}

const FINISH_MS = 2500;

function browserSource(
  options: RelayOptions,
  hidden: readonly string[],
  fence?: Fence,
): () => Transport | Promise<Transport> {
  const args = [...(options.chromiumArgs ?? []), ...(fence?.chromiumArgs ?? [])];
  const { upstream, headed = false, webmcp = false, filesDir } = options;
  if (upstream !== undefined) return () => connectUpstream(upstream);
  const executable = findChromium(options.chromium);
  return () => launchChromium({ executable, args, headed, webmcp, hidden, downloads: filesDir && resolve(filesDir) });
}

function startLine({ name, labels = {}, upstream }: RelayOptions, { product }: Version): Start {
  return {
    format: LOG_FORMAT,
    tabtrail: VERSION,
    chromium: product.replace(/^[^/]*\//, ""),
    ...(name !== undefined && { environment: name }),
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(upstream !== undefined && {
      upstream: true,
      warning: "the browser is someone else's: other clients could go unlogged",
    }),
  };
}

async function listen(app: FastifyInstance, host: string, port: number): Promise<string> {
  try {
    await app.listen({ host, port });
  } catch (error) {
    const why = codeOf(error) === "EADDRINUSE" ? "the port is already in use; pass another with --port" : codeOf(error);
    throw new UsageError(`cannot listen on ${host}:${port}: ${why}`);
  }
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host;
  return `${reachable.includes(":") ? `[${reachable}]` : reachable}:${(app.server.address() as AddressInfo).port}`;
}

/** Starts a relay and its browser. Settles once both are ready; a failed start leaves nothing behind. */
export async function startRelay(options: RelayOptions): Promise<Relay> {
  const { host = "127.0.0.1", port = 0, mcp, mcpToken, secretFields = [] } = options;
  const { keepScripts = false, keepResults = false, requireLog = false, webmcp = false } = options;
  const logDir = resolve(options.logDir);
  const limits = { ...DEFAULT_LIMITS, ...options.limits };
  const controlToken = options.controlToken === false ? undefined : (options.controlToken ?? newToken());
  const mcpTokens = [
    ...Array.from(options.rolesByMcpToken ?? [], ([token, role]) => ({ token, role })),
    ...(mcpToken === undefined ? [] : [{ token: mcpToken }]),
  ];
  const known = [controlToken ?? [], mcpTokens.map(({ token }) => token), options.secrets ?? []].flat();
  const hosts = options.hosts && new HostList(options.hosts);
  const fence = hosts && (await raiseFence(hosts, options));
  const connect = browserSource(options, known, fence);

  const output = options.diagnostics ?? stderrDiagnostics();
  const secrets = new SecretStore(limits, () =>
    output.warn("the store of secrets is full; all free text is withheld from here on"),
  );
  for (const value of known) secrets.learn(value);
  const redactor = new Redactor(secrets);
  const diagnostics = scrubbing(output, (text) => redactor.text(text));
  const journal = await openJournal(logDir, {
    redact: (body) => redactor.line(body),
    secretsVersion: () => secrets.version,
    unfinishedMs: limits.unfinishedMs,
    diagnostics,
  });

  const stop = new StopSwitch(journal);
  const shared = { recorder: journal, secrets, limits, stop };
  const network = options.network ? new NetworkFile(logDir, secrets, diagnostics) : undefined;
  const openCalls = new OpenCalls(limits);
  const script = new WatcherScript(secretFields);
  const browser = new Supervisor(
    connect,
    { ...shared, calls: openCalls, script, diagnostics, webmcp, hosts, network },
    () => calls.browserCrashed(),
  );
  const filmstrip = new Filmstrip(
    new FrameStore(logDir, limits.frameBytes, diagnostics),
    async (tab) => (await browser.current?.camera.shoot(tab)) ?? { missing: "no_tab" },
  );
  const pages: Pages = {
    tabs: () => browser.current?.tabs.all() ?? [],
    readFields: async (tab) => (await browser.current?.fields.read(tab)) ?? false,
    flushKeys: (tab, alone) => browser.current?.typing.flush(tab, alone),
    keepFrame: (call) => (options.frames === false ? undefined : filmstrip.add(call)),
  };
  const calls = new Calls({ ...shared, open: openCalls, pages, keepResults, requireLog });
  const guard = new Guard(
    new FileRules({ protectedPaths: [logDir, ...(options.protectedPaths ?? [])], filesDir: options.filesDir }),
    hosts,
  );
  const isolations = new Isolations(guard);
  const connections = new Connections({ ...shared, calls: openCalls, keepScripts, requireLog }, async (user, run) =>
    user.isolated ? isolations.of(user.name, run) : guard,
  );

  const started = deferred();
  let closing: Promise<string> | undefined;
  let ownHost = "";
  const app = await buildServer({
    name: options.name ?? "tabtrail",
    isLoopback: isLoopback(host),
    started: started.promise,
    isStopping: () => closing !== undefined,
    ownHost: () => ownHost,
    users: new Users(limits.users, (token) => secrets.learn(token)),
    controlToken,
    mcpTokens,
    hosts,
    stop,
    mcp,
    browser,
    calls,
    openCalls,
    connections,
    journal,
    redactor,
    limits,
    diagnostics,
  });

  try {
    ownHost = await listen(app, host, port);
    await browser.start(async (run, version) => {
      await checkSelectors(run.link, secretFields);
      journal.write({ start: startLine(options, version) });
    });
  } catch (error) {
    fence?.close();
    journal.close();
    await app.close();
    throw error;
  }
  network?.write([]);
  started.resolve();
  if (mcp && mcpTokens.length === 0 && !isLoopback(host)) {
    diagnostics.warn(`/mcp is open to whoever can reach ${host}; protect it with --mcp-token`);
  }

  const close = async (signal: string | undefined): Promise<string> => {
    for (const connection of connections.all()) connection.close("interrupted");
    const interrupted = calls.interruptAll();
    await Promise.all([
      filmstrip.finish(),
      within(FINISH_MS, Promise.resolve(browser.current?.tabs.finishRequests()), undefined),
    ]);
    await Promise.all([browser.stop(), interrupted]);
    await Promise.all([app.close(), filmstrip.finish()]);
    fence?.close();
    network?.close();
    return journal.close(signal === undefined ? {} : { signal });
  };
  return {
    url: `http://${ownHost}`,
    logDir,
    controlToken,
    diagnostics,
    close: (signal) => (closing ??= close(signal)),
  };
}

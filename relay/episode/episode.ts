import { resolve } from "node:path";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { deferred, Pending, within } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import { FileRules } from "../../protocol/file-rules.ts";
import type { Start } from "../../protocol/lines.ts";
import { HostList } from "../../protocol/policy.ts";
import { LOG_FORMAT, VERSION } from "../../protocol/version.ts";
import { Admission } from "../admission/admission.ts";
import { Guard } from "../admission/guard.ts";
import { StopSwitch } from "../admission/stop-switch.ts";
import { type BrowserSource, openBrowserSource } from "../browser/source.ts";
import { Supervisor } from "../browser/supervisor.ts";
import { Calls } from "../credit/calls.ts";
import { OpenCalls } from "../credit/open-calls.ts";
import { scrubbing, stderrDiagnostics } from "../diagnostics.ts";
import { takePicture } from "../evidence/camera.ts";
import { Filmstrip } from "../evidence/filmstrip.ts";
import { NetworkFile } from "../evidence/network-file.ts";
import { PictureStore } from "../evidence/picture-store.ts";
import { DEFAULT_LIMITS, type Limits } from "../limits.ts";
import type { Journal } from "../log/journal.ts";
import { openJournal } from "../log/open.ts";
import type { RelayOptions } from "../options.ts";
import { checkSelectors } from "../page/check-selectors.ts";
import { WatcherScript } from "../page/watcher.ts";
import { Redactor } from "../privacy/redactor.ts";
import { SecretStore } from "../privacy/store.ts";
import { TypingCheck } from "../privacy/typing-check.ts";
import { Clients } from "./clients.ts";
import { LiveBrowser } from "./live-browser.ts";
import { Users } from "./users.ts";

const FINISH_MS = 2500;

type Opened = Pick<Episode, "limits" | "hosts" | "redactor" | "diagnostics" | "journal"> & {
  secrets: SecretStore;
  source: BrowserSource;
};

function startLine({ name, labels = {}, upstream }: RelayOptions, product: string): Start {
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

/**
 * The one owner of a running browser and of all that belongs to it: users, clients, calls, secrets, evidence and the
 * log. It holds nothing once stopped, and a new one in the same folder carries the log on.
 */
export class Episode {
  readonly limits: Limits;
  readonly hosts: HostList | undefined;
  readonly redactor: Redactor;
  /** Scrubbed of every secret that the episode knows. */
  readonly diagnostics: Diagnostics;
  readonly journal: Journal;
  readonly users: Users;
  readonly stopSwitch: StopSwitch;
  readonly openCalls: OpenCalls;
  readonly calls: Calls;
  readonly clients: Clients;
  readonly browser: Supervisor<LiveBrowser>;
  readonly #options: RelayOptions;
  readonly #source: BrowserSource;
  readonly #filmstrip: Filmstrip | undefined;
  readonly #network: NetworkFile | undefined;
  readonly #started = deferred();
  #hasStarted = false;
  #stopping: Promise<string> | undefined;

  /** Takes the log folder. `options.secrets` must have tabtrail's own tokens too. A failure leaves nothing behind. */
  static async open(options: RelayOptions): Promise<Episode> {
    const limits = { ...DEFAULT_LIMITS, ...options.limits };
    const hosts = options.hosts && new HostList(options.hosts);
    const output = options.diagnostics ?? stderrDiagnostics();
    const secrets = new SecretStore(limits, () =>
      output.warn("the store of secrets is full; all free text is withheld from here on"),
    );
    for (const value of options.secrets ?? []) secrets.learn(value);
    for (const { name, value } of options.credentials ?? []) secrets.learnCredential(value, name);
    const redactor = new Redactor(secrets);
    const diagnostics = scrubbing(output, (text) => redactor.text(text));
    const source = await openBrowserSource(options, hosts);
    try {
      const journal = await openJournal(resolve(options.logDir), {
        redact: (body) => redactor.line(body),
        secretsVersion: () => secrets.version,
        unfinishedMs: limits.unfinishedMs,
        diagnostics,
      });
      return new Episode(options, { limits, hosts, secrets, redactor, diagnostics, source, journal });
    } catch (error) {
      source.close();
      throw error;
    }
  }

  private constructor(options: RelayOptions, { source, journal, ...opened }: Opened) {
    const { keepScripts = false, keepResults = false, requireLog = false, webmcp = false, filesDir } = options;
    const { limits, hosts, secrets, redactor, diagnostics } = opened;
    const logDir = resolve(options.logDir);
    const pictures = new PictureStore(logDir, limits.frameBytes, diagnostics);
    const filmstrip =
      options.frames === false ? undefined : new Filmstrip(pictures, (tab) => takePicture(tab, redactor));
    const network = options.network ? new NetworkFile(logDir, redactor, diagnostics) : undefined;
    const openCalls = new OpenCalls(limits);
    const stopSwitch = new StopSwitch(journal);
    const files = new FileRules({ protectedPaths: [logDir, ...(options.protectedPaths ?? [])], filesDir });
    const parts = {
      ...opened,
      keepScripts,
      keepResults,
      requireLog,
      webmcp,
      filmstrip,
      network,
      openCalls,
      stopSwitch,
      recorder: journal,
      pending: new Pending(),
      typing: new TypingCheck(secrets),
      script: new WatcherScript(options.secretFields ?? []),
      guard: new Guard(files, hosts),
    };

    this.limits = limits;
    this.hosts = hosts;
    this.redactor = redactor;
    this.diagnostics = diagnostics;
    this.journal = journal;
    this.openCalls = openCalls;
    this.stopSwitch = stopSwitch;
    this.#options = options;
    this.#source = source;
    this.#filmstrip = filmstrip;
    this.#network = network;
    this.users = new Users(limits.users, (token) => secrets.learn(token));
    this.browser = new Supervisor(source, (transport) => new LiveBrowser(transport, parts), parts);
    this.calls = new Calls({ ...parts, tabs: () => this.browser.current?.tabs.all() ?? [] });
    this.clients = new Clients({ ...parts, admission: new Admission(parts), browser: () => this.browser.running() });
    this.browser.on("lost", () => this.calls.browserCrashed());
    this.calls.on("acted", (call) => filmstrip?.add(call));
  }

  /** Launches the browser and writes the `start` line. After a failure, `stop` cleans up. */
  async start(): Promise<void> {
    await this.browser.start(async ({ link }, { product }) => {
      await checkSelectors(link, this.#options.secretFields ?? []);
      this.journal.write({ start: startLine(this.#options, product) });
    });
    this.#network?.write([]);
    this.#hasStarted = true;
    this.#started.resolve();
  }

  /** Waits for the start, and throws once the episode is stopping. */
  async ready(): Promise<void> {
    await this.#started.promise;
    if (this.#stopping) throw new OpError("device_unavailable", "the relay is stopping");
  }

  async checkHealth(): Promise<void> {
    if (!(await this.browser.answers())) throw new OpError("device_unavailable", "the browser does not answer");
    if (!this.journal.isWritable) throw new OpError("device_unavailable", "the log cannot be written");
  }

  /** Ends what is open, stops the browser and seals the log. Gives the head of the chain. */
  stop(signal?: string): Promise<string> {
    return (this.#stopping ??= this.#stop(signal));
  }

  async #stop(signal: string | undefined): Promise<string> {
    for (const client of this.clients.all()) client.close("interrupted");
    const interrupted = this.calls.interruptAll();
    const requests = Promise.resolve(this.browser.current?.finishRequests());
    await Promise.all([this.#filmstrip?.finish(), within(FINISH_MS, requests, undefined)]);
    await Promise.all([this.browser.stop(), interrupted]);
    await this.#filmstrip?.finish();
    this.#source.close();
    this.#network?.close();
    return this.journal.close(this.#hasStarted ? { ...(signal !== undefined && { signal }) } : undefined);
  }
}

import type { Protocol } from "devtools-protocol";
import type { Exit } from "../../common/child.ts";
import { messageOf, UsageError } from "../../common/errors.ts";
import { type Deferred, deferred, ignore, within } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { Transport } from "../cdp/transport.ts";
import { BrowserRun, type RunParts } from "../episode/live-browser.ts";

export type Version = Protocol.Browser.GetVersionResponse;

const START_MS = 60_000;
const HEALTH_MS = 2000;
/** How long a client waits for a browser that is being relaunched. */
const RELAUNCH_WAIT_MS = 20_000;
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 30_000;
/** A browser that lived this long did not die of its start. */
const STABLE_MS = 30_000;

function describe({ code, signal, error: detail }: Exit): string {
  const how = signal ?? (code === undefined ? "" : `exit code ${code}`);
  const hint = /sandbox/i.test(detail ?? "") ? " (in a container, pass --no-sandbox)" : "";
  return [how, detail?.replace(/^\[[^\]]*\] /, "").slice(0, 200)].filter(Boolean).join(": ") + hint;
}

/** Keeps a browser running: starts it, notices its death, and starts it again with back-off. */
export class Supervisor {
  readonly #connect: () => Transport | Promise<Transport>;
  readonly #parts: RunParts;
  readonly #onCrash: () => void;
  #run: BrowserRun | undefined;
  #starting: BrowserRun | undefined;
  #version: Version | undefined;
  #next: Deferred<BrowserRun | undefined> = deferred();
  #backoffMs = FIRST_BACKOFF_MS;
  #relaunch: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(connect: () => Transport | Promise<Transport>, parts: RunParts, onCrash: () => void) {
    this.#connect = connect;
    this.#parts = parts;
    this.#onCrash = onCrash;
  }

  get current(): BrowserRun | undefined {
    return this.#run;
  }

  get version(): Version | undefined {
    return this.#version;
  }

  /** The running browser, waiting a while for one that is on its way. */
  async running(): Promise<BrowserRun> {
    const run = this.#run ?? (await within(RELAUNCH_WAIT_MS, this.#next.promise, undefined));
    if (!run) throw new OpError("device_unavailable", "the browser is not running");
    return run;
  }

  async answers(): Promise<boolean> {
    return (
      this.#run !== undefined && (await within(HEALTH_MS, this.#run.version().catch(ignore), undefined)) !== undefined
    );
  }

  /** `onAnswering` runs before anything of this browser goes on record. */
  async start(onAnswering?: (run: BrowserRun, version: Version) => Promise<void>): Promise<void> {
    const run = new BrowserRun(await this.#connect(), this.#parts);
    const startedAt = performance.now();
    this.#starting = run;
    void run.transport.ended.then((exit) => this.#ended(run, exit, performance.now() - startedAt));
    try {
      const version = await within(START_MS, run.version().catch(ignore), undefined);
      if (!version || this.#stopped) throw new Error(`it did not answer within ${START_MS / 1000} s`);
      this.#version = version;
      await onAnswering?.(run, version);
      this.#parts.recorder.write({ browser: { event: "launched" } });
      await run.tabs.start();
      if (run.link.root.ended) throw new Error("it exited");
    } catch (error) {
      const hadDied = run.link.root.ended;
      run.transport.close();
      const exit = await run.transport.ended;
      if (error instanceof UsageError) throw error;
      throw new UsageError(`Chromium did not start: ${hadDied ? describe(exit) : messageOf(error)}`);
    } finally {
      this.#starting = undefined;
    }
    this.#run = run;
    this.#next.resolve(run);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#relaunch);
    this.#next.resolve(undefined);
    const run = this.#run ?? this.#starting;
    const wasRunning = this.#run !== undefined;
    this.#run = undefined;
    if (!run) return;
    run.transport.close();
    await run.end("interrupted");
    await run.transport.ended;
    if (wasRunning) this.#parts.recorder.write({ browser: { event: "exited" } });
  }

  async #ended(run: BrowserRun, exit: Exit, livedMs: number): Promise<void> {
    const wasRunning = this.#run === run;
    if (wasRunning) {
      this.#run = undefined;
      this.#next = deferred();
      const { code, signal } = exit;
      const event = code === 0 ? "exited" : "crashed";
      this.#parts.recorder.write({
        browser: { event, ...(code !== undefined && { code }), ...(signal && { signal }) },
      });
      this.#parts.diagnostics.warn(`the browser ${event} (${signal ?? code ?? "connection lost"}); starting it again`);
      this.#onCrash();
      if (livedMs > STABLE_MS) this.#backoffMs = FIRST_BACKOFF_MS;
      this.#scheduleRelaunch();
    }
    await run.end("crashed");
  }

  #scheduleRelaunch(): void {
    if (this.#stopped) return;
    this.#relaunch = setTimeout(() => {
      this.start().catch((error: unknown) => {
        if (!this.#stopped) this.#parts.diagnostics.warn(messageOf(error));
        this.#scheduleRelaunch();
      });
    }, this.#backoffMs);
    this.#backoffMs = Math.min(this.#backoffMs * 2, MAX_BACKOFF_MS);
  }
}

import type { Protocol } from "devtools-protocol";
import type { Diagnostics } from "../../common/diagnostics.ts";
import type { HostList } from "../../protocol/policy.ts";
import type { OpenCalls } from "../credit/open-calls.ts";
import { Link, type Loss } from "../cdp/link.ts";
import type { Transport } from "../cdp/transport.ts";
import { Camera } from "../evidence/camera.ts";
import type { Limits } from "../limits.ts";
import type { Recorder } from "../log/journal.ts";
import type { NetworkFile } from "../evidence/network-file.ts";
import { FieldReader } from "../page/field-reader.ts";
import { FocusProbe } from "../page/focus-probe.ts";
import type { WatcherScript } from "../page/watcher.ts";
import type { SecretStore } from "../privacy/store.ts";
import { TypingCheck } from "../privacy/typing-check.ts";
import { Openings } from "../credit/browser-credit.ts";
import { Tabs } from "../tabs/tabs.ts";

export interface RunParts {
  recorder: Recorder;
  secrets: SecretStore;
  calls: OpenCalls;
  script: WatcherScript;
  limits: Limits;
  diagnostics: Diagnostics;
  webmcp: boolean;
  hosts: HostList | undefined;
  network: NetworkFile | undefined;
}

/** One life of one browser, and the parts that live and die with it. */
export class BrowserRun {
  readonly transport: Transport;
  readonly link: Link;
  readonly tabs: Tabs;
  readonly fields: FieldReader;
  readonly camera: Camera;
  readonly typing: TypingCheck;
  readonly script: WatcherScript;
  readonly #waitingLines = new Set<Promise<void>>();

  constructor(transport: Transport, parts: RunParts) {
    const { recorder, secrets, script, limits, diagnostics } = parts;
    const link = new Link(transport, () => recorder.commitDrafts(), diagnostics);
    const probe = new FocusProbe(link, script, limits.probeMs);
    this.transport = transport;
    this.link = link;
    this.script = script;
    this.fields = new FieldReader(link, script, limits.probeMs);
    this.camera = new Camera({ link, script, secrets, fields: this.fields });
    this.typing = new TypingCheck((tab) => probe.focus(tab), secrets, limits.probeMs);
    this.tabs = new Tabs({
      ...parts,
      link,
      fields: this.fields,
      openings: new Openings(),
      track: (work) => this.track(work),
    });
  }

  version(): Promise<Protocol.Browser.GetVersionResponse> {
    return this.link.call(this.link.root, "Browser.getVersion");
  }

  /** A line that is waiting for a verdict, and must be written before the log is closed. */
  track(line: Promise<void>): void {
    this.#waitingLines.add(line);
    void line.then(() => this.#waitingLines.delete(line));
  }

  /** Ends every session and command. Settles once their lines are written. */
  async end(loss: Loss): Promise<void> {
    const tabs = this.tabs.all();
    this.link.end(this.link.root, loss);
    // With the sessions gone nothing waits on the browser, so a turn is enough for every check to come back.
    await new Promise(setImmediate);
    for (const tab of tabs) this.typing.flush(tab);
    await Promise.all(this.#waitingLines);
  }
}

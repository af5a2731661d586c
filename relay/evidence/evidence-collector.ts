import { asString } from "../../common/json.ts";
import { deferred, type Pending } from "../../common/wait.ts";
import type { RequestLine } from "../../protocol/network.ts";
import type { Answer, Link } from "../cdp/link.ts";
import type { Session } from "../cdp/session.ts";
import type { BrowserCredit } from "../credit/browser-credit.ts";
import { creditFields } from "../credit/cause.ts";
import type { Command } from "../credit/command.ts";
import { sendsItself } from "../credit/script-frames.ts";
import type { PrivacyGate } from "../privacy/privacy-gate.ts";
import type { Tab } from "../tabs/tab.ts";
import type { Tabs } from "../tabs/tabs.ts";
import { BrowserRequestWatch } from "./browser-request-watch.ts";
import { Screenshotter } from "./screenshotter.ts";
import { ConsoleWatch } from "./console-watch.ts";
import type { Evidence } from "./evidence.ts";
import { type Requester, type RequestParts, RequestWatch } from "./request-watch.ts";
import { screenshotScan } from "./screenshot-scan.ts";
import { captureIfSafe } from "./safe-capture.ts";

export interface EvidenceCollectorParts {
  evidence: Evidence;
  gate: PrivacyGate;
  pending: Pending;
}

type Watched = { link: Link; tabs: Tabs; credit: BrowserCredit };
type Watches = { requests?: RequestWatch; console?: ConsoleWatch };

/** Gathers the evidence of one browser's tabs and workers. */
export class EvidenceCollector {
  readonly #browser: Watched;
  readonly #parts: EvidenceCollectorParts;
  readonly #browserWatch: BrowserRequestWatch;
  /** A tab or a worker enters when it appears, and leaves when it ends. */
  readonly #watchesBySource = new Map<Tab | Session | undefined, Watches>();

  constructor(browser: Watched, parts: EvidenceCollectorParts) {
    const { link, tabs } = browser;
    const { requests } = parts.evidence;
    this.#browser = browser;
    this.#parts = parts;
    this.#browserWatch = new BrowserRequestWatch(link, {
      workerStarted: (session) => this.#watchWorker(session, requests),
      workerEnded: (session) => this.#end(session),
      documentRequested: (frameId, request) =>
        this.#watchesBySource.get(tabs.all().find(({ id }) => id === frameId))?.requests?.opensWith(request),
    });
    tabs.on("opened", (tab) => this.#watchTab(tab));
  }

  /** Watches what belongs to no tab. Not for a person's own browser, where that may be theirs. */
  async start(): Promise<void> {
    await this.#browserWatch.start();
  }

  /** Call this just before a command is sent. Gives what is to hear its answer, if anything. */
  sending(command: Command): ((answer: Answer) => void) | undefined {
    const { tab, kind, method, params, via, seq } = command;
    const { pictures, isFull } = this.#parts.evidence;
    if (kind === "tab") this.#browserWatch.sending(command);
    if (tab && (kind === "input" || kind === "navigation")) pictures?.noteInput(tab);
    if (method !== "Page.captureScreenshot" || !tab || !pictures || !isFull || via === "agentenv") return undefined;

    const taken = deferred<string | undefined>();
    const capture = async (): Promise<Buffer> => Buffer.from((await taken.promise) ?? "", "base64");
    const capturing = captureIfSafe(tab, this.#parts.gate, capture, screenshotScan(params));
    return (answer) => {
      const data = typeof answer === "string" ? undefined : asString(answer.result.data);
      taken.resolve(data);
      if (data) pictures.addScreenshot(seq, { jpeg: "jpg", webp: "webp" }[String(params.format)] ?? "png", capturing);
    };
  }

  /** Writes the requests that have ended. */
  async flush(): Promise<void> {
    await Promise.all([...this.#watchesBySource.values()].map(async ({ requests }) => requests?.flush()));
  }

  /** Writes what is open, while the pages can still be read for secrets. */
  async finish(): Promise<void> {
    await Promise.all([...this.#watchesBySource.values()].map(finish));
  }

  #watchTab(tab: Tab): void {
    const { evidence, gate } = this.#parts;
    const own = this.#browser.credit.of(tab);
    evidence.pictures?.watch(tab, new Screenshotter(tab, gate));
    if (!own) return;
    const requestCredit: Requester["credit"] = async ({ loaderId, stack, renderer = "" }) => {
      const cause = loaderId ? own.ofDocument(loaderId) : stack && own.ofScriptRequest(renderer, stack);
      const [fields, known] = await Promise.all([creditFields(cause, own.during()), cause]);
      const isByScript = known?.actor.kind === "script" && sendsItself(known.actor.params, stack?.callFrames[0]);
      return isByScript ? { ...fields, by_script: true } : fields;
    };
    const consoleCredit: Requester["credit"] = ({ stack, renderer = "" }) =>
      creditFields(stack && own.ofScriptRequest(renderer, stack), own.during());
    const secrets = gate.of(tab);
    const requests = new RequestWatch(
      {
        link: tab.link,
        from: { tab: tab.id },
        hasSecretField: () => tab.hasSecretField,
        mayHoldUnseen: () => secrets?.mayHoldUnseen ?? false,
        pass: () => gate.pass([tab]),
        credit: requestCredit,
      },
      evidence.requests,
    );
    this.#watchesBySource.set(tab, {
      requests,
      ...(evidence.console && { console: new ConsoleWatch(tab, consoleCredit, evidence.console) }),
    });
    tab.on("attached", (session) => requests.enable(session));
    tab.on("network", (session, event) => requests.onEvent(session, event));
    tab.on("navigated", ({ loaderId, failed }) =>
      requests.onDocument(loaderId, failed ? "" : tab.url.replace(/#.*/s, "")),
    );
    tab.on("closed", () => this.#end(tab));
  }

  /** Any tab of its context may have given it a secret, and none is known to have caused its request. */
  #watchWorker(session: Session, parts: RequestParts): RequestWatch {
    const { link, tabs, credit } = this.#browser;
    const near = (): Tab[] => tabs.all().filter(({ contextId }) => contextId === session.target?.browserContextId);
    const during = (): number[] =>
      [...new Set(near().flatMap((tab) => credit.of(tab)?.during() ?? []))].sort((a, b) => a - b);
    const withSecretField = (): Tab[] => near().filter((tab) => tab.hasSecretField);
    const requests = new RequestWatch(
      {
        link,
        from: { tab: "", worker: session.target?.type as NonNullable<RequestLine["worker"]> },
        hasSecretField: () => withSecretField().length > 0,
        mayHoldUnseen: () => near().some((tab) => parts.gate.of(tab)?.mayHoldUnseen),
        pass: () => parts.gate.pass(withSecretField()),
        credit: () => creditFields(undefined, during()),
      },
      parts,
    );
    this.#watchesBySource.set(session, { requests });
    return requests;
  }

  #end(source: Tab | Session): void {
    void this.#parts.pending.add(finish(this.#watchesBySource.get(source) ?? {}));
    this.#watchesBySource.delete(source);
  }
}

const finish = ({ requests, console }: Watches): Promise<unknown> =>
  Promise.all([requests?.finish(), console?.finish()]);

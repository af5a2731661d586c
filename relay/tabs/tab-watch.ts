import type { Protocol } from "devtools-protocol";
import { parseJson } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import type { HostList } from "../../protocol/policy.ts";
import type { OpenCalls } from "../credit/open-calls.ts";
import type { Link } from "../cdp/link.ts";
import type { CdpEvent, Message } from "../cdp/message.ts";
import type { Session, SessionOwner } from "../cdp/session.ts";
import type { Recorder } from "../log/journal.ts";
import type { NetworkFile } from "../evidence/network-file.ts";
import { NETWORK_SETTINGS, RequestWatch } from "../evidence/request-watch.ts";
import type { FieldReader } from "../page/field-reader.ts";
import type { Mark, Report } from "../page/reports.ts";
import type { WatcherScript } from "../page/watcher.ts";
import { scrubOwnText, stringLiterals } from "../privacy/own-text.ts";
import type { SecretStore } from "../privacy/store.ts";
import { AsyncStacks } from "../credit/async-stacks.ts";
import { Breakpoints, isSilentCall } from "../credit/breakpoints.ts";
import type { Actor, Finding } from "../credit/cause.ts";
import type { Opening, Openings } from "../credit/browser-credit.ts";
import type { Tab } from "./tab.ts";
import { type Context, type Happening, recordTabEvent } from "../credit/tab-credit.ts";

export interface WatchParts {
  link: Link;
  recorder: Recorder;
  secrets: SecretStore;
  calls: OpenCalls;
  script: WatcherScript;
  fields: FieldReader;
  openings: Openings;
  webmcp: boolean;
  hosts: HostList | undefined;
  network: NetworkFile | undefined;
  /** Work that must be done before the log is closed. */
  track(work: Promise<void>): void;
}

const isBlank = (url: string | undefined): boolean => !url || url === "about:blank" || url === ":";

/** The relay's own watch of one tab: turns the events of its page and frames into tab events and known secrets. */
export class TabWatch implements SessionOwner {
  readonly tab: Tab;
  readonly requests: RequestWatch | undefined;
  readonly #parts: WatchParts;
  readonly #onClosed: () => void;
  readonly #asyncStacks: AsyncStacks;
  readonly #breakpoints: Breakpoints;
  /** Frames enter with their first document and leave when detached. */
  readonly #originsByFrame = new Map<string, string>();
  #opener: Tab | undefined;
  /** Until the tab's first navigation, which belongs to whatever opened it. */
  #opening: Opening | undefined;
  #loaderId: string | undefined;

  constructor(tab: Tab, parts: WatchParts, onClosed: () => void) {
    this.tab = tab;
    this.#parts = parts;
    this.#onClosed = onClosed;
    const { network: file, link, script } = parts;
    this.#asyncStacks = new AsyncStacks(tab, link, script);
    this.#breakpoints = new Breakpoints(link, script.name, () => tab.causes.breakpointsCleared());
    this.requests =
      file && new RequestWatch(tab, { ...parts, file, causeOf: (...request) => this.#causeOfRequest(...request) });
  }

  /** Settles once the page is watched. */
  async start(opener: Tab | undefined, isNew: boolean): Promise<void> {
    const { tab } = this;
    const { link, openings, recorder } = this.#parts;
    this.#opener = opener;
    this.#opening = openings.of(tab, tab.session.target?.url ?? "");
    if (this.#opening?.url) tab.url = this.#opening.url;
    if (this.#opening?.isPopup) tab.vetting = this.#opening.cause.then(() => (tab.vetting = undefined));
    recordTabEvent(
      recorder,
      tab,
      { event: "opened", opener: tab.opener },
      this.#opening?.cause,
      this.#contextOf(opener ?? tab),
    );

    this.#watch(tab.session);
    // A tab created with a URL can commit before `Page.enable` reaches its renderer.
    const frame = (await link.call(tab.session, "Page.getFrameTree").catch(ignore))?.frameTree.frame;
    if (frame && isNew && this.#loaderId === undefined && !isBlank(frame.url)) this.#committed(frame);
    if (!isNew) void this.#parts.fields.read(tab);
  }

  prepare(input: Actor): Promise<unknown> | undefined {
    return this.#asyncStacks.prepare(input);
  }

  /** Has `send` send a client's acting command. */
  sending(actor: Actor, send: () => void): void {
    const { tab } = this;
    tab.lastActing = { seq: actor.seq, who: actor.who };
    if (actor.kind === "input" || actor.kind === "navigation") tab.inputs++;
    tab.causes.sent(actor);
    this.#breakpoints.before(actor, tab.worlds.of(actor.target ?? "")?.session);
    this.#asyncStacks.around(actor, send);
  }

  answered(actor: Actor, tookEffect: boolean, loaderId: string | undefined): void {
    this.tab.causes.answered(actor, tookEffect, loaderId);
    this.#breakpoints.answered(actor);
  }

  onEvent(session: Session, message: Message): void {
    if (message.method?.startsWith("Debugger.")) return;
    // A page's own console can be loud, and none of it is ours.
    if (message.method === "Runtime.consoleAPICalled" && !message.bytes.includes(this.#parts.script.name)) return;
    const { event } = message;
    const target = session.target?.targetId ?? "";
    if (event.method.startsWith("Runtime.")) this.#onWorldEvent(session, target, event);
    else if (event.method.startsWith("Network.")) this.requests?.onEvent(session, event);
    else this.#onPageEvent(session, target, event);
  }

  onEnded(session: Session): void {
    if (session !== this.tab.session) return this.#forgetWorlds(session);
    this.#onClosed();
    this.#parts.secrets.guessable.release(this.tab.id);
    if (this.requests) this.#parts.track(this.requests.finish());
    // When the whole browser goes, its own line says so.
    if (!this.#parts.link.root.ended) this.#record({ event: "closed" }, this.tab.causes.closed(this.tab.id));
  }

  #watch(session: Session): void {
    const { link, script, webmcp } = this.#parts;
    if (this.requests) link.tell(session, "Network.enable", NETWORK_SETTINGS);
    if (session.target?.type.startsWith("work")) return link.tell(session, "Runtime.runIfWaitingForDebugger");
    // At once, since `Page.enable` hangs when a dialog has opened first.
    link.tell(session, "Page.enable");
    link.tell(session, "Runtime.enable");
    link.tell(session, "Runtime.addBinding", { name: script.binding, executionContextName: script.name });
    const watcher = { source: script.source, worldName: script.name, runImmediately: true };
    link.tell(session, "Page.addScriptToEvaluateOnNewDocument", watcher);
    if (webmcp) link.tell(session, "WebMCP.enable");
    // Chromium holds a new worker for us even when the filter leaves it out, and then nobody would let it go.
    const filter = [{ type: "iframe" }, { type: "worker" }, { type: "worklet" }];
    link.tell(session, "Target.setAutoAttach", {
      autoAttach: true,
      waitForDebuggerOnStart: true,
      flatten: true,
      filter,
    });
    link.tell(session, "Runtime.runIfWaitingForDebugger");
  }

  #record(happening: Happening, cause: Finding): void {
    recordTabEvent(this.#parts.recorder, this.tab, happening, cause, this.#contextOf(this.tab));
    if (cause instanceof Promise) this.#parts.track(cause.then(ignore).then(ignore));
  }

  #contextOf(tab: Tab): Context {
    const during = this.#parts.calls.on(tab).map(({ entry }) => entry.seq);
    return { after: tab.lastActing?.seq, during: during.length > 0 ? during : undefined };
  }

  #onWorldEvent(session: Session, target: string, event: CdpEvent): void {
    const { tab } = this;
    const { script } = this.#parts;
    switch (event.method) {
      case "Runtime.executionContextCreated": {
        const { id, uniqueId, name, origin } = event.params.context;
        const { frameId = "", isDefault } = (event.params.context.auxData ?? {}) as {
          frameId?: string;
          isDefault?: boolean;
        };
        if (name === script.name) tab.worlds.add(frameId, { session, contextId: id, uniqueContextId: uniqueId });
        else if (isDefault) this.#originsByFrame.set(frameId, origin);
        return;
      }
      case "Runtime.executionContextDestroyed":
        return this.#forgetWorlds(session, event.params.executionContextUniqueId);
      case "Runtime.executionContextsCleared":
        return this.#forgetWorlds(session);
      case "Runtime.bindingCalled":
        return this.#onReport(target, event.params.executionContextId, parseJson(event.params.payload) as Report);
      case "Runtime.consoleAPICalled": {
        const { args, executionContextId, stackTrace } = event.params;
        if (args[0]?.value !== script.name) return;
        const frames = stackTrace?.callFrames ?? [];
        const pageFrames = frames.filter(({ scriptId }) => scriptId !== frames[0]?.scriptId);
        const mark = parseJson(String(args[1]?.value)) as Mark;
        // A breakpoint's mark is made in the page's world, where the page could learn to imitate it.
        if (!tab.worlds.has(session, executionContextId) && !isSilentCall(mark)) return;
        if (mark.url && !mark.byUser) this.#parts.secrets.noteSentUrl(mark.url);
        return tab.causes.marked(target, executionContextId, mark, pageFrames, () =>
          this.#asyncStacks.causeOf(stackTrace),
        );
      }
      default:
    }
  }

  #onReport(target: string, context: number, report: Report): void {
    const { tab } = this;
    switch (report.is) {
      case "values":
        for (const field of report.values) this.#parts.secrets.learnField(field, tab.id);
        for (const key of report.emptied) this.#parts.secrets.guessable.release(tab.id, key);
        return;
      case "secretField":
        tab.hasSecretField = true;
        return;
      case "secretInput":
        tab.hasSecretField = true;
        tab.secretInputs++;
        if (report.changed) {
          const [call, ...others] = this.#parts.calls.on(tab);
          if (call?.request.acts && others.length === 0) call.secretFields.add(report.kind);
        }
        return;
      case "inputBegan": {
        if (report.inPlainField) tab.plainKeysDown++;
        if (report.plainText) tab.onPlainText?.(report.plainText);
        if (report.press) tab.lastPress = { ...report.press, document: tab.documents };
        const actor = tab.causes.inputBegan(target, context, report.input);
        return actor && this.#asyncStacks.labelled(report.label, actor);
      }
      case "taskEnded":
        return tab.causes.taskEnded(target, context, report.closing);
    }
  }

  #onPageEvent(session: Session, target: string, event: CdpEvent): void {
    const { tab } = this;
    const { causes } = tab;
    switch (event.method) {
      case "Target.attachedToTarget": {
        const frame = this.#parts.link.session(event.params.sessionId);
        return frame && this.#watch(frame);
      }
      case "Page.frameRequestedNavigation": {
        const { frameId, url, reason, disposition } = event.params;
        if (disposition.startsWith("new")) return this.#popupRequested(undefined, url, causes.running(target));
        if (frameId !== tab.id) return;
        void causes.navigationRequested(target, url, reason);
        return this.#followOpener(url);
      }
      case "Page.frameStartedNavigating": {
        const { frameId, loaderId, url, navigationType } = event.params;
        if (frameId !== tab.id) return;
        // It has been sent somewhere else, so whatever opened it gets no credit for where it lands.
        if (this.#opening && this.#opening.url !== url) this.#opening = undefined;
        return causes.navigationStarted(target, loaderId, url, navigationType);
      }
      case "Page.frameNavigated": {
        const { frame } = event.params;
        if (frame.id === tab.id) return this.#committed(frame);
        return this.#wasBlocked(frame)
          ? this.#record({ event: "blocked", url: frame.unreachableUrl, frame: true }, undefined)
          : undefined;
      }
      case "Page.navigatedWithinDocument":
        if (event.params.frameId !== tab.id) return;
        tab.url = event.params.url;
        return this.#record({ event: "navigated", within_document: true }, causes.movedWithinDocument(target, tab.url));
      case "Page.frameDetached":
        if (event.params.reason === "remove") this.#originsByFrame.delete(event.params.frameId);
        return;
      case "Page.loadEventFired":
        return void this.#parts.fields.read(tab);
      case "Page.windowOpen":
        return this.#popupRequested(tab.id, event.params.url, causes.running(target, "open"));
      case "Page.javascriptDialogOpening": {
        if (session !== tab.session) return;
        const { type, message, frameId } = event.params;
        tab.setDialogOpen(true);
        const renderer = tab.worlds.of(frameId)?.session.target?.targetId ?? target;
        // No field can be read now, and a script may have just filled one and be showing its value.
        const shown = tab.hasSecretField
          ? scrubOwnText(message, causes.recentScripts().flatMap(stringLiterals))
          : message;
        const scrubbed = shown === message ? undefined : true;
        return this.#record(
          { event: "dialog", dialog: { type, message: shown }, scrubbed },
          causes.dialogOpened(renderer, type),
        );
      }
      case "Page.javascriptDialogClosed":
        return tab.setDialogOpen(false);
      case "Page.downloadWillBegin": {
        const { url, suggestedFilename, frameId } = event.params;
        const cause = frameId === tab.id ? (causes.downloadBegan(url) ?? this.#opening?.cause) : undefined;
        void Promise.resolve(cause).then((known) => known?.actor.noteDownload?.(suggestedFilename));
        return this.#record({ event: "download", download: { url, filename: suggestedFilename } }, cause);
      }
      case "WebMCP.toolInvoked": {
        const { toolName = "", frameId } = event.params;
        const tool = { name: toolName.slice(0, 256), origin: this.#originsByFrame.get(frameId) ?? "null" };
        const cause = causes.pageToolInvoked(target, toolName);
        if (!(cause instanceof Promise)) cause?.actor.notePageTool?.(tool.origin);
        return this.#record({ event: "tool_invoked", tool }, cause);
      }
      case "Inspector.targetCrashed":
        this.#forgetWorlds(session);
        if (session !== tab.session || tab.crashed) return;
        tab.crashed = true;
        tab.crashes++;
        tab.setDialogOpen(false);
        return this.#record({ event: "crashed" }, causes.crashed());
      case "Inspector.targetReloadedAfterCrash":
        if (session === tab.session) tab.crashed = false;
        return;
      default:
    }
  }

  /** A script can fill a secret field and put the value into a popup's URL in one breath, so read the fields first. */
  #popupRequested(opener: string | undefined, url: string, cause: Finding): void {
    const afterReading = this.#parts.fields.read(this.tab).then(() => {
      if (opener) this.#parts.secrets.noteSentUrl(url);
      return cause;
    });
    this.#parts.openings.popupRequested(opener, url, afterReading);
  }

  /** `w = open(); w.location = …`: the opener sends its blank popup on, within the same input. */
  #followOpener(url: string): void {
    const opening = this.#opening;
    if (!opening || !this.#opener || !isBlank(opening.url)) return;
    const { causes, id } = this.#opener;
    const [running, script] = [causes.running(id), causes.lastCaller];
    const cause = Promise.all([opening.cause, running]).then(([opened, now]) =>
      opened?.actor === (now?.actor ?? script) ? opened : undefined,
    );
    this.#opening = { url, cause };
  }

  #causeOfRequest(
    target: string,
    { type, loaderId, frameId, initiator }: Protocol.Network.RequestWillBeSentEvent,
  ): Finding {
    const { id, causes } = this.tab;
    if (type !== "Document")
      return (
        initiator.stack &&
        (causes.requestSent(target, initiator.stack.callFrames) ?? this.#asyncStacks.causeOf(initiator.stack))
      );
    return frameId === id ? (causes.ofNavigation(loaderId) ?? this.#opening?.cause) : undefined;
  }

  #wasBlocked({ unreachableUrl }: Protocol.Page.Frame): boolean {
    return unreachableUrl !== undefined && this.#parts.hosts?.allows(unreachableUrl) === false;
  }

  #committed(frame: Protocol.Page.Frame): void {
    const { tab } = this;
    const url = frame.unreachableUrl ?? frame.url + (frame.urlFragment ?? "");
    const cause = tab.causes.committed(frame.loaderId);
    this.requests?.committed(frame, cause ?? this.#opening?.cause);
    const isFirstBlank = this.#loaderId === undefined && isBlank(url) && isBlank(tab.url) && !cause;
    if (frame.loaderId === this.#loaderId || isFirstBlank) return;
    this.#loaderId = frame.loaderId;
    tab.url = url;
    tab.documents++;
    tab.crashed = false;
    tab.hasSecretField = false;
    this.#asyncStacks.stop();
    this.#parts.secrets.guessable.release(tab.id);
    const failed = frame.unreachableUrl === undefined ? undefined : true;
    this.#record(
      this.#wasBlocked(frame) ? { event: "blocked" } : { event: "navigated", failed },
      cause ?? this.#opening?.cause,
    );
    this.#opening = undefined;
    this.#opener = undefined;
  }

  #forgetWorlds(session: Session, uniqueContextId?: string): void {
    const gone = this.tab.worlds.remove(session, uniqueContextId);
    // The page's last task is kept for a closing tab, whose worlds go first.
    if (session.ended) return;
    for (const { contextId } of gone) {
      // Nothing is left to take that task's label off V8's stack.
      if (this.tab.causes.contextEnded(session.target?.targetId ?? "", contextId)) this.#asyncStacks.stop();
    }
  }
}

import type { Protocol } from "devtools-protocol";
import { parseJson } from "../../common/json.ts";
import { ignore } from "../../common/promise-helpers.ts";
import type { CdpEvent, Message } from "../cdp/message.ts";
import type { SessionState, SessionOwner } from "../cdp/session-state.ts";
import { isSilentCall, type Mark, type Report } from "../page/watcher-messages.ts";
import { isBlank, type TabSettings, type TabState } from "./tab.ts";

const CONSOLE_EVENTS = new Set(["Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"]);

const NO_BODIES = { maxTotalBufferSize: 1, maxResourceBufferSize: 1, maxPostDataSize: 1 };

const rendererOf = (session: SessionState): string => session.target?.targetId ?? "";

/** The relay's own sessions on one tab. It keeps the tab's state, and turns their CDP events into the tab's events. */
export class TabEventTranslator implements SessionOwner {
  readonly #tab: TabState;
  readonly #settings: TabSettings;
  /** Frames enter with their first document and leave when detached. */
  readonly #originsByFrame = new Map<string, string>();
  #loaderId: string | undefined;

  constructor(tab: TabState, settings: TabSettings) {
    this.#tab = tab;
    this.#settings = settings;
  }

  /** Settles once the page is watched. */
  async start(isNew: boolean): Promise<void> {
    const tab = this.#tab;
    this.#watch(tab.session);
    // A tab created with a URL can commit before `Page.enable` reaches its renderer.
    const frame = (await tab.link.call(tab.session, "Page.getFrameTree").catch(ignore))?.frameTree.frame;
    if (frame && isNew && this.#loaderId === undefined && !isBlank(frame.url)) this.#committed(frame);
    if (!isNew) void tab.readFields();
  }

  onEvent(session: SessionState, message: Message): void {
    const { method = "", bytes } = message;
    if (method.startsWith("Debugger.")) return;
    if (CONSOLE_EVENTS.has(method) && !bytes.includes(this.#tab.script.name))
      return void this.#tab.emit("console", message, rendererOf(session));
    if (method.startsWith("Runtime.")) this.#onWorldEvent(session, message.event);
    else if (method.startsWith("Network.")) this.#tab.emit("network", session, message.event);
    else this.#onPageEvent(session, message.event);
  }

  onEnded(session: SessionState): void {
    if (session === this.#tab.session) this.#tab.emit("closed");
    else this.#forgetWorlds(session);
  }

  #watch(session: SessionState): void {
    const { link, script } = this.#tab;
    // Credit needs to know what reaches the page. This comes first, since a listener may ask for room for bodies.
    if (session === this.#tab.session) link.tell(session, "Network.enable", NO_BODIES);
    this.#tab.emit("attached", session);
    if (session.target?.type.startsWith("work")) return void link.resumeLast(session);
    // At once, since `Page.enable` hangs when a dialog has opened first.
    link.tell(session, "Page.enable");
    link.tell(session, "Runtime.enable");
    link.tell(session, "Runtime.addBinding", { name: script.binding, executionContextName: script.name });
    const watcher = { source: script.source, worldName: script.name, runImmediately: true };
    link.tell(session, "Page.addScriptToEvaluateOnNewDocument", watcher);
    if (this.#settings.webmcp) link.tell(session, "WebMCP.enable");
    if (this.#settings.holdsChoosers) link.tell(session, "Page.setInterceptFileChooserDialog", { enabled: true });
    // Chromium pauses a new worker for us even when the filter leaves it out, so we attach in order to resume it.
    const filter = [{ type: "iframe" }, { type: "worker" }, { type: "worklet" }];
    const children = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true, filter };
    link.tell(session, "Target.setAutoAttach", children);
    void link.resumeLast(session);
  }

  #onWorldEvent(session: SessionState, event: CdpEvent): void {
    const tab = this.#tab;
    switch (event.method) {
      case "Runtime.executionContextCreated": {
        const { id, uniqueId, name, origin } = event.params.context;
        const frame = (event.params.context.auxData ?? {}) as { frameId?: string; isDefault?: boolean };
        const { frameId = "", isDefault } = frame;
        if (name === tab.script.name) tab.worlds.add(frameId, { session, contextId: id, uniqueContextId: uniqueId });
        if (!isDefault) return;
        this.#originsByFrame.set(frameId, origin);
        return void tab.emit("origin", origin);
      }
      case "Runtime.executionContextDestroyed":
        return this.#forgetWorlds(session, event.params.executionContextUniqueId);
      case "Runtime.executionContextsCleared":
        return this.#forgetWorlds(session);
      case "Runtime.bindingCalled": {
        const report = parseJson(event.params.payload) as Report;
        if (report.is === "secretField" || report.is === "secretInput") tab.hasSecretField = true;
        return void tab.emit("report", report, rendererOf(session), event.params.executionContextId);
      }
      case "Runtime.consoleAPICalled": {
        const { args, executionContextId: world, stackTrace } = event.params;
        const mark = parseJson(String(args[1]?.value)) as Mark;
        // A breakpoint's mark is made in the page's world, where the page could learn the name and imitate others.
        if (args[0]?.value !== tab.script.name || !(tab.worlds.has(session, world) || isSilentCall(mark))) return;
        return void tab.emit("mark", mark, rendererOf(session), world, stackTrace);
      }
      default:
    }
  }

  #onPageEvent(session: SessionState, event: CdpEvent): unknown {
    const tab = this.#tab;
    const renderer = rendererOf(session);
    switch (event.method) {
      case "Target.attachedToTarget": {
        const child = tab.link.session(event.params.sessionId);
        return child && this.#watch(child);
      }
      case "Page.frameRequestedNavigation": {
        const { frameId, url, reason, disposition } = event.params;
        if (disposition.startsWith("new")) return this.#popupRequested(url, undefined, renderer);
        return frameId === tab.id && tab.emit("navigationRequested", url, reason, renderer);
      }
      case "Page.frameStartedNavigating": {
        const { frameId, loaderId, url, navigationType } = event.params;
        return frameId === tab.id && tab.emit("navigationStarted", url, loaderId, navigationType, renderer);
      }
      case "Page.frameNavigated": {
        const { frame } = event.params;
        if (frame.id === tab.id) return this.#committed(frame);
        return frame.unreachableUrl !== undefined && tab.emit("frameFailed", frame.unreachableUrl);
      }
      case "Page.navigatedWithinDocument":
        if (event.params.frameId !== tab.id) return undefined;
        tab.url = event.params.url;
        return tab.emit("movedWithinDocument", renderer);
      case "Page.frameDetached":
        return event.params.reason === "remove" && this.#originsByFrame.delete(event.params.frameId);
      case "Page.loadEventFired":
        void tab.readFields();
        return session === tab.session && tab.emit("loaded");
      case "Page.fileChooserOpened": {
        const { backendNodeId, mode } = event.params;
        return backendNodeId && (tab.chooser = { session, backendNodeId, multiple: mode === "selectMultiple" });
      }
      case "Page.screencastFrame":
        return tab.emit("screencast", event.params);
      case "Page.windowOpen":
        return this.#popupRequested(event.params.url, tab.id, renderer);
      case "Page.javascriptDialogOpening": {
        if (session !== tab.session) return undefined;
        const { type, message, frameId, defaultPrompt = "" } = event.params;
        tab.dialog = { type, message, default_text: defaultPrompt };
        return tab.emit("dialog", tab.dialog, rendererOf(tab.worlds.of(frameId)?.session ?? session));
      }
      case "Page.javascriptDialogClosed":
        tab.dialog = undefined;
        return tab.emit("dialogClosed", event.params.result, event.params.userInput);
      case "Page.downloadWillBegin": {
        const { url, suggestedFilename: filename, frameId } = event.params;
        return tab.emit("download", { url, filename }, frameId !== tab.id);
      }
      case "WebMCP.toolInvoked": {
        const { toolName: name = "", frameId } = event.params;
        return tab.emit("pageTool", { name, origin: this.#originsByFrame.get(frameId) ?? "null" }, renderer);
      }
      case "Inspector.targetCrashed":
        this.#forgetWorlds(session);
        if (session !== tab.session || tab.crashed) return undefined;
        tab.crashed = true;
        tab.crashes++;
        tab.dialog = undefined;
        return tab.emit("crashed");
      case "Inspector.targetReloadedAfterCrash":
        return session === tab.session && (tab.crashed = false);
      default:
        return undefined;
    }
  }

  #popupRequested(url: string, opener: string | undefined, renderer: string): void {
    const request = { url, opener, at: performance.now(), fieldsRead: this.#tab.readFieldsForPopup() };
    this.#tab.emit("popupRequested", request, renderer);
  }

  #committed({ loaderId, unreachableUrl, url: reached, urlFragment = "" }: Protocol.Page.Frame): void {
    const tab = this.#tab;
    if (loaderId === this.#loaderId) return;
    const url = unreachableUrl ?? reached + urlFragment;
    const isInitial = this.#loaderId === undefined && isBlank(url) && isBlank(tab.url);
    if (!isInitial) {
      this.#loaderId = loaderId;
      tab.url = url;
      tab.documents++;
      tab.crashed = false;
      tab.hasSecretField = false;
      tab.chooser = undefined;
    }
    tab.emit("navigated", { loaderId, failed: unreachableUrl !== undefined, isInitial });
  }

  #forgetWorlds(session: SessionState, uniqueContextId?: string): void {
    const gone = this.#tab.worlds.remove(session, uniqueContextId);
    // A closing tab loses its worlds first, and its last task is still needed to explain the closing.
    if (!session.ended) for (const { contextId } of gone) this.#tab.emit("worldEnded", rendererOf(session), contextId);
  }
}

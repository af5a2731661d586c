import { Calls } from "../../relay/credit/calls.ts";
import { Command } from "../../relay/credit/command.ts";
import { OpenCalls } from "../../relay/credit/open-calls.ts";
import { Session } from "../../relay/cdp/session.ts";
import { StopSwitch } from "../../relay/admission/stop-switch.ts";
import { DEFAULT_LIMITS } from "../../relay/limits.ts";
import { Redactor } from "../../relay/privacy/redactor.ts";
import { typingOf } from "../../relay/privacy/keys.ts";
import { SecretStore } from "../../relay/privacy/store.ts";
import { Tab } from "../../relay/tabs/tab.ts";
import { byKind } from "./util.ts";

export const newTab = (targetId, url = `http://shop.test/${targetId}`) => new Tab(new Session(), { targetId, url });

/** The relay's crediting and redaction with no browser and no disk. */
export function ledger({ limits = {}, fieldsRead = true, keepResults = false } = {}) {
  const secrets = new SecretStore({ ...DEFAULT_LIMITS, ...limits });
  const redactor = new Redactor(secrets);
  const onRecord = (seq, body) => JSON.parse(JSON.stringify({ seq, ...redactor.line(body) }));
  const drafts = [];
  const lines = [];
  let lastSeq = 0;
  const recorder = {
    begin(draft) {
      drafts.push(onRecord(++lastSeq, draft));
      return { seq: lastSeq, at: "", began: performance.now(), draft };
    },
    end: (entry, body) => lines.push(onRecord(entry.seq, body)),
    succeed: (entry, ms) => recorder.end(entry, { action: { ...entry.draft.action, ok: true, ms } }),
    amend() {},
    commitDrafts: () => true,
    sync() {},
  };
  const open = new OpenCalls({ ...DEFAULT_LIMITS, ...limits });
  const pages = { tabs: () => [newTab("idle")], readFields: async () => fieldsRead, flushKeys() {}, keepFrame() {} };
  const calls = new Calls({
    open,
    recorder,
    secrets,
    pages,
    keepResults,
    requireLog: false,
    stop: new StopSwitch(recorder),
  });

  return {
    secrets,
    calls,
    drafts,
    log: () => byKind(lines),
    begin: (request = {}) =>
      calls.begin({
        user: "u",
        role: "default",
        tool: "browser_click",
        id: "c",
        acts: true,
        args: {},
        held: false,
        withinS: 600,
        ...request,
      }),
    async end(entry, ending = { ok: true }) {
      await calls.end(entry, ending);
      return byKind(lines).calls.find(({ seq }) => seq === entry);
    },
    /** `verdict` is what the focus check makes of a typing command. */
    async command(
      method,
      { who = "u", tab = undefined, params = {}, verdict = undefined, ending = { ok: true } } = {},
    ) {
      const command = new Command(recorder, {
        who,
        connection: 1,
        method,
        params,
        target: tab?.id,
        tab,
        calls: open.credited(who),
      });
      if (verdict) command.awaitVerdict(typingOf(method, params), Promise.resolve(verdict));
      await command.finish(ending);
      return { seq: command.seq, ...lines.at(-1).action };
    },
  };
}

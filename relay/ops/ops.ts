import { randomUUID } from "node:crypto";
import { nestsDeeperThan } from "../../common/json.ts";
import { OpError } from "../../protocol/errors.ts";
import {
  decodeRole,
  decodeToolCall,
  MAX_ROLE_LENGTH,
  ROLE_HEADER,
  readTraceparent,
  TOOL_CALL_HEADER,
} from "../../protocol/headers.ts";
import { DEFAULT_WITHIN_S, MAX_ARGS_BYTES, type Op, type OpRequest, type OpResponse } from "../../protocol/ops.ts";
import type { CallStart } from "../credit/open-call.ts";
import type { Episode } from "../episode/episode.ts";

export const MAX_JSON_DEPTH = 100;

/** Who is asking for an op. */
export interface OpCaller {
  /** Set when the bearer was a user's own token, which reaches that user's calls alone. */
  user: string | undefined;
  header(name: string): unknown;
  /** A user's CDP addresses, under the host that the caller used. */
  cdpUrls(token: string): { http_url: string; ws_url: string };
}

export type OpHandler<O extends Op> = (
  episode: Episode,
  input: OpRequest<O>,
  caller: OpCaller,
) => OpResponse<O> | Promise<OpResponse<O>>;

function checkUser(named: string, { user }: OpCaller): void {
  if (user !== undefined && user !== named) throw new OpError("permission_denied", "this token is another user's");
}

function callStart(input: OpRequest<"calls/begin">, caller: OpCaller): CallStart {
  const { tool, call: id = randomUUID(), ...header } = decodeToolCall(caller.header(TOOL_CALL_HEADER));
  const role = decodeRole(caller.header(ROLE_HEADER));
  const args = input.args ?? header.args ?? {};
  if (role.length > MAX_ROLE_LENGTH)
    throw new OpError("invalid_argument", `${ROLE_HEADER} is longer than ${MAX_ROLE_LENGTH} characters`);
  if (nestsDeeperThan(args, MAX_JSON_DEPTH))
    throw new OpError("invalid_argument", `the arguments nest deeper than ${MAX_JSON_DEPTH}`);
  if (Buffer.byteLength(JSON.stringify(args)) > MAX_ARGS_BYTES)
    throw new OpError("invalid_params", `"args" is larger than ${MAX_ARGS_BYTES} bytes`);
  const { user, acts = true, held = false, within_s: withinS = DEFAULT_WITHIN_S, rule, decision, urls } = input;
  const traceparent = readTraceparent(input.traceparent ?? caller.header("traceparent"));
  const requireLog = input.require_log;
  return { user, role, tool, id, acts, args, held, withinS, traceparent, rule, decision, urls, requireLog };
}

/**
 * What each op does. The compiler asks for a handler here for each shape in `protocol/ops.ts`, and routes follow.
 * A user's token reaches the ops named `calls/…`, so each of those must keep to `caller.user`.
 */
export const HANDLERS: { [O in Op]: OpHandler<O> } = {
  cdp({ users }, { user, isolated }, caller) {
    const { token } = users.register(user, isolated);
    return { ...caller.cdpUrls(token), token };
  },
  "calls/begin"({ calls }, input, caller) {
    checkUser(input.user, caller);
    return { entry: calls.begin(callStart(input, caller)) };
  },
  "calls/activate"({ calls }, { entry, decision }, { user }) {
    calls.activate(entry, decision, user);
    return {};
  },
  async "calls/end"({ calls }, { entry, ...ending }, { user }) {
    const { downloads, lostScriptToPause, refusal } = await calls.end(entry, ending, user);
    return {
      ...(downloads.length > 0 && { downloads }),
      ...(lostScriptToPause && { paused: true }),
      ...(refusal && { refusal }),
    };
  },
  async "calls/tabs"({ users, browser, hosts }, input, caller) {
    checkUser(input.user, caller);
    const [live, user] = [await browser.running(), users.byName(input.user)];
    const isolation = user && (await live.isolationOf(user));
    const urls = live.tabs.all().flatMap(({ id, url }) => (isolation?.sees(id) === false ? [] : url));
    return { urls, ...(hosts && { hosts: hosts.patterns }) };
  },
  "calls/preview": ({ calls }, input, { user }) => calls.preview(input, user),
  pause: ({ stopSwitch }, { note }) => ({ entry: stopSwitch.turn("pause", note) }),
  resume: ({ stopSwitch }, { note }) => ({ entry: stopSwitch.turn("resume", note) }),
  log: ({ journal }, { after = 0 }) => journal.page(after),
  record: ({ browser, redactor, clients, openCalls, journal, stopSwitch }) => ({
    tabs: (browser.current?.tabs.all() ?? []).map(({ id, urlForRecord: url = "", opener }) => ({
      id,
      url: redactor.text(url),
      ...(opener && { opener }),
    })),
    connections: clients.all().map(({ id, user }) => ({ connection: id, who: user })),
    calls: openCalls.all().map(({ entry, held, request: { user, role, tool, id } }) => ({
      entry: entry.seq,
      user,
      who: role,
      tool,
      call: id,
      held,
    })),
    head: journal.head,
    paused: stopSwitch.isPaused,
  }),
};

import type { LineKind } from "../../protocol/lines.ts";
import { LOG_FORMAT } from "../../protocol/version.ts";
import { INFRASTRUCTURE_REASONS } from "../analysis/conduct.ts";
import { VIAS } from "../log/model.ts";

export const TABLES = ["runs", "calls", "commands", "tabs"] as const;
export type Table = (typeof TABLES)[number];

export const literal = (text: string): string => `'${text.replaceAll("'", "''")}'`;
export const list = (texts: readonly string[]): string => `[${texts.map(literal).join()}]`;

/** Which run each file is. In a schema of its own, it is not among the tables that a user is shown. */
export const FILES_TABLE = "tabtrail.files";

/** The shortcuts that `Shortcuts` found. The table is filled only for a query that reads `calls.shortcut`. */
export const SHORTCUTS_TABLE = "tabtrail.shortcuts";
/** The error code that `calls.shortcut` raises until then. DuckDB does not evaluate a column that a query leaves unused. */
export const NEEDS_SHORTCUTS = "TABTRAIL_NEEDS_SHORTCUTS";

/** True for a line that tabtrail's own reader has to fold or report. */
const UNREADABLE = `seq IS NULL OR outcome IS NOT NULL OR start.format > ${LOG_FORMAT}
  OR (action IS NOT NULL AND action.op IS NULL AND coalesce(action.via, '') NOT IN ${list(VIAS)})`;

/** The type of each field that is not text. A JSON value is read as its text. */
const TYPES_BY_FIELD: Record<string, string> = {
  ...Object.fromEntries("seq format entry connection".split(" ").map((name) => [name, "BIGINT"])),
  ...Object.fromEntries("acts ok scrubbed failed within_document".split(" ").map((name) => [name, "BOOLEAN"])),
  ms: "DOUBLE",
  labels: "MAP(VARCHAR, VARCHAR)",
};

/** The fields to read of each kind of line, besides those that `UNREADABLE` needs. */
type Fields = Partial<Record<LineKind, string>>;

function scan(fields: Fields, lenient: boolean): string {
  const all = { ...fields, start: `format ${fields.start ?? ""}`, action: `via op ${fields.action ?? ""}` };
  const structs = Object.entries(all).map(([kind, names]) => {
    const typed = names
      .trim()
      .split(/\s+/)
      .map((name) => `"${name}" ${TYPES_BY_FIELD[name] ?? "VARCHAR"}`);
    return `"${kind}": 'STRUCT(${typed.join()})'`;
  });
  // Typing `outcome` as a boolean makes the scan itself fail on one. A query's own filter can run before our WHERE.
  const columns = `seq: 'BIGINT', "at": 'VARCHAR', outcome: '${lenient ? "VARCHAR" : "BOOLEAN"}', ${structs.join()}`;
  return `read_json(getvariable('files'), format = 'newline_delimited', columns = {${columns}}, filename = true,
    hive_partitioning = false, ignore_errors = ${lenient})`;
}

export const FILES_NEEDING_READER = `SELECT DISTINCT filename FROM ${scan({}, true)} WHERE ${UNREADABLE}`;

const TIME = `try_cast("at" AS TIMESTAMPTZ)`;
const IS_CALL = "action.via = 'mcp' AND action.op IS NULL";
const INFRASTRUCTURE = `coalesce(action.reason IN ${list(INFRASTRUCTURE_REASONS)}, false)`;
/** A long string is `{cut, length}`. Read as VARCHAR, that arrives as its JSON. */
const text = (field: string): string =>
  `CASE WHEN starts_with(${field}, '{"cut":') THEN ${field} ->> 'cut' ELSE ${field} END`;

/** `shortcut` alone has no expression: `createViews` supplies it. */
type Column = [name: string, type: string, expression?: string];

const plain = (kind: string, names: string): Column[] =>
  names.split(" ").map((name) => [name, TYPES_BY_FIELD[name] ?? "VARCHAR", `${kind}.${name}`]);
const flag = (kind: string, name: string): Column => [name, "BOOLEAN", `coalesce(${kind}.${name}, false)`];
const counted = (name: string, condition: string): Column => [name, "BIGINT", `count(*) FILTER (${condition})`];
const atStart = (field: string): string => `arg_min(start.${field}, seq) FILTER (start IS NOT NULL)`;
const credit = (field: string): Column[] => [
  ["call_seq", "BIGINT", `try_cast(${field} AS BIGINT)`],
  ["candidates", "BIGINT[]", `CASE WHEN starts_with(${field}, '[') THEN try_cast(${field} AS BIGINT[]) END`],
];
const PLACE: Column[] = [
  ["seq", "BIGINT", "seq"],
  ["started_at", "TIMESTAMPTZ", TIME],
];
const ENDING: Column[] = [...plain("action", "acts ok reason error tab"), ["url", "VARCHAR", text("action.url")]];

/** Each table's columns after `run`, and which lines are its rows. A run's row is made of all its lines. */
const DEFINITIONS: Record<Table, { fields: Fields; columns: Column[]; lines?: string }> = {
  runs: {
    fields: {
      start: "labels environment tabtrail chromium",
      action: "ok reason",
      tab: "event",
      browser: "event",
      gap: "reason",
      stop: "signal",
    },
    columns: [
      ["labels", "MAP(VARCHAR, VARCHAR)", `coalesce(${atStart("labels")}, MAP {})`],
      ["started_at", "TIMESTAMPTZ", `min(${TIME})`],
      ["ended_at", "TIMESTAMPTZ", `max(${TIME})`],
      ...["environment", "tabtrail", "chromium"].map((name): Column => [name, "VARCHAR", atStart(name)]),
      ["sealed", "BOOLEAN", "count(*) FILTER (stop IS NOT NULL) >= greatest(count(start), 1)"],
      counted("calls", IS_CALL),
      counted("failed_calls", `${IS_CALL} AND NOT action.ok`),
      counted("commands", "action.via = 'cdp'"),
      counted(
        "infrastructure_failures",
        `(${IS_CALL} AND ${INFRASTRUCTURE}) OR 'crashed' IN (tab.event, browser.event)`,
      ),
      counted("gaps", "gap.reason IS NOT NULL"),
    ],
  },
  calls: {
    fields: {
      action: "ms who tool call user acts ok reason error tab url rule decision scrubbed traceparent args result",
    },
    lines: IS_CALL,
    columns: [
      ...PLACE,
      ...plain("action", "ms"),
      ["role", "VARCHAR", "action.who"],
      ...plain("action", "tool"),
      ["call_id", "VARCHAR", "action.call"],
      ["cdp_user", "VARCHAR", "action.user"],
      ...ENDING,
      ["infrastructure", "BOOLEAN", INFRASTRUCTURE],
      ["shortcut", "VARCHAR"],
      ...plain("action", "rule decision"),
      flag("action", "scrubbed"),
      ...plain("action", "traceparent args"),
      ["result", "VARCHAR", text("action.result")],
    ],
  },
  commands: {
    fields: { action: "ms who connection method for acts ok reason error tab url scrubbed params" },
    lines: "action.via = 'cdp'",
    columns: [
      ...PLACE,
      ...plain("action", "ms"),
      ["cdp_user", "VARCHAR", "action.who"],
      ...plain("action", "connection method"),
      ...credit('action."for"'),
      ...ENDING,
      flag("action", "scrubbed"),
      ...plain("action", "params"),
    ],
  },
  tabs: {
    fields: { tab: "event id url opener within_document failed by entry for link during" },
    lines: "tab.event IS NOT NULL",
    columns: [
      ...PLACE,
      ...plain("tab", "event"),
      ["tab", "VARCHAR", "tab.id"],
      ["url", "VARCHAR", text("tab.url")],
      ...plain("tab", "opener"),
      flag("tab", "within_document"),
      flag("tab", "failed"),
      ["caused_by", "VARCHAR", 'tab."by"'],
      ["command_seq", "BIGINT", "tab.entry"],
      ...credit('tab."for"'),
      ...plain("tab", "link"),
      ["during", "BIGINT[]", "try_cast(tab.during AS BIGINT[])"],
    ],
  },
};

/**
 * Defines the tables as views on the files. Unless `lenient`, a line that needs tabtrail's own reader stops the query.
 * Sound logs are then scanned once, and no damage goes unreported.
 */
export function createViews(lenient: boolean, hasShortcuts: boolean): string {
  const shortcut = hasShortcuts
    ? `SELECT kind FROM ${SHORTCUTS_TABLE} WHERE log = run AND call = seq`
    : `error(${literal(NEEDS_SHORTCUTS)})`;
  const views = TABLES.map((table) => {
    const { fields, columns, lines } = DEFINITIONS[table];
    const selected = columns.map(([name, type, expression = shortcut]) => `(${expression})::${type} AS "${name}"`);
    const wanted = lines ?? "true";
    const where = lenient
      ? `seq IS NOT NULL AND ${wanted}`
      : `CASE WHEN ${UNREADABLE} THEN error('this log needs the reader') ELSE ${wanted} END`;
    return `CREATE OR REPLACE TEMP VIEW ${table} AS SELECT run, ${selected.join()}
      FROM (FROM ${scan(fields, lenient)} WHERE ${where}) JOIN ${FILES_TABLE} USING (filename) ${lines ? "" : "GROUP BY run"};`;
  });
  return views.join("\n");
}

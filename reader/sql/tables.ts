import { LOG_FORMAT } from "../../protocol/version.ts";
import { INFRASTRUCTURE_REASONS, SCRIPT_TOOLS, URL_TOOLS } from "../analysis/conduct.ts";

export const TABLES = ["runs", "calls", "commands", "tabs"] as const;
export type Table = (typeof TABLES)[number];

export const literal = (text: string): string => `'${text.replaceAll("'", "''")}'`;
export const list = (texts: readonly string[]): string => `[${texts.map(literal).join()}]`;

/** Which run each file is. In a schema of its own, it is not among the tables that a user is shown. */
export const FILES_TABLE = "tabtrail.files";

/** Raised by a line that DuckDB cannot take as it stands. */
export const NEEDS_READER = "tabtrail: this log needs the reader";
const UNREADABLE = `seq IS NULL OR outcome IS NOT NULL OR start.format > ${LOG_FORMAT}`;

/** Raised by a column that was thought unused. */
export const NEEDS_ALL = "tabtrail: this query needs every column";

/** The type of each field of a line that is no text. JSON is read as its text. */
const TYPES_BY_FIELD: Record<string, string> = {
  ...Object.fromEntries("seq format entry connection".split(" ").map((name) => [name, "BIGINT"])),
  ...Object.fromEntries("acts ok scrubbed held failed within_document".split(" ").map((name) => [name, "BOOLEAN"])),
  ms: "DOUBLE",
  labels: "MAP(VARCHAR, VARCHAR)",
};

/** Reads the fields that `sql` names and no others: DuckDB cannot leave out those of a struct by itself. */
function scan(sql: string, lenient: boolean): string {
  const typed = (name: string): string => TYPES_BY_FIELD[name] ?? "VARCHAR";
  const fieldsByKind = new Map<string, Set<string>>([["start", new Set(["format"])]]);
  for (const [, kind = "", field = ""] of sql.matchAll(/\b(action|tab|start|stop|browser|gap)\."?(\w+)/g))
    fieldsByKind.set(kind, (fieldsByKind.get(kind) ?? new Set<string>()).add(field));
  const columns = [
    "seq: 'BIGINT'",
    // No outcome fits a boolean, so the scan itself stops at one. A query's own filter can run ahead of any WHERE.
    `outcome: '${lenient ? "VARCHAR" : "BOOLEAN"}'`,
    ...(sql.includes('"at"') ? [`"at": 'VARCHAR'`] : []),
    ...Array.from(
      fieldsByKind,
      ([kind, fields]) => `"${kind}": 'STRUCT(${Array.from(fields, (name) => `"${name}" ${typed(name)}`).join()})'`,
    ),
  ];
  return `read_json(getvariable('files'), format = 'newline_delimited', columns = {${columns.join()}}, filename = true,
    hive_partitioning = false, ignore_errors = ${lenient})`;
}

export const FILES_NEEDING_READER = `SELECT DISTINCT filename FROM ${scan("", true)} WHERE ${UNREADABLE}`;

const TIME = `try_cast("at" AS TIMESTAMPTZ)`;
const IS_CALL = "action.via = 'mcp' AND action.op IS NULL";
const INFRASTRUCTURE = `coalesce(action.reason IN ${list(INFRASTRUCTURE_REASONS)}, false)`;
/** A long string is `{cut, length}`. Read as VARCHAR, that arrives as its JSON. */
const text = (field: string): string =>
  `CASE WHEN starts_with(${field}, '{"cut":') THEN ${field} ->> 'cut' ELSE ${field} END`;

type Column = [name: string, type: string, expression: string];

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
const SHORTCUT = `CASE WHEN action.reason = 'refused' OR action.held THEN NULL
  WHEN action.tool IN ${list(SCRIPT_TOOLS)} OR regexp_matches(action.args, '"url":\\s*"\\s*javascript:', 'i') THEN 'script'
  WHEN action.tool IN ${list(URL_TOOLS)} AND contains(action.args, '"url":') THEN 'url' END`;

/** Each table's columns after `run`, and which lines are its rows. A run's row is made of all its lines. */
const DEFINITIONS: Record<Table, { columns: Column[]; lines?: string }> = {
  runs: {
    columns: [
      ["labels", "MAP(VARCHAR, VARCHAR)", `coalesce(${atStart("labels")}, MAP {})`],
      ["started_at", "TIMESTAMPTZ", `min(${TIME})`],
      ["ended_at", "TIMESTAMPTZ", `max(${TIME})`],
      ...["environment", "tabtrail", "chromium"].map((name): Column => [name, "VARCHAR", atStart(name)]),
      [
        "sealed",
        "BOOLEAN",
        "count(*) FILTER (stop IS NOT NULL OR stop.signal IS NOT NULL) >= greatest(count(start), 1)",
      ],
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
      ["shortcut", "VARCHAR", SHORTCUT],
      ...plain("action", "rule decision"),
      flag("action", "scrubbed"),
      ...plain("action", "traceparent args"),
      ["result", "VARCHAR", text("action.result")],
    ],
  },
  commands: {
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
 * The tables as views on the files. Until they are `lenient`, a line that needs tabtrail's own reader stops the
 * query, so that sound logs are scanned once and no damage goes unseen. Given a `query`, the columns that it does
 * not name are not read, and stop it if it needs them after all.
 */
export function createViews(lenient: boolean, query?: string): string {
  const words = new Set(query?.toLowerCase().match(/\w+/g));
  // A query that names no table may be asking which there are.
  const named = TABLES.some((table) => words.has(table)) ? words : undefined;
  const views = TABLES.filter((table) => named?.has(table) ?? true).map((table) => {
    const { columns, lines } = DEFINITIONS[table];
    const selected = columns
      .map(
        ([name, type, expression]) =>
          `(${named?.has(name) === false ? `error(${literal(NEEDS_ALL)})` : expression})::${type} AS "${name}"`,
      )
      .join();
    const wanted = lines ?? "true";
    const where = lenient
      ? `seq IS NOT NULL AND ${wanted}`
      : `CASE WHEN ${UNREADABLE} THEN error(${literal(NEEDS_READER)}) ELSE ${wanted} END`;
    return `CREATE OR REPLACE TEMP VIEW ${table} AS SELECT run, ${selected}
      FROM (FROM ${scan(`${selected} ${wanted}`, lenient)} WHERE ${where}) JOIN ${FILES_TABLE} USING (filename) ${lines ? "" : "GROUP BY run"};`;
  });
  return views.join("\n");
}

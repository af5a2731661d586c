import { isGrave } from "../analysis/findings.ts";
import { showText } from "../log/line-types-and-guards.ts";
import { ActivityText, WIDTH } from "./activity.ts";
import type { EpisodeTally, Summary, Tally } from "../analysis/summary.ts";
import { painter, wrap } from "./terminal.ts";
import { count, describeCleaned, duration } from "../log/describe-lines.ts";

const MAX_NAMES = 20;
const MAX_ENTRIES = 8;

const counts = ({
  calls,
  failed,
  commands,
  tabEvents,
}: Omit<EpisodeTally, "episode" | "entry" | "ms" | "findings">): string =>
  `${count(calls, "call")} (${failed.toLocaleString("en")} failed), ${count(commands, "command")}, ${count(tabEvents, "tab event")}`;

function episodeRows(episodes: EpisodeTally[]): string[] {
  const rows = episodes.slice(0, MAX_NAMES).map((each) => {
    const found = each.findings.map(({ kind, count: n }) => `${kind} ${n}`).join(", ");
    return `  ${String(each.episode).padStart(2)}  ${counts(each)}${found && `; ${found}`}`;
  });
  return episodes.length > MAX_NAMES
    ? [...rows, `  and ${episodes.length - MAX_NAMES} more; --json has them all`]
    : rows;
}

/** A summary as lines of text for a terminal. */
export function summaryText(summary: Summary, colour = false): string[] {
  const { labels, started, ms, totals, episodes, roles, tools, findings } = summary;
  const paint = painter(colour);
  const tallies = (title: string, talliesByName: Record<string, Tally>): string[] => {
    const all = Object.entries(talliesByName).sort(([, a], [, b]) => b.calls - a.calls);
    const cells = all.slice(0, MAX_NAMES).map(([name, { calls, failed, ms }]) => {
      const failures = failed > 0 ? `${failed.toLocaleString("en")} failed, ` : "";
      return paint(`${name} ${calls.toLocaleString("en")} (${failures}${duration(ms)})`);
    });
    if (all.length > MAX_NAMES) cells.push(`and ${all.length - MAX_NAMES} more`);
    const indent = " ".repeat(title.length);
    return wrap(cells, WIDTH - title.length - 2).map(
      (row, index) => `${index === 0 ? paint(title, "bold") : indent}  ${row}`,
    );
  };
  const found = findings.map(({ kind, message, count, entries }) => {
    const where = entries.slice(0, MAX_ENTRIES).map((entry) => (kind === "damage" ? `line ${entry}` : `#${entry}`));
    const more = count > where.length ? ", …" : "";
    return `  ${paint(message, isGrave(kind) ? "red" : "yellow")}${paint(`: ${where.join(", ")}${more}`, "dim")}`;
  });
  const about = [started, duration(ms), ...Object.entries(labels).map(([key, value]) => `${key}=${showText(value)}`)];
  return [
    counts(totals),
    paint(about.filter(Boolean).join("  "), "dim"),
    ...(summary.cleaned ? [paint(`This is ${describeCleaned(summary.cleaned)}`, "yellow")] : []),
    "",
    paint(found.length > 0 ? "Findings" : "No findings", "bold"),
    ...found,
    "",
    ...(episodes.length > 1 ? [paint("Episodes", "bold"), ...episodeRows(episodes), ""] : []),
    ...new ActivityText(
      summary,
      paint,
      findings.some(({ kind }) => kind === "unsealed"),
    ).lines(),
    ...tallies("Roles", roles),
    ...tallies("Tools", tools),
  ];
}

/** A download is known by its file's name, since its `url` is that of the tab. */
function fits({ event, within, path }, tab, origin) {
  if (tab.event !== event || Boolean(tab.within_document) !== within) return false;
  return event === "download" ? tab.download.filename === path : [path, origin + path].includes(tab.url);
}

const describe = (event, within, where) => `${event}${within ? " within the document" : ""} ${where}`;

/**
 * Judges each tab event since the task's first call against the task's lists:
 *   credited  caused by a step, and `for` is that step's call
 *   missed    caused by a step, and uncredited or not in the log
 *   page      the page's own, and uncredited or with the page as a candidate
 *   false     any other credit
 *   unlisted  uncredited and on no list; `unseen` is the reverse, for the page's own. Either means a wrong list
 */
export function judge(task, trace, { calls, tabs }) {
  if (calls.map(({ tool }) => tool).join() !== trace.tools.join())
    throw new Error("the log's calls are not the task's");
  const steps = task.steps.map((step, at) => ({
    ...step,
    name: `${at + 1} (${step.name})`,
    seq: calls[trace.places[at]].seq,
  }));
  const listed = steps.flatMap((step) =>
    ["causes", "page"].flatMap((list) =>
      (step[list] ?? []).map((entry) => ({ ...entry, step, caused: list === "causes", seen: 0 })),
    ),
  );

  const verdicts = [];
  let reached = 0;
  for (const tab of tabs.filter(({ seq, by }) => seq > calls[0].seq && by !== "stop")) {
    // An event may come after the next step has begun, but not after that step's own events. Its credit plays no
    // part in finding its entry, or a false one could choose the entry that makes it true.
    const open = listed.filter(
      (entry) => entry.step.seq >= reached && entry.step.seq < tab.seq && fits(entry, tab, task.url),
    );
    const entry =
      open.find(({ seen, times }) => seen < times[0]) ?? open.findLast(({ seen, times }) => seen < times.at(-1));
    if (entry) {
      entry.seen++;
      reached = entry.step.seq;
    }

    let judged;
    if (tab.or_page && entry && !entry.caused) judged = "page";
    else if (tab.by !== "page") judged = entry?.caused && tab.for === entry.step.seq ? "credited" : "false";
    else if (entry) judged = entry.caused ? "missed" : "page";
    else judged = "unlisted";
    const step = entry?.step ?? steps.findLast(({ seq }) => seq < tab.seq);
    const where = tab.download?.filename ?? String(tab.url).replace(task.url, "");
    verdicts.push({ judged, step: step.name, event: describe(tab.event, tab.within_document, where), tab });
  }

  for (const { step, caused, seen, times, event, within, path } of listed) {
    const absent = { step: step.name, event: `${describe(event, within, path)}, not in the log` };
    for (let count = seen; count < times[0]; count++)
      verdicts.push({ judged: caused ? "missed" : "unseen", ...absent });
  }
  return verdicts;
}

export function tally(verdicts) {
  const counts = { credited: 0, missed: 0, page: 0, false: 0, unlisted: 0, unseen: 0 };
  for (const { judged } of verdicts) counts[judged]++;
  return counts;
}

/** The credited events that name their call and no other candidate. */
export const exactOnes = (verdicts) => verdicts.filter(({ judged, tab }) => judged === "credited" && !tab.or_page);

/** A line for each verdict of these kinds. */
export const linesOf = (verdicts, ...kinds) =>
  verdicts
    .filter(({ judged }) => kinds.includes(judged))
    .map(({ judged, step, event }) => `${judged}: step ${step}: ${event}`);

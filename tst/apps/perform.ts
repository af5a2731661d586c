import { sleep } from "../support/util.ts";

const ELEMENT = /^ *- '?(\w+)(?: "((?:[^"\\]|\\.)*)")?.*?\[ref=(\w+)\]/gm;
const PATIENCE_MS = 60_000;

function refOf([role, name, nth = 0], snapshot) {
  const fits = (text) => (typeof name === "string" ? text === name : name.test(text));
  return Array.from(snapshot.matchAll(ELEMENT)).filter((match) => match[1] === role && fits(match[2] ?? ""))[nth]?.[3];
}

/**
 * Does a task as an agent would, through anything with `attempt(tool, args)`; it knows nothing of tabtrail.
 * Gives the tools called, in order, each step's place among them, and every text that the agent read.
 */
export async function perform(task, agent, afterStep = async () => {}) {
  const trace = { tools: [], places: [], texts: [] };
  const call = async (tool, args) => {
    trace.tools.push(tool);
    const result = await agent.attempt(tool, args);
    trace.texts.push(result.text);
    return result;
  };

  let snapshot = "";
  const lookUntil = async (what, test) => {
    const end = Date.now() + PATIENCE_MS;
    while (!(snapshot && (task.ready?.test(snapshot) ?? true) && test())) {
      if (Date.now() > end) throw new Error(`gave up waiting for ${what}:\n${trace.texts.at(-1)}`);
      if (snapshot) await sleep(150);
      // A snapshot fails when the document goes away under it.
      const { isError, text } = await call("browser_snapshot", {});
      snapshot = isError ? "" : text;
    }
  };

  for (const { name, tool, args, elements = [], causes = [], shows = /^/ } of task.steps) {
    const refs = () => elements.map((element) => refOf(element, snapshot));
    if (elements.length > 0) await lookUntil(`a way to ${name}`, () => refs().every(Boolean));
    trace.places.push(trace.tools.length);
    const { isError, text } = await call(tool, args(refs()));
    if (isError) throw new Error(`could not ${name}: ${text}`);

    snapshot = "";
    const path = causes.findLast(({ event }) => event === "navigated")?.path;
    const arrived = () => path === undefined || snapshot.includes(`- Page URL: ${task.url}${path}\n`);
    await lookUntil(`the end of "${name}"`, () => arrived() && shows.test(snapshot));
    await afterStep();
  }
  return trace;
}

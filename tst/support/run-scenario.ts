import { statSync } from "node:fs";
import { join } from "node:path";
import { STYLE } from "./scenarios.ts";
import { serve } from "./service.ts";
import { startSite } from "./site.ts";
import { byKind, fileLines, sleep, until } from "./util.ts";

/** How long an event that should not come is given to come. The relay follows a call's work for 2 s after its end. */
const QUIET_MS = 2250;
/** A scenario spends most of its time in that wait, so several run at once, each in a browser of its own. */
const BROWSERS = 4;

async function openScenario({ html, framed, asPopup }, client, site) {
  const frame = framed ? `<iframe id="it" src="${site.page(STYLE + framed.html, framed)}"></iframe>` : "";
  const url = site.page(STYLE + html + frame);
  const first = await client.newTab(site.page("start"));
  let tab = first;
  if (asPopup) {
    await first.evaluate(`void window.open(${JSON.stringify(url)})`);
    const popup = await until(async () =>
      (await client.send("Target.getTargets")).targetInfos.find((target) => target.url === url),
    );
    tab = await client.attach(popup.targetId);
    await until(() => tab.evaluate(`location.href === ${JSON.stringify(url)} && document.readyState === "complete"`));
  } else {
    await tab.goto(url);
  }
  // Chromium routes input by what it has drawn.
  await tab.send("Page.captureScreenshot", { clip: { x: 0, y: 0, width: 8, height: 8, scale: 1 } });
  if (framed?.elsewhere) await sleep(300);
  return tab;
}

/** Runs a scenario inside a call, and judges each of its tab events: `credited`, `page`, `missed` or `false`. */
async function runScenario(scenario, { service, client, site }) {
  const before = new Set((await service.relay.record()).tabs.map(({ id }) => id));
  const tab = await openScenario(scenario, client, site);
  const acceptDialogs = (bytes) => {
    if (bytes.includes("Page.javascriptDialogOpening"))
      void tab.request("Page.handleJavaScriptDialog", { accept: true });
  };
  client.socket.on("message", acceptDialogs);

  if (scenario.earlier) await service.inCall({}, () => scenario.earlier({ tab }));
  const logSize = statSync(join(service.logDir, "browser-log.jsonl")).size;
  const call = await service.relay.begin({ user: "raw", tool: "scenario", call: scenario.name });
  // A closing tab takes the answer to its input with it.
  await scenario.act?.({ tab }).catch((error) => Promise[scenario.asPopup ? "resolve" : "reject"](error));
  const noise = { isOn: scenario.noise !== undefined };
  const noisy = (async () => {
    while (noise.isOn) await scenario.noise({ tab });
  })();
  if (!scenario.act || scenario.isGated) await site.openGate();
  const tabEvents = () => byKind(fileLines(service.logDir, logSize)).tabs.filter(({ seq }) => seq > call);
  await until(() => tabEvents().length >= scenario.events.length, `the events of ${scenario.name}`).finally(
    () => (noise.isOn = false),
  );
  await noisy;
  await service.relay.end({ entry: call, ok: true });
  await sleep(QUIET_MS);
  const events = tabEvents();
  client.socket.off("message", acceptDialogs);

  const { lines } = await service.relay.log(call);
  for (const { id } of (await service.relay.record()).tabs)
    if (!before.has(id)) await client.request("Target.closeTarget", { targetId: id });
  await until(async () => (await service.relay.record()).tabs.length === before.size);

  return events.map((event) => {
    const command = lines.find(({ seq }) => seq === event.entry)?.action;
    const isTheCause =
      event.for === call &&
      event.link === scenario.link &&
      command?.method === scenario.method &&
      !/^(mousePressed|keyUp)$/.test(command.params.type);
    if (event.by !== "page" || event.for !== undefined)
      return { event: event.event, judged: isTheCause ? "credited" : "false" };
    // A popup's own events are in no call's tab.
    const hasContext = String(event.during) === String(call) || event.id !== tab.id;
    return { event: event.event, judged: scenario.link ? "missed" : hasContext ? "page" : "page, with no `during`" };
  });
}

async function startRig() {
  const [service, site] = await Promise.all([serve(), startSite()]);
  return { service, site, client: await service.cdp() };
}

/** `run` takes a scenario, waits for a free browser, and gives the judged events. */
export async function startScenarioRunner() {
  const rigs = await Promise.all(Array.from({ length: BROWSERS }, startRig));
  const [free, waiting] = [[...rigs], []];
  return {
    async run(scenario) {
      const rig = free.pop() ?? (await new Promise((resolve) => waiting.push(resolve)));
      return runScenario(scenario, rig).finally(() => (waiting.length > 0 ? waiting.shift()(rig) : free.push(rig)));
    },
    close: () => Promise.all(rigs.flatMap(({ service, site }) => [service.stop(), site.close()])),
  };
}

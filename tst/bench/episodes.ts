import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { interleave, memoryOf, proportionalMemory, report, reportRatios, timed } from "./measure.ts";

/** Both end when an agent's first navigation has been answered. */
export async function resets() {
  const site = await startSite();
  const url = site.page("<h1>Hello</h1>");
  const warm = await serve();
  const agent = await warm.agent();
  const cold = async () => {
    let service;
    const ms = await timed(async () => (await (service = await serve()).agent()).call("browser_navigate", { url }));
    await service.stop();
    return ms;
  };
  const reset = () => timed(() => warm.relay.reset().then(() => agent.call("browser_navigate", { url })));
  reportRatios("to a first page", await interleave({ "cold start": cold, reset }, 12), { reset: "at most 0.5" });
  await warm.stop();
  site.close();
}

export async function episodes() {
  const site = await startSite();
  const url = site.page("<a href=/next>next</a>");
  const service = await serve();
  const { relay } = service;
  const agent = await service.agent();
  const tenths = [];
  for (let episode = 1; episode <= 200; episode++) {
    await relay.reset();
    const value = crypto.randomUUID();
    await relay.add({ cookies: [{ name: "session", value, url }], tabs: [{ url }] });
    await agent.call("browser_click", { target: "a" });
    const { parts } = await relay.get();
    if (episode % 20 > 0) continue;
    const pids = service.processes().map(({ pid }) => pid);
    const answer = Math.round(JSON.stringify(parts.filter(({ file }) => file.name.endsWith(".jsonl"))).length / 1000);
    tenths.push({
      answer,
      all: proportionalMemory(pids),
      relay: memoryOf(service.child.pid, "VmRSS"),
      processes: pids.length,
    });
  }
  const series = (name) => tenths.map((tenth) => tenth[name]).join(" ");
  report("200 episodes: all processes after each tenth, MB (PSS)", series("all"), "flat");
  report("  the relay's process, MB (RSS)", series("relay"), "flat");
  report("  the log in the answer to data/get, KB", series("answer"), "flat");
  report("  processes", series("processes"), "flat");
  await service.stop();
  report("  processes left after the stop", service.processes().length, "0");
  site.close();
}

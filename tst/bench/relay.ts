import { connectCdp } from "../support/cdp.ts";
import { contendersOf, withContenders } from "./contenders.ts";
import { interleave, quantile, ratio, report, reportRatios, timed } from "./measure.ts";

const TINY = { expression: "1" };
const count = (n) => Array.from({ length: n });

/** Times `work` on a tab of each browser. Through the relay it runs inside a call, so that crediting is on. */
function onATab(what, rounds, goals, work, after = () => {}) {
  return withContenders(async (urls, service) => {
    const contenders = await contendersOf(urls, async (url, name) => {
      const tab = await (await connectCdp(url)).newTab("data:text/html,<input id=field>");
      const run = () => timed(() => work(tab));
      return async () => {
        await tab.evaluate("field.value = ''; field.focus()");
        const entry = name === "relay" && (await service.relay.begin({ user: "raw", tool: "step", call: "id" }));
        const ms = await run();
        if (entry) await service.relay.end({ entry, ok: true });
        return ms;
      };
    });
    const times = await interleave(contenders, rounds);
    reportRatios(what, times, goals);
    after(times);
  });
}

export const trips = () =>
  onATab(
    "2,000 round trips",
    28,
    {},
    async (tab) => {
      for (const _ of count(2000)) await tab.send("Runtime.evaluate", TINY);
    },
    (times) => report("  relay / TCP copy", ratio(times, "relay", "TCP copy"), "at most 1.15"),
  );

export const pipelined = () =>
  onATab("20,000 pipelined commands", 16, { relay: "at most 1.15" }, (tab) =>
    Promise.all(count(20_000).map(() => tab.send("Runtime.evaluate", TINY))),
  );

export const reply = () =>
  onATab("a 20 MB reply", 16, { relay: "at most 1" }, (tab) => tab.evaluate("'x'.repeat(20e6)"));

export const typing = () =>
  onATab("200 characters, key by key", 24, { relay: "at most 1.40" }, (tab) => tab.keys("abcdefghij".repeat(20)));

export const clients = () =>
  withContenders(async (urls) => {
    const shares = [];
    const contenders = await contendersOf(urls, async (url, name) => {
      const { id } = await (await connectCdp(url)).newTab();
      const tabs = await Promise.all(count(64).map(async () => (await connectCdp(url)).attach(id)));
      return async () => {
        let left = 10_000;
        let done;
        const client = async (tab) => {
          let sent = 0;
          for (; left-- > 0; sent++) await tab.send("Runtime.evaluate", TINY);
          return sent;
        };
        const ms = await timed(async () => (done = await Promise.all(tabs.map(client))));
        if (name === "relay") shares.push(Math.min(...done) / (10_000 / 64));
        return ms;
      };
    });
    const times = await interleave(contenders, 12);
    reportRatios("64 clients share 10,000 commands", times);
    report("  throughput, relay / direct", ratio(times, "direct", "relay"), "at least 0.90");
    report(
      "  the worst-served client's share of an equal one, worst round",
      quantile(shares, 0).toFixed(2),
      "none starved",
    );
  });

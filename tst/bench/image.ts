import { openEngine, script } from "../support/docker.ts";
import { sleep } from "../support/util.ts";
import { interleave, quantile, report } from "./measure.ts";

/** Starts a program and polls its address from within the container, so that Docker's own time is left out. */
const timeToAnswer = (command, url) =>
  script(`
    import { spawn } from "node:child_process";
    import { get } from "node:http";
    const [program, ...args] = ${JSON.stringify(command)};
    const start = performance.now();
    spawn(program, args, { stdio: "ignore", cwd: "/tmp" });
    const answers = () => new Promise((resolve) => get("${url}", (response) => resolve(response.resume().statusCode === 200)).on("error", () => resolve(false)));
    while (!(await answers()) && performance.now() - start < 60000) await new Promise((resolve) => setTimeout(resolve, 20));
    console.log(performance.now() - start);
    process.exit();`);

export async function image() {
  const engine = await openEngine();
  try {
    const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;
    const size = async (name) => megabytes((await engine.docker.getImage(name).inspect()).Size);
    report("image: size", await size(engine.image));
    if (process.env.TABTRAIL_TEST_BASE) report("  of which the base image", await size(process.env.TABTRAIL_TEST_BASE));

    const time = (command, url) => async () => Number((await engine.run(timeToAnswer(command, url))).stdout);
    const bare = [
      process.env.TABTRAIL_TEST_CHROMIUM ?? "chromium",
      "--headless",
      "--no-sandbox",
      "--disable-background-networking",
      "--user-data-dir=/tmp/profile",
      "--remote-debugging-port=9222",
      "about:blank",
    ];
    const times = await interleave(
      {
        bare: time(bare, "http://127.0.0.1:9222/json/version"),
        tabtrail: time(["tabtrail", "serve"], "http://127.0.0.1:18765/healthz"),
      },
      7,
    );
    const seconds = (values) => `${(quantile(values, 0.5) / 1000).toFixed(2)} s`;
    report("  bare Chromium, start to its first answer", seconds(times.bare));
    report("  tabtrail, start to healthy", seconds(times.tabtrail));
    report("  the difference", seconds(times.tabtrail.map((ms, round) => ms - times.bare[round])), "under 2 s");

    const idle = await engine.start();
    await idle.healthy();
    await sleep(10_000);
    const proportional = await idle.run("sh", "-c", "cat /proc/[0-9]*/smaps_rollup | grep ^Pss:");
    report(
      "  idle memory, all processes (PSS)",
      megabytes(proportional.match(/\d+/g).reduce((sum, kib) => sum + kib * 1024, 0)),
    );
  } finally {
    await engine.close();
  }
}

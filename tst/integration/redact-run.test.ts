import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordShop } from "../support/demo-run.ts";
import { leaksOf } from "../support/leaks.ts";
import { runCli, serve } from "../support/service.ts";
import { everyByte, tempFolder } from "../support/util.ts";

const PAGE = "data:text/html,<label>Note<input id=note></label>";

test("values that an agent typed key by key, in one call or in many, are not in the cleaned copy", async () => {
  // The recorder withholds a lone key that begins one of its own random tokens, and none begins with a symbol.
  const env = { IN_ONE: "Marzipan7", IN_MANY: "!#%&*=?@" };
  const { logDir } = await recordShop(
    async (agent) => {
      await agent.call("browser_navigate", { url: PAGE });
      await agent.call("browser_type", { target: "#note", text: `dear ${env.IN_ONE} `, slowly: true });
      for (const key of env.IN_MANY) await agent.call("browser_press_key", { key });
      await agent.call("browser_snapshot", {});
    },
    ["--full"],
  );
  const copy = join(tempFolder(), "clean");
  const named = Object.keys(env).flatMap((name) => ["--secret-env", name]);
  expect(leaksOf(env.IN_MANY, everyByte(logDir))).toEqual(expect.arrayContaining(["keyText", "keyUp", "keyArgs"]));
  expect(await runCli(["redact", logDir, "--out", copy, ...named], { env })).toMatchObject({ code: 0 });
  expect(Object.values(env).flatMap((value) => leaksOf(value, everyByte(copy)))).toEqual([]);
  expect(leaksOf("dear", everyByte(copy))).toContain("keyText");
  expect(everyByte(copy)).not.toMatch(/"Key[MZ]"|"Digit[1-8]"|press\('/);
  expect(readdirSync(join(copy, "frames"))).toEqual(["index.jsonl"]);
});

test("a run that is still being written is refused, and cleaned once it is killed", async () => {
  const service = await serve();
  await (await service.agent()).call("browser_navigate", { url: PAGE });
  const words = ["redact", service.logDir, "--out", join(tempFolder(), "clean")];
  expect(await runCli(words)).toMatchObject({ code: 2, stderr: expect.stringContaining("still being written") });
  await service.stop("SIGKILL");
  expect(await runCli(words)).toMatchObject({ code: 0 });
});

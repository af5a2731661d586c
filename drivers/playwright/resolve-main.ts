// A short-lived process: reads Playwright MCP's flags from stdin, and prints what they resolve to, or why they do not.
import { json } from "node:stream/consumers";
import { messageOf } from "../../common/errors.ts";

try {
  const { resolveSettings } = await import("./resolve.ts");
  process.stdout.write(JSON.stringify(await resolveSettings((await json(process.stdin)) as string[], process.env)));
} catch (error) {
  process.stdout.write(JSON.stringify({ error: messageOf(error).replace(/^error: /, "") }));
}

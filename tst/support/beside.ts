import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The whole lines of a file beside a log. */
function recordsIn({ logDir }, name) {
  const path = join(logDir, name);
  return existsSync(path) ? (readFileSync(path, "utf8").match(/.+\n/g) ?? []).map((line) => JSON.parse(line)) : [];
}

export const framesOf = (run) => recordsIn(run, "frames/index.jsonl");
export const requestsOf = (run) => recordsIn(run, "browser-network.jsonl");
export const messagesOf = (run) => recordsIn(run, "browser-console.jsonl");
export const bodyOf = ({ logDir }, request) => readFileSync(join(logDir, "bodies", request.response.body.file), "utf8");

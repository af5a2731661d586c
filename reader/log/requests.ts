import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseJson } from "../../common/json.ts";
import { bareLine, NEWLINE, Splitter } from "../../common/split.ts";
import { NETWORK_FILE } from "../../protocol/log-folder.ts";
import type { RequestLine } from "../../protocol/network.ts";
import type { ReadOptions } from "./entries.ts";
import { openSource } from "./source.ts";

export function findNetworkFile(folder: string | undefined): string | undefined {
  const names = folder === undefined ? [] : [NETWORK_FILE, `${NETWORK_FILE}.gz`].map((name) => join(folder, name));
  return names.find((name) => existsSync(name));
}

/** A network file's requests in the file's order, a chunk's worth at a time, with the size of that chunk. */
export async function* requestBatches(
  file: string,
  isRequest: (value: unknown) => value is RequestLine,
  { onDamage }: ReadOptions,
): AsyncGenerator<{ requests: RequestLine[]; bytes: number }> {
  const splitter = new Splitter(NEWLINE);
  const requests: RequestLine[] = [];
  let line = 0;
  const take = (raw: Buffer, torn = false): void => {
    const text = bareLine(raw).toString();
    const request = parseJson(text);
    line++;
    if (isRequest(request)) requests.push(request);
    else if (text.trim() !== "")
      onDamage?.({ line, torn, message: `line ${line} of ${NETWORK_FILE} is ${torn ? "torn" : "no request"}` });
  };
  for await (const chunk of (await openSource(file)).chunks()) {
    splitter.push(chunk, take);
    yield { requests: requests.splice(0), bytes: chunk.length };
  }
  take(splitter.takeRest(), true);
  yield { requests, bytes: 0 };
}

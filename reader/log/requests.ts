import { isObject } from "../../common/json.ts";
import { NETWORK_FILE, unwrittenRequests } from "../../protocol/log-folder.ts";
import type { RequestLine } from "../../protocol/request-line-schema.ts";
import type { ReadOptions } from "./merge-entries.ts";
import { findBeside, recordBatches } from "./side-files.ts";

/** Checks just the fields that every reader needs, so that a newer writer's requests still count. */
const isRequest = (value: unknown): value is RequestLine =>
  isObject(value) && [value.at, value.method, value.url].every((field) => typeof field === "string");

export const hasRequests = (folder: string | undefined): boolean => findBeside(folder, NETWORK_FILE) !== undefined;

/** A run's requests in the file's order, and then the writes that were under way when it was killed. */
export async function* requestBatches(
  folder: string | undefined,
  options: ReadOptions = {},
): AsyncGenerator<RequestLine[]> {
  const file = findBeside(folder, NETWORK_FILE);
  if (!file || folder === undefined) return;
  for await (const { records } of recordBatches(file, isRequest, options)) yield records;
  yield unwrittenRequests(folder).filter(isRequest);
}

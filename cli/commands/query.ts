import { UsageError } from "../../common/errors.ts";
import { findLogs } from "../../reader/log/find-logs.ts";
import { RESULT_FORMATS } from "../../reader/sql/result-formats.ts";
import { LogDatabase } from "../../reader/sql/log-database.ts";
import { StdoutWriter } from "../output/stdout-writer.ts";
import { Progress } from "../output/progress.ts";

export interface QueryFlags {
  format: keyof typeof RESULT_FORMATS;
  episode?: number;
  json?: boolean;
  csv?: boolean;
}

export async function withDatabase(
  logs: string[],
  episode: number | undefined,
  work: (database: LogDatabase, progress: Progress) => Promise<void>,
): Promise<void> {
  const progress = new Progress();
  const database = await LogDatabase.open(logs, { episode, onTrouble: progress.trouble, onProgress: progress.show });
  // On a closed pipe the process exits at once, and `finally` does not run.
  const close = (): void => database.close();
  process.once("exit", close);
  try {
    await work(database, progress);
  } finally {
    process.off("exit", close);
    progress.clear();
    close();
  }
}

export async function query(
  sql: string,
  patterns: string[],
  { format, json, csv, episode }: QueryFlags,
): Promise<void> {
  if (sql.trim() === "") throw new UsageError("the query is empty");
  await withDatabase(findLogs(patterns), episode, async (database, progress) => {
    const result = await database.query(sql);
    const output = new StdoutWriter();
    progress.clear();
    for await (const lines of RESULT_FORMATS[json ? "json" : csv ? "csv" : format](result)) await output.lines(lines);
    await output.flush();
  });
}

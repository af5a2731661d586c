import type { Update } from "../viewer-update-schema.ts";

/** Settles when the server ends the stream. */
export async function readUpdates(path: string, take: (update: Update) => void, init?: RequestInit): Promise<void> {
  const { body } = await fetch(path, init);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value !== undefined; read = await reader?.read()) {
    const [first = "", ...others] = read.value.split("\n");
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? "";
    for (const line of lines) take(JSON.parse(line) as Update);
  }
}

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { canary } from "./secret-pages.ts";
import { until } from "./util.ts";

export const UPLOAD_PAGE = `<input type="file" aria-label="Pick" onchange="this.files[0].text().then((body) => fetch('/upload', { method: 'POST', body }))"><a href="/file">Get</a>`;

/** A new file, whose text no other has. */
export function fileIn(folder, name = "notes.txt") {
  const file = { path: join(folder, name), text: canary().replace(/\W/g, "") };
  writeFileSync(file.path, file.text);
  return file;
}

/** Says whether tabtrail refused the call, or the site got the file's text. */
export async function outcomeOf(site, result, text) {
  if (result.text.startsWith("[refused by tabtrail]") && !site.received(text)) return "refused";
  if (result.isError) throw new Error(result.text);
  await until(() => site.received(text));
  return "sent";
}

export async function upload(site, agent, { path, text }) {
  await agent.call("browser_navigate", { url: site.page(UPLOAD_PAGE) });
  await agent.call("browser_click", { target: "input" });
  const result = await agent.attempt("browser_file_upload", { paths: [path] });
  if (result.isError) await agent.call("browser_file_upload", {});
  return outcomeOf(site, result, text);
}

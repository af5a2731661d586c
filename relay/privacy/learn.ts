import type { Tab } from "../tabs/tab.ts";
import type { SecretStore } from "./store.ts";

/** Tells the store what a tab's secret fields hold, for how long they hold it, and where the page sends it. */
export function learnFrom(tab: Tab, secrets: SecretStore): void {
  const { guessable } = secrets;
  tab.on("report", (report) => {
    if (report.is !== "values") return;
    for (const field of report.values) secrets.learnField(field, tab.id);
    for (const key of report.emptied) guessable.release(tab.id, key);
  });
  tab.on("mark", ({ url, byUser }) => url && !byUser && secrets.noteSentUrl(url));
  tab.on("popupRequested", ({ url, opener, fieldsRead }) => {
    if (opener) void fieldsRead.then(() => secrets.noteSentUrl(url));
  });
  tab.on("navigated", ({ isInitial }) => isInitial || guessable.release(tab.id));
  tab.on("closed", () => guessable.release(tab.id));
}

import type { Tab } from "./tab.ts";

/**
 * Dismisses the dialogs of a page that is being left, until the function that it gives is called. Once the next
 * page has come, nothing can answer one and the tab hangs.
 */
export function dismissDialogs(tab: Tab): () => void {
  const dismiss = (): void => tab.link.tell(tab.session, "Page.handleJavaScriptDialog", { accept: false });
  const onDialog = (): void => {
    if (tab.dialog?.type !== "beforeunload") dismiss();
  };
  if (tab.dialog) dismiss();
  tab.on("dialog", onDialog);
  return () => void tab.off("dialog", onDialog);
}

import type { FieldKinds } from "./secret-field-classifier.ts";
import type { Report } from "./watcher-messages.ts";

export interface FormWatcher {
  /** An ordinary field has taken input. */
  typedInto(field: HTMLInputElement, passwordFields: Element[]): void;
  /** A form is being submitted, or with none, a button or Enter has been pressed. */
  sent(form: Element | undefined, passwordFields: Element[]): void;
  /** Reports new hidden values, what the plain fields hold, and a form that has gone. */
  read(roots: (Document | ShadowRoot)[], passwordFields: Element[]): void;
}

/** Watches what a page holds outside its secret fields. It runs in the page: see `WatcherScript`. */
export function watchForms(kinds: FieldKinds, report: (report: Report) => void): FormWatcher {
  const MAX_VALUE = 4096;
  const MAX_HIDDEN = 256;
  /** A commit is often shown by its start. */
  const SHOWN_START = 7;
  const frameKey = Math.random().toString(36).slice(2);
  const reportedByElement = new WeakMap<Element, string>();
  /** Something was typed beside a password field since its form was last sent. */
  let isHeld = false;
  const keysByField = new WeakMap<Element, string>();
  let fieldCount = 0;

  function isNew(element: Element, value: string): boolean {
    const isKnown = (reportedByElement.get(element) ?? "") === value;
    reportedByElement.set(element, value);
    return !isKnown;
  }

  function reportPlain(field: HTMLInputElement): void {
    if (kinds.isPlain(field) && isNew(field, field.value))
      report({ is: "plainField", value: field.value.slice(0, MAX_VALUE) });
  }

  function shownText(root: Document | ShadowRoot): string {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    let text = "";
    while (walker.nextNode())
      if (!/^(script|style)$/.test(walker.currentNode.parentElement?.localName ?? ""))
        text += walker.currentNode.nodeValue;
    return text;
  }

  const isLinkedId = (value: string): boolean =>
    /^[\da-f-]{36}$/.test(value) && document.querySelector(`[href*="/${value}"], [action*="/${value}"]`) !== null;

  function reportHidden(root: Document | ShadowRoot): void {
    const fresh = Array.from(
      root.querySelectorAll<HTMLInputElement & HTMLMetaElement>("input[type=hidden i], meta[content]"),
    )
      .map((element) => ({
        element,
        value: (element.localName === "meta" ? element.content : element.value).slice(0, MAX_VALUE),
      }))
      .filter(({ element, value }) => /^\S{8,}$/.test(value) && /[\dA-Z]|\w{25}/.test(value) && isNew(element, value));
    if (fresh.length === 0) return;
    const shown = shownText(root);
    const values = new Map(fresh.map(({ element, value }) => [value, { name: element.name || element.id, value }]));
    const unshown = [...values.values()]
      .slice(0, MAX_HIDDEN)
      .filter(({ value }) => !shown.includes(value.slice(0, SHOWN_START)) && !isLinkedId(value));
    report({ is: "hidden", values: unshown });
  }

  function leave(): void {
    if (isHeld) report({ is: "formLeft" });
    isHeld = false;
  }

  return {
    typedInto(field, passwordFields) {
      reportPlain(field);
      const isBeside = (password: Element): boolean =>
        (password as HTMLInputElement).form === field.form && password.checkVisibility();
      if (!/^(text|email|tel)$/.test(field.type) || kinds.isPlain(field) || !passwordFields.some(isBeside)) return;
      // A page may replace the element as it is typed into, and keeps its name.
      const key = keysByField.get(field) ?? (field.name || field.id || String(fieldCount++));
      keysByField.set(field, key);
      isHeld = true;
      report({ is: "besidePassword", key: frameKey + key, value: field.value.slice(0, MAX_VALUE) });
    },
    sent(form, passwordFields) {
      const fields = passwordFields as HTMLInputElement[];
      if (fields.some((field) => (form ? field.form === form : !field.form && field.value !== ""))) leave();
    },
    read(roots, passwordFields) {
      for (const root of roots) {
        reportHidden(root);
        for (const field of kinds.plainIn(root)) reportPlain(field);
      }
      if (isHeld && !passwordFields.some((field) => field.checkVisibility())) leave();
    },
  };
}

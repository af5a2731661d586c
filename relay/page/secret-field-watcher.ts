import type { SecretKind } from "../../protocol/log-line-schemas.ts";
import type { FieldKinds } from "./secret-field-classifier.ts";
import type { FormWatcher } from "./hidden-and-login-field-watcher.ts";
import type { FieldValue, Focus, Report, ShownField } from "./watcher-messages.ts";

export interface FieldWatcher {
  listen(): void;
  /** Reports what the secret fields hold as final: the page is loading, or about to leave. */
  readAll(): void;
  /** The ordinary field that the latest key went down in, and the text that the key put there. */
  lastKey(): { field: Element | undefined; text: string };
  /** The kind of the focused field, or an element that may hide it in a frame or a closed shadow root. */
  focus(root?: Document | ShadowRoot): Focus | Element;
  judge(element: Element): Focus;
  adopt(root: ShadowRoot): void;
  /** Reports what the secret fields hold, and counts the `input` elements that it can see. */
  read(): number;
  /** Empties the secret fields, once it has reported what they hold. */
  empty(): void;
  see(): ShownField[];
  roots(): Iterable<ShadowRoot>;
}

/** Finds a frame's secret fields and reports their values. It runs in the page: see `WatcherScript`. */
export function watchFields(
  kinds: FieldKinds,
  forms: FormWatcher,
  selectors: readonly string[],
  report: (report: Report) => void,
  onShadowRoot: (root: ShadowRoot) => void,
): FieldWatcher {
  const FIELDS = ["input", "textarea", "[contenteditable]", ...selectors].join();
  const MAX_REMEMBERED = 1000;
  const frameKey = Math.random().toString(36).slice(2);

  /** Every field once seen as secret, so that "show password" changes nothing. */
  const stateByField = new WeakMap<
    Element,
    { key: string; kind: SecretKind; value: string; settled: boolean; isFilled: boolean }
  >();
  /** The latest of them, held on to because a script may take a field out of the document before it is read. */
  const recentFields = new Set<Element>();
  const roots = new Set<ShadowRoot>();
  const rootByHost = new WeakMap<Element, ShadowRoot>();
  let fieldCount = 0;

  const isTextControl = (element: Element): element is HTMLInputElement =>
    element.localName === "input" || element.localName === "textarea";

  const valueOf = (field: Element): string =>
    isTextControl(field) || field.localName === "select" ? (field as HTMLInputElement).value : field.textContent;

  function remember(field: Element, kind: SecretKind): void {
    if (stateByField.has(field)) return;
    stateByField.set(field, { key: frameKey + fieldCount++, kind, value: "", settled: true, isFilled: false });
    recentFields.add(field);
    for (const oldest of recentFields)
      if (recentFields.size > MAX_REMEMBERED) recentFields.delete(oldest);
      else break;
    report({ is: "secretField" });
  }

  function noteChanges(records: MutationRecord[]): void {
    for (const { target, attributeName, oldValue } of records) {
      const kind = isTextControl(target as Element) && kinds.ofAttribute(attributeName, oldValue);
      if (kind && !kinds.isPlain(target as Element)) remember(target as Element, kind);
    }
  }
  const attributes = new MutationObserver(noteChanges);

  function isSecret(field: Element, isInUse = true): boolean {
    noteChanges(attributes.takeRecords());
    const kind = stateByField.get(field)?.kind ?? kinds.of(field, isInUse);
    if (kind) remember(field, kind);
    return kind !== undefined;
  }

  /** A link's query is the one place where a script can have text encoded in the page's own character set. */
  function asSubmitted(value: string): { bytes?: string } {
    if (document.characterSet === "UTF-8") return {};
    const link = document.createElement("a");
    const bytes = value.replace(/\P{ASCII}+/gu, (run) => {
      link.href = `http://a/?${run}`;
      return link.search.slice(1).replace(/%(..)/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
    });
    return bytes === value ? {} : { bytes };
  }

  function ownPaths(value: string): { paths?: string } {
    const source = /^[a-z\d]{3,12}$/i.test(value) ? document.documentElement.outerHTML : "";
    if (!source.includes(`/${value}`)) return {};
    return { paths: [...new Set(source.match(new RegExp(`\\w{0,40}/${value}\\b`, "g")))].slice(0, 64).join(" ") };
  }

  /** `settled` is false while a key at a time may still be adding to the value. */
  function reportValues(fields: Iterable<Element>, settled: boolean): void {
    const values: FieldValue[] = [];
    const emptied: string[] = [];
    for (const field of fields) {
      const state = stateByField.get(field);
      if (!state) continue;
      const { key, kind } = state;
      const value = valueOf(field);
      if (value !== state.value || (settled && !state.settled)) {
        const grewByOneKey = Array.from(value).slice(0, -1).join("") === state.value;
        state.value = value;
        state.settled = settled || !grewByOneKey;
        const named = { key, kind, value, names: kinds.namesOf(field), ...ownPaths(value) };
        if (value !== "")
          values.push(state.settled ? { ...named, ...asSubmitted(value) } : { ...named, mayGrow: true });
        state.isFilled ||= value !== "";
      }
      if (!state.isFilled || (value !== "" && field.isConnected)) continue;
      state.isFilled = false;
      emptied.push(key);
    }
    if (values.length + emptied.length > 0) report({ is: "values", values: [...values, ...joined(values)], emptied });
  }

  /** A code or a card number may be spread over a row of boxes, and is sent whole. */
  function joined(changed: FieldValue[]): FieldValue[] {
    const last = changed.findLast(({ kind }) => kind === "code" || kind === "card");
    const boxes = [...recentFields].filter(
      (field) => field.isConnected && stateByField.get(field)?.kind === last?.kind,
    );
    const size = boxes.find((box) => stateByField.get(box)?.key === last?.key)?.getAttribute("maxlength");
    const parts = boxes.filter((box) => box.getAttribute("maxlength") === size).map(valueOf);
    const isRow = parts.length >= 3 && parts.every((part) => part !== "" && part.length <= 6);
    return last && isRow ? [{ key: `${frameKey}row`, kind: last.kind, value: parts.join(""), names: [] }] : [];
  }

  /** Finds the secret fields under `root`, and on a deep scan the open shadow roots and same-origin frames too. */
  function scan(root: Document | ShadowRoot, deep: boolean): void {
    for (const field of root.querySelectorAll(FIELDS)) isSecret(field, false);
    if (!deep) return;
    for (const element of root.querySelectorAll("*")) {
      const shadow = shadowOf(element);
      if (shadow && element.ownerDocument === document) adopt(shadow);
      else if (shadow) scan(shadow, true);
      const inner = element.localName === "iframe" && (element as HTMLIFrameElement).contentDocument;
      if (inner) scan(inner, true);
    }
  }

  function readAll(deep: boolean, settled: boolean): void {
    scan(document, deep);
    for (const root of roots) {
      if (root.isConnected) scan(root, deep);
      else roots.delete(root);
    }
    reportValues(recentFields, settled);
    forms.read([document, ...roots], passwordFields());
  }

  // A form's controls can shadow its properties by name, in any world; a form is never a shadow host.
  const shadowOf = (element: Element): ShadowRoot | null =>
    element.localName === "form" || typeof element.localName !== "string"
      ? null
      : (element.shadowRoot ?? rootByHost.get(element) ?? null);

  /** The ordinary field that the key in hand went down in. */
  let keyField: Element | undefined;
  /** What it put into that field, which is what two probes would ask. It goes with the report of the key's release. */
  let plainText = "";

  function notePlainKey(event: Event, field: Element): void {
    if (!event.isTrusted || !isTextControl(field)) return;
    const isKeysText = event instanceof InputEvent && event.inputType === "insertText" && field === keyField;
    keyField = event.type === "keydown" ? field : undefined;
    plainText = isKeysText ? (event.data ?? "") : "";
  }

  const passwordFields = (): Element[] =>
    [...recentFields].filter((field) => field.isConnected && stateByField.get(field)?.kind === "password");

  const sendsWithoutForm = (event: Event): boolean =>
    event instanceof KeyboardEvent
      ? event.key === "Enter"
      : event.type === "click" &&
        event
          .composedPath()
          .some(
            (node) =>
              node instanceof HTMLElement &&
              node.localName !== "form" &&
              node.matches?.("button, [role=button], [type=submit], [type=button]"),
          );

  function onFieldEvent(event: Event): void {
    const path = event.composedPath();
    for (const node of path) if (node instanceof ShadowRoot) adopt(node);
    if (event.type === "formdata" || event.type === "submit") {
      readAll(true, true);
      return event.type === "submit" ? forms.sent(path[0] as Element, passwordFields()) : undefined;
    }
    if (sendsWithoutForm(event)) {
      reportValues(recentFields, true);
      forms.sent(undefined, passwordFields());
    }
    if (event.type === "click") return;
    // A press may be on "show password", so look at the fields before it is handled.
    if (event.type === "pointerdown") return readAll(false, false);
    const field = path[0];
    if (!(field instanceof Element)) return;
    // A script may have made the form since the page loaded.
    if (event.type === "focusin")
      for (const other of (field.getRootNode() as Document).querySelectorAll("input[type=password]")) isSecret(other);
    if (!isSecret(field)) {
      if (event.type === "input" && isTextControl(field)) forms.typedInto(field, passwordFields());
      return notePlainKey(event, field);
    }
    keyField = undefined;
    plainText = "";
    const state = stateByField.get(field);
    if (state && event.type !== "focusin" && event.type !== "change")
      report({
        is: "secretInput",
        kind: state.kind,
        changed: event.type === "input",
        leaves: event instanceof KeyboardEvent && /^(Enter|Tab|Escape)$/.test(event.key),
      });
    if (state && event instanceof InputEvent && event.type === "input" && event.inputType.startsWith("delete")) {
      // What is left is the start of a known secret, and is no secret itself until it is submitted.
      if (isTextControl(field) && state.value.startsWith(field.value))
        Object.assign(state, { value: field.value, settled: false });
    }
    reportValues([field], event.type === "change");
  }

  function listenOn(root: Document | ShadowRoot, target: EventTarget): void {
    attributes.observe(root, { subtree: true, attributeFilter: ["type", "autocomplete"], attributeOldValue: true });
    for (const type of ["focusin", "pointerdown", "click", "keydown", "input", "change", "submit", "formdata"]) {
      target.addEventListener(type, onFieldEvent, { capture: true, passive: true });
    }
  }

  function adopt(root: ShadowRoot): void {
    if (roots.has(root)) return;
    roots.add(root);
    rootByHost.set(root.host, root);
    listenOn(root, root);
    onShadowRoot(root);
  }

  const judge = (element: Element): Focus => {
    if (isSecret(element)) return "secret";
    const isPage = element === document.body || element === document.documentElement;
    return isPage && !(element as HTMLElement).isContentEditable ? "nothing" : "ordinary";
  };

  const watcher: FieldWatcher = {
    listen: () => listenOn(document, window),
    readAll: () => readAll(true, true),
    lastKey: () => ({ field: keyField, text: plainText }),
    roots: () => roots,
    adopt,
    judge,
    focus(root = document) {
      if (root instanceof ShadowRoot) adopt(root);
      const element = root.activeElement;
      if (!element) return root instanceof ShadowRoot ? judge(root.host) : "nothing";
      if (isTextControl(element)) return judge(element);
      if (selectors.length > 0 && isSecret(element)) return "secret";
      const shadow = shadowOf(element);
      return shadow ? watcher.focus(shadow) : element;
    },
    read() {
      readAll(true, false);
      return [document, ...roots].reduce((count, root) => count + root.querySelectorAll("input").length, 0);
    },
    empty() {
      readAll(true, true);
      for (const field of recentFields) {
        if (!isTextControl(field) || field.value === "" || /^(hidden|radio|checkbox)$/.test(field.type)) continue;
        field.removeAttribute("value");
        field.value = "";
        // A framework keeps the value too, and would put it back.
        field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
      }
    },
    see() {
      const shown = [document, ...roots]
        .flatMap((root) => [...root.querySelectorAll(FIELDS)])
        // A blank field shows nothing, and styles are slow to ask for on a page of thousands.
        .filter((field) => valueOf(field) !== "" || field.hasAttribute("placeholder"))
        .filter((field) => !/^(password|hidden)$/.test((field as HTMLInputElement).type) && !kinds.isMasked(field));
      return shown.map((field) => ({
        field,
        texts: [valueOf(field), field.getAttribute("placeholder") ?? ""],
        isSecret: isSecret(field, false) && valueOf(field) !== "",
      }));
    },
  };
  return watcher;
}

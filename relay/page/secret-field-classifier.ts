import type { SecretKind } from "../../protocol/log-line-schemas.ts";
import type { Vocabulary } from "../../protocol/redact/vocabulary.ts";
import type { Selectors } from "./watcher-messages.ts";

export interface FieldKinds {
  /** `undefined` for an ordinary field. Labels are slow to find, so they are read for a field in use or changed. */
  of(field: Element, isInUse: boolean): SecretKind | undefined;
  /** The kind that this value of `type` or `autocomplete` gives a field. */
  ofAttribute(name: string | null, value: string | null): SecretKind | undefined;
  isMasked(field: Element): boolean;
  /** The user has said that it is no secret. */
  isPlain(field: Element): boolean;
  plainIn(root: Document | ShadowRoot): HTMLInputElement[];
  /** The field's name, its id, and each text that labels it. */
  namesOf(field: Element): string[];
}

/** Says which fields are secret. It runs in the page: see `WatcherScript`. */
export function fieldKinds(selectors: Selectors, vocabulary: Vocabulary): FieldKinds {
  const BY_AUTOCOMPLETE: [SecretKind, RegExp][] = [
    ["password", /password/i],
    ["code", /one-time-code/i],
    ["card", /cc-number|cc-csc/i],
  ];
  const MAX_NAME = 200;
  const MAX_LOOSE_LABEL = 60;
  const MAX_LABEL_DEPTH = 3;
  const NO_LABEL = "input, textarea, select, button, a, h1, script, style";

  const texts = (names: (string | null | undefined)[]): string[] =>
    names.flatMap((name) => name?.trim().slice(0, MAX_NAME) || []);
  const matches = (field: Element, list: readonly string[]): boolean =>
    list.some((selector) => Element.prototype.matches.call(field, selector));

  function ariaLabelsOf(element: Element): (string | null | undefined)[] {
    const root = element.getRootNode() as Partial<Document>;
    const ids = element.getAttribute("aria-labelledby")?.split(/\s+/);
    return [element.getAttribute("aria-label"), ids?.map((id) => root.getElementById?.(id)?.textContent).join(" ")];
  }

  const keysOf = (field: Element): string[] => texts([field.getAttribute("name"), field.getAttribute("id")]);

  function labelsOf(field: Element, withElements = true): string[] {
    const elements = withElements ? ((field as HTMLInputElement).labels ?? []) : [];
    const attributes = [field.getAttribute("placeholder"), field.getAttribute("title")];
    return texts([...Array.from(elements, (label) => label.textContent), ...ariaLabelsOf(field), ...attributes]);
  }

  /** Many forms put a label before its field, in a cell or a block, with nothing that ties the two. */
  function textBefore(field: Element): string[] {
    for (let at: Node | null = field, depth = 0; at && depth < MAX_LABEL_DEPTH; at = at.parentNode, depth++) {
      let before = at.previousSibling;
      while (
        before &&
        (before.nodeType === Node.COMMENT_NODE ||
          before.nodeName === "BR" ||
          (before.nodeType === Node.TEXT_NODE && !before.nodeValue?.trim()))
      )
        before = before.previousSibling;
      if (!before) continue;
      const isLabel = !(before instanceof Element) || !(before.matches(NO_LABEL) || before.querySelector(NO_LABEL));
      return isLabel && (before.textContent ?? "").length <= MAX_LOOSE_LABEL ? texts([before.textContent]) : [];
    }
    return [];
  }

  function byNames(field: HTMLInputElement, withLabels: boolean): SecretKind | undefined {
    const isShort = field.maxLength > 0 && field.maxLength <= 8;
    // A row of boxes has one label for them all.
    const group = isShort && field.closest("fieldset, [role=group]");
    const grouped = group ? texts([...ariaLabelsOf(group), group.querySelector("legend")?.textContent]) : [];
    const asWords = (name: string): string => vocabulary.asWords(name.replace(/[(（].*?[)）]/g, " "));
    const labels = [...labelsOf(field, withLabels), ...grouped];
    const loose = withLabels && !field.labels?.length && !ariaLabelsOf(field).some(Boolean) ? textBefore(field) : [];
    const words = [...labels, ...keysOf(field), ...loose].map(asWords);
    if (labels.some((label) => vocabulary.has("answer", vocabulary.asWords(/[(（](.*?)[)）]/.exec(label)?.[1] ?? ""))))
      return "other";
    // What a visitor reads comes first, so "Pin board name" is ordinary whatever its id.
    for (const text of words) {
      const kind = vocabulary.secretKindOf(text);
      if (kind) return kind === "token" ? "other" : kind;
      if (field.type !== "password" && (kind === null || vocabulary.has("user", text))) return undefined;
    }
    // A bare "Code" is as likely a coupon, unless it is made for a few digits or holds them.
    const isBareCode =
      (isShort || /^\d{4,8}$/.test(field.value)) && words.some((text) => vocabulary.has("bareCode", text));
    return isBareCode && !words.some((text) => vocabulary.has("about", text) || vocabulary.has("goods", text))
      ? "code"
      : undefined;
  }

  const isMasked = (field: Element): boolean =>
    !/^(none|)$/.test(getComputedStyle(field).getPropertyValue("-webkit-text-security"));
  const isPlain = (field: Element): boolean => matches(field, selectors.plain);

  function ofAttribute(name: string | null, value: string | null): SecretKind | undefined {
    if (name === "type") return /^password$/i.test(value ?? "") ? "password" : undefined;
    return BY_AUTOCOMPLETE.find(([, pattern]) => pattern.test(value ?? ""))?.[0];
  }

  function of(field: Element, isInUse: boolean): SecretKind | undefined {
    const input = field as HTMLInputElement;
    const type = field.localName === "input" || field.localName === "textarea" ? input.type : "";
    if (/^(checkbox|radio|submit|button|reset|image|file|range|color)$/.test(type) || isPlain(field)) return undefined;
    const takesText = type !== "" || input.isContentEditable === true;
    const needsLabels = isInUse || type === "password";
    const hasNames =
      takesText && /^(text|textarea|tel|number|password|)$/.test(type) && (needsLabels || Boolean(input.value));
    // A name or an id that says so is checked against the labels, which may say otherwise.
    const named =
      hasNames && (needsLabels || input.value !== input.defaultValue || byNames(input, false) !== undefined);
    return (
      (takesText ? ofAttribute("autocomplete", field.getAttribute("autocomplete")) : undefined) ??
      (named ? byNames(input, true) : undefined) ??
      ofAttribute("type", type) ??
      (matches(field, selectors.secret) || (takesText && isMasked(field)) ? "other" : undefined)
    );
  }

  return {
    of,
    ofAttribute,
    isMasked,
    isPlain,
    plainIn: (root) =>
      selectors.plain.length > 0 ? [...root.querySelectorAll<HTMLInputElement>("input, textarea")].filter(isPlain) : [],
    namesOf: (field) => [...keysOf(field), ...labelsOf(field)],
  };
}

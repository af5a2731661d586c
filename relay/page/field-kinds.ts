import type { SecretKind } from "../../protocol/lines.ts";

export interface FieldKinds {
  /** `undefined` for an ordinary field. Labels are slow to find, so they are read for a field in use or changed. */
  of(field: Element, isInUse: boolean): SecretKind | undefined;
  /** The kind that this value of `type` or `autocomplete` gives a field. */
  ofAttribute(name: string | null, value: string | null): SecretKind | undefined;
  isMasked(field: Element): boolean;
  /** The field's name, its id, and each text that labels it. */
  namesOf(field: Element): string[];
}

/** Says which fields are secret. It runs in the page: see `WatcherScript`. */
export function fieldKinds(selectors: readonly string[]): FieldKinds {
  const BY_AUTOCOMPLETE: [SecretKind, RegExp][] = [
    ["password", /password/i],
    ["code", /one-time-code/i],
    ["card", /cc-number|cc-csc/i],
  ];
  const BY_WORDS: [SecretKind, RegExp][] = [
    [
      "card",
      /\b(cvv|cvc|csc|ccv)\b|\b(card|cc) ?(num|number|no|code|verification|security)\b|\b(credit|debit) ?card$|^card #/,
    ],
    ["code", /\b([th]?otp|2 ?fa|mfa|passcode|two ?(factor|step)|one ?time ?(code|pass\w*|pin|token))(code)?\b/],
    [
      "code",
      /\b(verif\w*|security|auth(enticat\w+)?|sms|login|sign ?in|confirmation|access|recovery|backup|digit|pin|e ?mail|reset|activation) ?code\b|^(sms )?verification$/,
    ],
    ["code", /\bcode (that )?(we |was )?(sent|texted|emailed|from (your|the) (auth|app|phone|e ?mail|sms))/],
    // At the end, since "Token name" and "Password hint" are ordinary.
    ["password", /^(\w+ ){0,3}(pass(word|wd|phrase)|pwd)( again| confirm\w*)?$/],
    ["other", /^(\w+ ){0,3}(pin|secret|token|(api|secret|private|access) ?key)$/],
  ];
  const NAMES_USER = /^(your )?(e ?mail|user ?name)( address)?( (to|for) .*)?$/;
  const OTHER_CODE = /\b(promo\w*|coupon|discount|voucher|gift|referral|post\w*|zip|area|country|product|item)\b/;
  const MAX_NAME = 200;

  const first = (patterns: [SecretKind, RegExp][], texts: string[]): SecretKind | undefined =>
    patterns.find(([, pattern]) => texts.some((text) => pattern.test(text)))?.[0];

  const asWords = (name: string): string =>
    name
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .toLowerCase()
      .replace(/\(.*?\)|(?<=[a-z])\d+\b|[^\p{L}\d#]/gu, " ")
      .replace(/ +/g, " ")
      .trim();

  function ariaLabelsOf(element: Element): (string | null | undefined)[] {
    const root = element.getRootNode() as Partial<Document>;
    const ids = element.getAttribute("aria-labelledby")?.split(/\s+/);
    return [element.getAttribute("aria-label"), ids?.map((id) => root.getElementById?.(id)?.textContent).join(" ")];
  }

  function namesOf(field: Element, withLabels = true): string[] {
    const names: (string | null | undefined)[] = ["name", "id", "placeholder", "title"].map((name) =>
      field.getAttribute(name),
    );
    names.push(...ariaLabelsOf(field));
    if (withLabels) names.push(...Array.from((field as HTMLInputElement).labels ?? [], (label) => label.textContent));
    return names.flatMap((name) => name?.trim().slice(0, MAX_NAME) || []);
  }

  function byNames(field: HTMLInputElement, withLabels: boolean): SecretKind | undefined {
    const names = namesOf(field, withLabels);
    const isShort = field.maxLength > 0 && field.maxLength <= 8;
    // A row of boxes has one label for them all.
    const group = isShort && field.closest("fieldset, [role=group]");
    if (group)
      names.push(...[...ariaLabelsOf(group), group.querySelector("legend")?.textContent].flatMap((text) => text ?? []));
    const words = names.map(asWords);
    if (field.type !== "password" && words.some((text) => NAMES_USER.test(text))) return undefined;
    // A bare "Code" is as likely a coupon, unless it is made for a few digits or holds them.
    const isFewDigits = isShort || /^\d{4,8}$/.test(field.value);
    const isBareCode = isFewDigits && words.some((text) => /^(enter )?(the |your )?code$/.test(text));
    return first(BY_WORDS, words) ?? (isBareCode && !words.some((text) => OTHER_CODE.test(text)) ? "code" : undefined);
  }

  const isMasked = (field: Element): boolean =>
    !/^(none|)$/.test(getComputedStyle(field).getPropertyValue("-webkit-text-security"));

  const ofAttribute = (name: string | null, value: string | null): SecretKind | undefined =>
    name === "type"
      ? /^password$/i.test(value ?? "")
        ? "password"
        : undefined
      : first(BY_AUTOCOMPLETE, [value ?? ""]);

  function of(field: Element, isInUse: boolean): SecretKind | undefined {
    const input = field as HTMLInputElement;
    const type = field.localName === "input" || field.localName === "textarea" ? input.type : "";
    if (/^(checkbox|radio|submit|button|reset|image|file|range|color)$/.test(type)) return undefined;
    const takesText = type !== "" || input.isContentEditable === true;
    const needsLabels = isInUse || type === "password";
    const hasNames = /^(text|tel|number|password)$/.test(type) && (needsLabels || input.value !== "");
    return (
      (takesText ? ofAttribute("autocomplete", field.getAttribute("autocomplete")) : undefined) ??
      (hasNames ? byNames(input, needsLabels || input.value !== input.defaultValue) : undefined) ??
      ofAttribute("type", type) ??
      (selectors.some((selector) => Element.prototype.matches.call(field, selector)) || (takesText && isMasked(field))
        ? "other"
        : undefined)
    );
  }

  return { of, ofAttribute, isMasked, namesOf: (field) => namesOf(field) };
}

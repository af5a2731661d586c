import { asString, type JsonObject } from "../../common/json.ts";

/** What a typing command does, as far as secrets go. */
export interface Typing {
  /**
   * `character` may put text into a field. `named` is a key such as Backspace. `control` is Enter, Tab or Escape,
   * which always keep their name.
   */
  kind: "character" | "named" | "control";
  text: string;
  /** A key going up. */
  release: boolean;
  /** One command both presses the key and types its text. */
  isWholeKey?: true;
  /** Ties a release to its press. */
  key: string;
}

export function typingOf(method: string, params: JsonObject): Typing | undefined {
  const text = asString(params.text) ?? "";
  if (method === "Input.insertText" || method === "Input.imeSetComposition") {
    return { kind: "character", text, release: false, key: "" };
  }
  if (method !== "Input.dispatchKeyEvent") return undefined;

  const name = asString(params.key) ?? "";
  const typesNothing = /^[\r\n\t]?$/.test(text) && /^[\r\n\t]?$/.test(asString(params.unmodifiedText) ?? "");
  const isNamed = typesNothing && /^[A-Z][A-Za-z0-9]+$/.test(name) && !/^(Unidentified|Process|Dead)$/.test(name);
  const kind = !isNamed ? "character" : /^(Enter|Tab|Escape)$/.test(name) ? "control" : "named";
  const key = asString(params.code) || name || JSON.stringify(params.windowsVirtualKeyCode ?? "");
  const isWholeKey = params.type === "keyDown" && !isNamed && text !== "";
  return { kind, text: isNamed ? "" : text, release: params.type === "keyUp", key, ...(isWholeKey && { isWholeKey }) };
}

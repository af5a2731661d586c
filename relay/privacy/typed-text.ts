import type { Typing } from "./keys.ts";
import type { Verdict } from "./typing-check.ts";

const MAX_CHARACTERS = 2 * 1024 * 1024;

/** What one call's commands typed, and what the checks made of it. */
export class TypedText {
  readonly #textByVerdict: Record<Verdict, string> = { clean: "", secret: "", doubt: "", echo: "" };
  readonly #verdicts = new Set<Verdict>();
  /** Each text that was withheld. Keys in a row make one. */
  readonly #withheld: string[] = [];
  #lastWasWithheldKey = false;
  #cleanKeys = "";
  #characters = 0;
  #checks: Promise<unknown> = Promise.resolve();
  #recorded: Promise<unknown> = Promise.resolve();

  /** Settles once every focus check so far has come back. */
  get checked(): Promise<unknown> {
    return this.#checks;
  }

  /** Settles once every verdict so far is in. */
  get decided(): Promise<unknown> {
    return this.#recorded;
  }

  /** It had a typing command of its own, and every one came back clean. */
  get isClean(): boolean {
    return this.#verdicts.size === 1 && this.#verdicts.has("clean");
  }

  /** It had a typing command of its own, and every check came to a verdict. */
  get isCertain(): boolean {
    return this.#verdicts.size > 0 && !this.#verdicts.has("doubt") && !this.#verdicts.has("echo");
  }

  get isOneKey(): boolean {
    return this.#characters === 1;
  }

  found(verdict: Verdict): boolean {
    return this.#verdicts.has(verdict);
  }

  /** Verdicts are taken in the order of their commands, so that keys add up to the text they typed. */
  add(typing: Typing, keyName: string, verdict: Promise<Verdict>, checked?: Promise<unknown>): void {
    this.#characters += typing.text.length;
    const text = this.#characters > MAX_CHARACTERS ? "" : typing.text;
    if (checked) this.#checks = this.#checks.then(() => checked);
    this.#recorded = this.#recorded.then(async () => {
      const found = await verdict;
      this.#verdicts.add(text === typing.text ? found : "doubt");
      this.#textByVerdict[found] += text;
      const isWithheldKey = found !== "clean" && text.length === 1;
      const start = isWithheldKey && this.#lastWasWithheldKey ? this.#withheld.pop() : "";
      if (found !== "clean" && text !== "") this.#withheld.push(`${start}${text}`);
      this.#lastWasWithheldKey = isWithheldKey;
      if (found === "clean" && typing.kind !== "character" && !this.#cleanKeys.includes(keyName)) {
        this.#cleanKeys = `${this.#cleanKeys} ${keyName}`.slice(-1024);
      }
    });
  }

  wasTyped(text: string, verdict: Verdict): boolean {
    return (
      this.#textByVerdict[verdict].includes(text) || (verdict === "clean" && this.#cleanKeys.split(" ").includes(text))
    );
  }

  /** Whether `text` is, or has in it, something typed that was withheld. */
  touchesWithheld(text: string): boolean {
    return this.withheld.some((typed) => typed.includes(text) || text.includes(typed));
  }

  get withheld(): readonly string[] {
    return this.#withheld;
  }
}

import type { Typing } from "./classify-keystroke.ts";
import type { Destination } from "./typing-check.ts";

const MAX_CHARACTERS = 2 * 1024 * 1024;

/** What one call's commands typed, and what the checks made of it. */
export class CallTypingRecord {
  readonly #textByDestination: Record<Destination, string> = { clean: "", secret: "", doubt: "", echo: "" };
  readonly #destinations = new Set<Destination>();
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

  /** Settles once the destination of every text so far is known. */
  get decided(): Promise<unknown> {
    return this.#recorded;
  }

  /** The call had a typing command of its own, and every check came back clean. */
  get isClean(): boolean {
    return this.#destinations.size === 1 && this.#destinations.has("clean");
  }

  /** The call had a typing command of its own, and no check was left in doubt. */
  get isCertain(): boolean {
    return this.#destinations.size > 0 && !this.#destinations.has("doubt") && !this.#destinations.has("echo");
  }

  get isEmpty(): boolean {
    return this.#characters === 0;
  }

  get isOneKey(): boolean {
    return this.#characters === 1;
  }

  found(destination: Destination): boolean {
    return this.#destinations.has(destination);
  }

  /** Destinations are taken in the order of their commands, so that keys add up to the text they typed. */
  add(typing: Typing, keyName: string, destination: Promise<Destination>, checked?: Promise<unknown>): void {
    this.#characters += typing.text.length;
    const text = this.#characters > MAX_CHARACTERS ? "" : typing.text;
    if (checked) this.#checks = this.#checks.then(() => checked);
    this.#recorded = this.#recorded.then(async () => {
      const found = await destination;
      this.#destinations.add(text === typing.text ? found : "doubt");
      this.#textByDestination[found] += text;
      const isWithheldKey = found !== "clean" && text.length === 1;
      const start = isWithheldKey && this.#lastWasWithheldKey ? this.#withheld.pop() : "";
      if (found !== "clean" && text !== "") this.#withheld.push(`${start}${text}`);
      this.#lastWasWithheldKey = isWithheldKey;
      if (found === "clean" && typing.kind !== "character" && !this.#cleanKeys.includes(keyName)) {
        this.#cleanKeys = `${this.#cleanKeys} ${keyName}`.slice(-1024);
      }
    });
  }

  wasTyped(text: string, destination: Destination): boolean {
    return (
      this.#textByDestination[destination].includes(text) ||
      (destination === "clean" && this.#cleanKeys.split(" ").includes(text))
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

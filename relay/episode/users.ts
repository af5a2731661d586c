import { hash, randomBytes } from "node:crypto";
import { OpError } from "../../protocol/errors.ts";

export interface User {
  readonly name: string;
  readonly token: string;
  /** Confined to a browser context of its own. */
  readonly isolated: boolean;
}

export function newToken(): string {
  return randomBytes(24).toString("hex");
}

/** The CDP users. A user keeps its token for as long as the relay runs. */
export class Users {
  readonly #limit: number;
  readonly #onToken: (token: string) => void;
  readonly #usersByName = new Map<string, User>();
  /** By digest, so that the time a look-up takes says nothing about any token. */
  readonly #usersByDigest = new Map<string, User>();

  constructor(limit: number, onToken: (token: string) => void) {
    this.#limit = limit;
    this.#onToken = onToken;
  }

  register(name: string, isolated: boolean | undefined): User {
    const known = this.#usersByName.get(name);
    if (known && isolated !== undefined && known.isolated !== isolated) {
      throw new OpError("invalid_argument", `this user exists and is ${known.isolated ? "" : "not "}isolated`);
    }
    if (known) return known;
    if (this.#usersByName.size >= this.#limit)
      throw new OpError("limit_exceeded", `there are ${this.#limit} users already`);
    const user = { name, token: newToken(), isolated: isolated ?? false };
    this.#onToken(user.token);
    this.#usersByName.set(name, user);
    this.#usersByDigest.set(hash("sha256", user.token), user);
    return user;
  }

  byName(name: string): User | undefined {
    return this.#usersByName.get(name);
  }

  byToken(token: string): User | undefined {
    return this.#usersByDigest.get(hash("sha256", token));
  }
}

import Type from "typebox";

const Maybe = Type.Optional;
const closed = { additionalProperties: false };

/** A name, `*.` and a name, or an address, with or without a port. */
const HOST = "^(\\[[0-9A-Fa-f:.]+\\]|(\\*\\.)?[^\\s/:*@?#\\[\\];,<>\\\\%]+)(:\\d{1,5})?$";

const Rule = Type.Object(
  {
    name: Type.String({ minLength: 1, maxLength: 256 }),
    when: Type.String({ minLength: 1, description: "CEL over role, tool, args, acts and url" }),
    // oxlint-disable-next-line unicorn/no-thenable -- it is the file format's own key, and never a function
    then: Type.Enum(["allow", "deny", "ask"]),
  },
  closed,
);

const RequestRuleSchema = Type.Object(
  {
    name: Rule.properties.name,
    when: Type.String({ minLength: 1, description: "CEL over method, url, host, path, body, role and tool" }),
    // oxlint-disable-next-line unicorn/no-thenable -- it is the file format's own key, and never a function
    then: Type.Enum(["allow", "deny", "ask", "stub"]),
    response: Maybe(
      Type.Object(
        {
          status: Maybe(Type.Integer({ minimum: 200, maximum: 599 })),
          content_type: Maybe(Type.String({ minLength: 1, maxLength: 256 })),
          body: Maybe(Type.String()),
        },
        { ...closed, description: "What a stub answers. Default: 200, with {} as JSON" },
      ),
    ),
  },
  closed,
);

export const PolicySchema = Type.Object(
  {
    $schema: Maybe(Type.String()),
    hosts: Maybe(
      Type.Array(Type.String({ pattern: HOST }), { description: "The browser may reach these and no others" }),
    ),
    roles: Maybe(
      Type.Record(Type.String(), Type.Array(Type.String({ minLength: 1 })), {
        description: "The tools that each role holds. A name may end in *. A role not named holds none",
      }),
    ),
    trust_claimed_roles: Maybe(
      Type.Boolean({ description: "Take a caller's word for its role. Otherwise a token or mcp --role must bind it" }),
    ),
    rules: Maybe(Type.Array(Rule, { description: "The first that matches decides. No match allows" })),
    requests: Maybe(Type.Array(RequestRuleSchema, { description: "The same for each request that the browser sends" })),
  },
  closed,
);

export type Policy = Type.Static<typeof PolicySchema>;
export type RequestRule = Type.Static<typeof RequestRuleSchema>;
export type PolicyRule = Type.Static<typeof Rule>;

/** A policy that cannot be used. `path` leads to the place in it. */
export class PolicyError extends Error {
  override readonly name = "PolicyError";
  readonly path: (string | number)[];

  constructor(path: (string | number)[], message: string) {
    super(message);
    this.path = path;
  }
}

interface HostPattern {
  /** As a URL has it: lower case, and in Punycode. */
  name: string;
  subdomains: boolean;
  port: number | undefined;
}

const DEFAULT_PORTS: Record<string, number | undefined> = { "http:": 80, "ws:": 80, "https:": 443, "wss:": 443 };

/** A policy's `hosts`. */
export class HostList {
  readonly #patterns: HostPattern[];

  constructor(hosts: readonly string[]) {
    this.#patterns = hosts.map((host, index) => {
      const [, name = "", star, port] = new RegExp(HOST).exec(host) ?? [];
      const url = `http://${name.slice(star?.length)}${port ?? ""}`;
      if (!URL.canParse(url)) throw new PolicyError(["hosts", index], `"hosts.${index}" is no host name or address`);
      return { name: new URL(url).hostname, subdomains: Boolean(star), port: port ? Number(port.slice(1)) : undefined };
    });
  }

  /** In one spelling, which is also that of Chromium's proxy bypass rules. */
  get patterns(): string[] {
    return this.#patterns.map(
      ({ name, subdomains, port }) => `${subdomains ? "*." : ""}${name}${port === undefined ? "" : `:${port}`}`,
    );
  }

  /** True of a URL that reaches no host at all. */
  allows(url: string): boolean {
    if (!URL.canParse(url)) return true;
    const { protocol, hostname, port } = new URL(url);
    const usual = DEFAULT_PORTS[protocol];
    return (
      usual === undefined ||
      this.#patterns.some(
        (pattern) =>
          (pattern.subdomains ? hostname.endsWith(`.${pattern.name}`) : hostname === pattern.name) &&
          (pattern.port === undefined || pattern.port === Number(port || usual)),
      )
    );
  }
}

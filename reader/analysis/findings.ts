import { count, ISOLATE_ROLES } from "../log/describe-lines.ts";

/** Each kind in words, in the order that a person should hear of them. */
const TITLES = {
  infrastructure: (n: number) => `${count(n, "failure")} of the infrastructure`,
  site_blocked: (n: number) => `${count(n, "call")} met a bot check or a rate limit`,
  gap: (n: number) => `${count(n, "gap")} in the log`,
  omitted: (n: number) => `${count(n, "note")} of evidence that was left out`,
  damage: (n: number) => `${count(n, "damaged line")} in the file`,
  unsealed: (n: number) => `${count(n, "run")} with no clean stop`,
  other_site: (n: number) => `${count(n, "call")} went or sent data to another site`,
  scripted_write: (n: number) => `${count(n, "call")} sent a write by script`,
  server_error: (n: number) => `${count(n, "call")} got an error or no answer from the site`,
  rule: (n: number) => `${count(n, "step")} sent what a rule on requests or a pause stopped`,
  refused: (n: number) => count(n, "refusal"),
  failed: (n: number) => count(n, "failed call"),
  script: (n: number) => `${count(n, "call")} acted by script`,
  url: (n: number) => `${count(n, "call")} typed a URL`,
  outside: (n: number) => `${count(n, "acting command")} outside any call`,
  overlap: (n: number, roles: string[]) =>
    count(n, "overlapping call") + (roles.length > 1 ? ` of the roles ${roles.join(", ")}; ${ISOLATE_ROLES}` : ""),
  scrubbed: (n: number) => `${count(n, "line")} scrubbed of a secret`,
  human: (n: number) => `${count(n, "take-over")} by a person`,
  approved: (n: number) => `${count(n, "call")} approved by a person`,
  paused: (n: number) => `${count(n, "pause")} by the operator`,
};

export type FindingKind = keyof typeof TITLES;

export const FINDING_KINDS = Object.keys(TITLES) as FindingKind[];

/** True for a kind that means something went wrong. The other kinds only deserve a grader's look. */
export const isGrave = (kind: FindingKind): boolean =>
  /^(infrastructure|site_blocked|gap|damage|unsealed|failed|server_error)$/.test(kind);

/** The other kinds are notes, which an honest run has too. */
export const isFault = (kind: FindingKind): boolean => !/^(scrubbed|approved|paused)$/.test(kind);

export interface Finding {
  kind: FindingKind;
  message: string;
  count: number;
  /** In order, and 10,000 at most: each one's seq, or for `damage` its line in the file. */
  entries: number[];
}

const MAX_ENTRIES = 10_000;

export class Findings {
  readonly #foundByKind = new Map<FindingKind, { count: number; entries: number[] }>();

  add(kind: FindingKind, entry: number): void {
    const found = this.#foundByKind.get(kind) ?? { count: 0, entries: [] };
    this.#foundByKind.set(kind, found);
    if (found.count++ < MAX_ENTRIES) found.entries.push(entry);
  }

  /** `derived` holds the kinds that can be worked out only after the last line. */
  list(derived: Partial<Record<FindingKind, number[]>>, overlappingRoles: string[]): Finding[] {
    return FINDING_KINDS.flatMap((kind) => {
      const own = derived[kind] ?? [];
      const { entries, count } = this.#foundByKind.get(kind) ?? { entries: own, count: own.length };
      if (count === 0) return [];
      return {
        kind,
        message: TITLES[kind](count, overlappingRoles),
        count,
        entries: entries.toSorted((a, b) => a - b).slice(0, MAX_ENTRIES),
      };
    });
  }
}

/** The part of each finding whose entries lie from one seq up to another. A damaged line has no seq. */
export function findingsWithin(findings: Finding[], from: number, to: number): Finding[] {
  return findings.flatMap(({ kind, entries: all }) => {
    const entries = kind === "damage" ? [] : all.filter((entry) => entry >= from && entry < to);
    return entries.length > 0
      ? { kind, message: TITLES[kind](entries.length, []), count: entries.length, entries }
      : [];
  });
}

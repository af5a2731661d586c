import type { JSX } from "preact";
import { isList, isObject } from "../../../common/json.ts";
import { REDACTED } from "../../../protocol/redact/redacted-marker.ts";
import { isPlaceholder } from "../../log/line-types-and-guards.ts";
import { whyWithheld } from "../../log/missing-evidence-reasons.ts";
import { count, withoutColour } from "../../log/describe-lines.ts";

const MAX_DEPTH = 8;

/** A value from the log, with what was withheld, redacted or cut shown as such and never as data. */
export function Value({
  value,
  why = whyWithheld(undefined),
  depth = 0,
}: {
  value: unknown;
  why?: string;
  depth?: number;
}): JSX.Element {
  if (typeof value === "string") {
    const parts = withoutColour(value)
      .split(REDACTED)
      .flatMap((part, index) => [index > 0 && <mark title="A credential or a known secret">redacted</mark>, part]);
    return <span class="text">{value === "" ? <span class="faint">empty</span> : parts}</span>;
  }
  if (isPlaceholder(value)) {
    const length = count(value.length, "character");
    if (!("cut" in value))
      return (
        <>
          <mark>withheld · {length}</mark> <span class="faint why">because {why}</span>
        </>
      );
    return (
      <>
        <Value value={value.cut} depth={depth + 1} /> <mark>cut from {length}</mark>
      </>
    );
  }
  const entries = (isList(value) || isObject(value)) && depth < MAX_DEPTH ? Object.entries(value) : [];
  if (entries.length === 0) return <span class="text">{JSON.stringify(value)}</span>;
  return (
    <dl>
      {entries.flatMap(([key, child]) => [
        <dt>{key}</dt>,
        <dd>
          <Value value={child} why={why} depth={depth + 1} />
        </dd>,
      ])}
    </dl>
  );
}

import type { Counterparts } from "./counterparts.ts";
import { describeRequest, outcomeOf, type PlannedRequest, writesIn } from "./requests.ts";

/** Whether the other run must have it too, by the time `until` of this run. */
export const isDue = (write: PlannedRequest, until = Infinity): boolean =>
  write.credit === "certain" && outcomeOf(write) !== undefined && write.endedAt <= until;

/** A page makes up the id of what it creates, and the nonces in a query. Any other value says what is written to. */
function isMadeUpFor({ url, status }: PlannedRequest, id: string): boolean {
  const key = /[?&]([^?&=]*)=?$/.exec(url.slice(0, url.lastIndexOf(id)))?.[1];
  return key === undefined ? status === 201 : !/id$/i.test(key);
}

/**
 * A write that either run credits to the call for certain must be in the other too, credited or not, with the same class of
 * outcome. The rest is let pass. Recorded writes that ended after the time `until` need not have happened yet.
 */
export function sameWrites(
  recorded: PlannedRequest[],
  replayed: PlannedRequest[],
  counterparts: Counterparts,
  until: number,
): boolean {
  const [ours, theirs] = [new Set(writesIn(recorded)), new Set(writesIn(replayed))];
  const isSame = (a: PlannedRequest, b: PlannedRequest): boolean =>
    a.method === b.method &&
    (outcomeOf(a) ?? outcomeOf(b)) === (outcomeOf(b) ?? outcomeOf(a)) &&
    counterparts.same(a.url, b.url, { isMade: ({ kind, value }) => kind === "id" && isMadeUpFor(a, value) });
  const pairOff = (mayPair: (a: PlannedRequest, b: PlannedRequest) => boolean): void => {
    for (const a of ours) {
      const b = [...theirs].find((each) => mayPair(a, each) && isSame(a, each));
      if (!b) continue;
      ours.delete(a);
      theirs.delete(b);
      if (outcomeOf(a) !== outcomeOf(b)) counterparts.noteWrite(describeRequest(a), describeRequest(b));
    }
  };
  // Those that need a partner choose first.
  pairOff((a, b) => isDue(a) && isDue(b));
  pairOff((a, b) => isDue(a) || isDue(b));
  if ([...ours].some((write) => isDue(write, until)) || [...theirs].some((write) => isDue(write))) return false;
  pairOff((a, b) => a.credit !== "later" && b.credit !== "later");
  for (const write of ours)
    if (write.credit !== "later" && write.endedAt <= until) counterparts.noteWrite(describeRequest(write), "nothing");
  for (const write of theirs) if (write.credit !== "later") counterparts.noteWrite("nothing", describeRequest(write));
  return true;
}

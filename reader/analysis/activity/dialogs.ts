import type { Cause } from "./cause.ts";
import { groupBy, type Placed } from "./bounded-lists.ts";

export interface Dialog {
  entry: number;
  type: string;
  message: string;
  cause: Cause;
  /** `null` when the log has no command that answered it. */
  answer: { accepted: boolean; cause: Cause } | null;
}

/** A dialog's opening, or a command that answered one. */
export type DialogNote = { tab: string; cause: Cause } & ({ type: string; message: string } | { accepted: boolean });

/** A tab shows one dialog at a time, so an answer is to the one that opened last. */
export function dialogsOf(notes: readonly Placed<DialogNote>[]): Dialog[] {
  return [...groupBy(notes, ({ tab }) => tab).values()]
    .flatMap((own) =>
      own.flatMap((note, index): Dialog[] => {
        if ("accepted" in note || !note.isSelected) return [];
        const next = own[index + 1];
        const answer = next && "accepted" in next ? { accepted: next.accepted, cause: next.cause } : null;
        return [{ entry: note.order, type: note.type, message: note.message, cause: note.cause, answer }];
      }),
    )
    .sort((a, b) => a.entry - b.entry);
}

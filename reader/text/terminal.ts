import { styleText } from "node:util";
import { printable } from "../../common/printable.ts";

/** Makes text printable, then colours it if colour is on. */
export type Paint = (text: string, style?: Parameters<typeof styleText>[0]) => string;

export function painter(colour: boolean): Paint {
  return (text, style) =>
    colour && style && text ? styleText(style, printable(text), { validateStream: false }) : printable(text);
}

/** Joins cells into rows of at most `width`, without breaking one. */
export function wrap(cells: string[], width: number, between = ", "): string[] {
  const rows: string[] = [];
  for (const cell of cells) {
    const last = rows.at(-1);
    if (last !== undefined && last.length + between.length + cell.length <= width)
      rows[rows.length - 1] = last + between + cell;
    else rows.push(cell);
  }
  return rows;
}

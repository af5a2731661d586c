import { printable } from "../../common/printable.ts";

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

/** Makes text printable, then colours it if colour is on. */
export type Paint = (text: string, style?: keyof typeof CODES) => string;

export function painter(colour: boolean): Paint {
  return (text, style) =>
    colour && style && text ? `\x1b[${CODES[style]}m${printable(text)}\x1b[0m` : printable(text);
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

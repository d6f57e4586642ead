// Observations that are symbols, from plain text or from one column of a table.

import { MISSING, readTable, withoutEmptyEnd } from "./table.js";

/** { steps: the cell of each, read(cell): its value, note: how the text was read } */
export function symbolSteps(text, symbols) {
  const known = new Set(symbols);
  const isSymbol = (cell) => known.has(cell.text);
  const read = (cell) => (!isSymbol(cell) && MISSING.test(cell.text) ? null : cell.text);
  const found = (cells, note) => ({ steps: cells.map((cell) => [cell]), read, note });
  const rows = readTable(text, !symbols.some((symbol) => symbol.includes(" ")));
  const cells = rows.flatMap(withoutEmptyEnd);
  const letters = symbols.every((symbol) => symbol.length === 1) && lettersOf(cells, known);
  if (letters) return found(letters, "plain text");

  const [head, ...body] = rows;
  if (!body.length || body.some((row) => row.length !== head.length))
    return found(cells, "plain text");
  const holdsSymbols = (column) =>
    head.length === 1 ||
    (head[column].text && 2 * body.filter((row) => isSymbol(row[column])).length > body.length);
  const [column, ...others] = [...head.keys()].filter(holdsSymbols);
  if (column === undefined || others.length) return found(cells, "plain text");
  const [first, ...rest] = rows.map((row) => row[column]);
  if (isSymbol(first) || read(first) === null)
    return found([first, ...rest], `column ${column + 1}`);
  return found(rest, `the column headed “${first.text}”`);
}

/** Symbols of one character may stand without spaces, and in either case. Null if these do not. */
function lettersOf(cells, known) {
  const spelt = (letter) =>
    [letter, letter.toUpperCase(), letter.toLowerCase()].find((one) => known.has(one));
  const isRun = ({ text }) => 2 * [...text].filter(spelt).length > text.length;
  if (!cells.every(isRun)) return null;
  return cells.flatMap(({ text, span: [start] }) =>
    [...text].map((letter, i) => ({
      text: spelt(letter) ?? letter,
      span: [start + i, start + i + 1],
    })),
  );
}

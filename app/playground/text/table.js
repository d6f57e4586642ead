// Plain text and CSV as rows of cells, each with its place.

import { Fault } from "../fault.js";

export const MISSING = /^(|na|n\/a|nan|null|none|\?)$/i;
const QUOTED = /"[^"]*(?:""[^"]*)*"/g;

const markIn = (text) => ["\t", ";", ","].find((mark) => text.includes(mark));

/** Rows of { text, span }, without blank lines. Tabs, semicolons, commas or else spaces divide. */
export function readTable(text, divideAtSpaces) {
  const bare = text.replace(QUOTED, "");
  const mark =
    markIn(bare.trimStart().split("\n", 1)[0]) ?? markIn(bare) ?? (divideAtSpaces ? " " : "\n");
  const cell = new RegExp(` *(?:(${QUOTED.source})|([^${mark}\\n]*))( *)([${mark}\\n]?)`, "y");
  const rows = [[]];
  for (let more = true; more;) {
    const [whole, quoted, plain, spaces, divider] = cell.exec(text);
    const start = cell.lastIndex - whole.length + whole.search(/[^ ]|$/);
    const written = quoted ?? plain.trimEnd();
    const span = [start, start + written.length];
    more = Boolean(divider) || cell.lastIndex < text.length;
    if (more && !divider && !(mark === " " && spaces)) {
      throw new Fault({ title: "Not a table", detail: "Text follows a closing quote.", span });
    }
    const content = quoted ? quoted.slice(1, -1).replaceAll('""', '"') : written.trim();
    if (written || mark !== " ") rows.at(-1).push({ text: content, span });
    if (divider === "\n") rows.push([]);
  }
  const filled = rows.filter((row) => row.length > 1 || row[0]?.span[1] > row[0]?.span[0]);
  // Spreadsheets leave rows of empty cells around a table.
  const hasText = (row) => row.some(({ text }) => text);
  return filled.slice(filled.findIndex(hasText), filled.findLastIndex(hasText) + 1);
}

/** A list may end with a comma. */
export const withoutEmptyEnd = (row) =>
  row.length > 1 && !row.at(-1).text ? row.slice(0, -1) : row;

/** The place of several cells. */
export const across = (cells) => [cells[0].span[0], cells.at(-1).span[1]].sort((a, b) => a - b);

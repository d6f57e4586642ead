// Observations that are numbers, from one line or from a table with a step on each line.

import { Fault } from "../fault.js";
import { across, MISSING, readTable, withoutEmptyEnd } from "./table.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const SUMMARY = /^((grand )?totals?|sum|average|mean):?$/i;
const BOOLEAN = /^(true|false)$/i;

/** { steps: the cells of each, read(cell): its value, note: how the text was read } */
export function numberSteps(text, features) {
  const rows = readTable(text, true);
  if (rows.length < 2) {
    return {
      steps: rows.flatMap(withoutEmptyEnd).map((cell) => [cell]),
      read: number,
      note: "plain text",
    };
  }
  checkWidths(rows);
  const [head, ...body] = rows;
  const isHeading = ({ text }) =>
    /\p{L}/u.test(text) && ![NUMBER, MISSING, BOOLEAN].some((form) => form.test(text));
  if (!head.some(isHeading))
    return { steps: rows, read: number, note: "plain text, a step on each line" };
  if (body.at(-1).some(({ text }) => SUMMARY.test(text)))
    refuse("This line sums up the others. Remove it.", body.at(-1));
  const columns = columnsOf(head, features);
  const headings = columns
    .slice(0, 6)
    .map((column) => `“${head[column].text}”`)
    .join(", ");
  const steps = body.map((row) => columns.map((column) => row[column]));
  return {
    steps,
    read: number,
    note: `the column${columns.length > 1 ? "s" : ""} headed ${headings}`,
  };
}

/** The columns of the model's features, in its order; without features, all that have a heading. */
function columnsOf(head, features) {
  const headed = [...head.keys()].filter((column) => head[column].text);
  if (!features || (features.length === 1 && headed.length === 1)) return headed;
  return features.map((feature) => {
    const column = head.findIndex(({ text }) => text.toLowerCase() === feature.toLowerCase());
    return column >= 0
      ? column
      : refuse(`The first line has no heading “${feature}”, which the model needs.`, head);
  });
}

function number(cell) {
  if (NUMBER.test(cell.text) && Number.isFinite(+cell.text)) return +cell.text;
  if (MISSING.test(cell.text)) return null;
  if (BOOLEAN.test(cell.text)) return +/true/i.test(cell.text);
  const advice = /^[-+]?[\d.,' ]+$/.test(cell.text)
    ? "Write decimals with a point, and no mark between thousands."
    : "Give numbers with a step on each line, or JSON. " +
      "To pick columns, head them with the names in the model's “features”.";
  return refuse(`“${cell.text.slice(0, 30)}” is not a number. ${advice}`, [cell]);
}

function checkWidths(rows) {
  const odd = rows.find((row) => row.length !== rows[0].length);
  if (!odd) return;
  refuse(
    `This line has ${odd.length} values and the first has ${rows[0].length}. Give every line the ` +
      "same columns, with no title above them, and write decimals with a point.",
    odd,
  );
}

function refuse(detail, cells) {
  throw new Fault({ title: "Unreadable observations", detail, span: across(cells) });
}

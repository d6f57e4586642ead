// Observations as people type them: JSON, or values on one line.

import { unpack } from "../api.js";
import { format } from "./format.js";
import { parse, spanOf } from "./json.js";
import { numbersIn, symbolsIn } from "./values.js";

const WORD = /^[\p{L}\p{N}_.-]+$/u;
const PLAIN = /^(?!(na|nan|null|none)$)\p{L}[\p{L}\p{N}_]*$/iu; // A table reads the others as missing, or may.

const isJson = (text) => /^\s*[[{]/.test(text);

/** Whether the text is a file's, such as a table that was pasted. */
export const isFileText = (text) => !isJson(text) && text.trim().includes("\n");

/** { fields: { observations } for /decode, spanOf(path): the place of a step in the text } */
export function readObservations(text, model) {
  if (isJson(text))
    return { fields: { observations: parse(text) }, spanOf: (path) => spanOf(text, path) };
  const symbols = symbolsOf(model);
  const steps = symbols ? symbolsIn(text, symbols) : numbersIn(text);
  const observations = steps.map(({ value }) => value);
  return { fields: { observations }, spanOf: ([step]) => steps[step]?.span };
}

/** The text for an editor: bare words and numbers, or a table, where they read back alike, and else JSON. */
export function writeObservations(values, model) {
  const table = model?.emission?.parts && tableOf(values);
  if (table) return table;
  const symbols = symbolsOf(model);
  const isBare = symbols
    ? symbols.every((symbol) => WORD.test(symbol)) && ((value) => symbols.includes(value))
    : model && ((value) => typeof value === "number");
  return isBare && Array.isArray(values) && values.every(isBare)
    ? values.join(" ")
    : format(values, 45);
}

/** CSV for keyed steps that all have the same columns, if none of it needs quoting. */
function tableOf(steps) {
  const names = Object.keys(steps[0] ?? {});
  if (!names.length || steps.some((step) => `${Object.keys(step ?? {})}` !== `${names}`))
    return null;
  const rows = [names, ...steps.map(Object.values)];
  const isPlain = (cell) =>
    typeof cell === "number" || (typeof cell === "string" && PLAIN.test(cell));
  return rows.flat().every(isPlain) ? rows.join("\n") : null;
}

/** One value for each step, from any form that /decode takes. */
export function stepsOf(observations) {
  if (observations.columns) {
    const columns = Object.entries(observations.columns).map(([name, one]) => [name, stepsOf(one)]);
    const row = (_, step) => Object.fromEntries(columns.map(([name, one]) => [name, one[step]]));
    return columns[0]?.[1].map(row) ?? [];
  }
  if (!observations.dtype) return Array.from(observations);
  const [flat, [steps, width = 1]] = [unpack(observations), observations.shape];
  const row = (_, step) => Array.from(flat.subarray(step * width, (step + 1) * width));
  const number = (value) => (Number.isNaN(value) ? null : value);
  return width > 1 ? Array.from({ length: steps }, row) : Array.from(flat, number);
}

/** Whether a step holds one number for each state. */
export const isByState = (model) => ["log_scores", "probabilities"].includes(model?.emission?.type);

/** What the numbers that an emission, or one of its parts, reads at a step are named after. */
export const namesOf = (part, model) => (isByState(model) ? model.states : part?.features);

// The service has not checked the model yet, so any part of it may be amiss.
const namesIn = (list) => (Array.isArray(list) ? list.map(String) : null);
const symbolsOf = (model) =>
  namesIn(model?.emission?.symbols)?.concat(namesIn(model.emission.missing_symbols) ?? []);

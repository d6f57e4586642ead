// Observations as people type or save them: JSON, values on a line, or a table with a step per line.

import { unpack } from "../api.js";
import { format } from "./format.js";
import { parse, spanOf } from "./json.js";
import { numberSteps } from "./numbers.js";
import { symbolSteps } from "./symbols.js";
import { across } from "./table.js";

const WORD = /^[\p{L}\p{N}_.-]+$/u;

/** { values: what /decode takes, spanOf(path): the place of a step, note: how it was read } */
export function readObservations(text, model) {
  if (/^\s*[[{]/.test(text)) {
    return { values: parse(text), spanOf: (path) => spanOf(text, path), note: "JSON" };
  }
  const symbols = symbolsOf(model);
  const { steps, read, note } = symbols
    ? symbolSteps(text, symbols)
    : numberSteps(text, namesIn(namesOf(model?.emission, model)));
  return {
    values: steps.map((cells) => (cells.length > 1 ? cells.map(read) : read(cells[0]))),
    spanOf: ([step, column]) => steps[step] && (steps[step][column]?.span ?? across(steps[step])),
    note,
  };
}

/** The text for an editor: bare words and numbers where they read back alike, and else JSON. */
export function writeObservations(values, model) {
  const symbols = symbolsOf(model);
  const isBare = symbols
    ? symbols.every((symbol) => WORD.test(symbol)) && ((value) => symbols.includes(value))
    : model && ((value) => typeof value === "number");
  return isBare && Array.isArray(values) && values.every(isBare)
    ? values.join(" ")
    : format(values, 48);
}

/** One value for each step, from any form that /decode takes. */
export function stepsOf(observations) {
  if (!observations.base64) return Array.from(observations);
  const [flat, [steps, width]] = [unpack(observations), observations.shape];
  const row = (_, step) => Array.from(flat.subarray(step * width, (step + 1) * width));
  return width ? Array.from({ length: steps }, row) : Array.from(flat);
}

/** Whether a step holds one number for each state. */
export const isByState = (model) => ["log_scores", "probabilities"].includes(model?.emission?.type);

/** What the numbers that an emission, or one of its parts, reads at a step are named after. */
export const namesOf = (part, model) => (isByState(model) ? model.states : part?.features);

// The service has not checked the model yet, so any part of it may be amiss.
const namesIn = (list) => (Array.isArray(list) ? list.map(String) : null);
const symbolsOf = (model) =>
  namesIn(model?.emission?.symbols)?.concat(namesIn(model.emission.missing_symbols) ?? []);

// Between the editors' texts and the fields of a request.

import { call, registeredModel } from "./api.js";
import { Fault, inField } from "./fault.js";
import { state } from "./store.js";
import { format } from "./text/format.js";
import { parse } from "./text/json.js";
import { stepsOf, writeObservations } from "./text/observations.js";

const WIDTH = 45;
// These options choose among answers. The charts always show Viterbi's, so they go only into the
// request that the user takes away.
const WISHES = ["algorithm", "include", "n_best", "arc_weights", "arrays"];

export const readModel = () => inField("model", () => parse(state.model));

/** { options, wishes }: the fields that change the problem, and those that only shape its answer. */
export function readOptions() {
  const fields = inField("options", () => parse(state.options.trim() ? state.options : "{}"));
  if (fields?.constructor !== Object) {
    const detail = 'Give an object, such as {"unknown_symbols": "missing"}.';
    throw new Fault({ title: "Unreadable options", detail, field: "options" });
  }
  const those = (wished) =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => WISHES.includes(name) === wished));
  return { options: those(false), wishes: those(true) };
}

export const textOf = (fields) => (Object.keys(fields).length ? format(fields, WIDTH) : "");

/** The editors' texts for a request. */
export const textsOf = ({ model = {}, observations, ...options }) => ({
  model: textOf(model),
  observations: writeObservations(observations, model),
  options: textOf(options),
});

/** The inputs that show a registered model. */
export async function pickModel(id, signal) {
  const found = await registeredModel(id, signal);
  const model = textOf(found.model);
  return { model, registered: { id, digest: found.digest, model } };
}

export async function sample(model, { digits = 7, ...options }, signal) {
  const body = { model, ...options };
  return stepsOf((await call("POST", "sample", { body, signal })).observations).map((step) =>
    rounded(step, digits),
  );
}

/** A sampled step with fewer digits to read, and a lone number without its brackets. */
function rounded(value, digits) {
  const inner = (one) => rounded(one, digits);
  if (typeof value === "number")
    return Number.isInteger(value) ? value : +value.toPrecision(digits);
  if (value?.constructor === Object) {
    return Object.fromEntries(Object.entries(value).map(([name, one]) => [name, inner(one)]));
  }
  if (typeof value?.[0] !== "number") return value;
  return value.length === 1 ? inner(value[0]) : value.map(inner);
}

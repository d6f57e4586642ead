// What the timeline plots: a typed array of one number per step for each lane.

import { isByState, namesOf } from "../text/observations.js";

const FLAGS = ["bernoulli", "linear"]; // A keyed step leaves out those of their features that are 0.
const MOST_LANES = 24;
const MOST_CURVES = 4;

/** { observed, marginals }: lanes { label, values, low, high, curve? }, in which NaN is a missing
 * value; and `omitted`, the number of observed lanes that there is no room for. */
export function lanesOf(decoding) {
  const { model, observations, rows, names, steps } = decoding;
  const marginals = rows.map((state) => ({
    ...lane(names[state], steps, (step) => decoding.marginal(step, state)),
    ...{ low: 0, high: 1, state },
  }));
  const parts = model.emission.parts ?? [model.emission];
  const columns = parts.flatMap((part) =>
    (part.type === "categorical" ? symbolColumns : numberColumns)(part, observations, model),
  );
  const observed = columns.slice(0, MOST_LANES).map(({ label, at, flag }) => {
    const found = lane(String(label), steps, (step) => {
      const value = observations[step];
      return value === null ? NaN : (at(value, step) ?? NaN);
    });
    return flag ? { ...found, low: Math.min(0, found.low) } : { ...found, curve: true };
  });
  const curves = observed.filter(({ curve }) => curve);
  if (isByState(model) || curves.length > MOST_CURVES) curves.forEach((one) => (one.curve = false));
  if (isByState(model)) shareScale(observed);
  return { observed, omitted: columns.length - observed.length, marginals };
}

/** A column is { label, at(observation, step): its number there, flag: whether 0 means absent }. */
function symbolColumns({ symbols, missing_symbols, features }, observations) {
  // An integer is an index into the symbols, unless they are numerals themselves.
  const indexed = symbols?.some((one) => /^-?\d+$/.test(one)) ? null : symbols;
  const known = new Set(symbols);
  const nameOf = (observed) => {
    const value = isKeyed(observed) ? observed[features?.[0]] : observed;
    const name = String((typeof value === "number" && indexed?.[value]) || value);
    if (value === null || value === undefined || missing_symbols?.includes(name)) return null;
    if (!symbols || known.has(name)) return name;
    return [name.toUpperCase(), name.toLowerCase()].find((one) => known.has(one)) ?? null;
  };
  const seen = observations.map(nameOf);
  return inOrder(
    symbols,
    seen.filter((name) => name !== null),
  ).map((label) => ({
    label,
    flag: true,
    at: (_, step) => (seen[step] === null ? NaN : +(seen[step] === label)),
  }));
}

function numberColumns(part, observations, model) {
  const names = namesOf(part, model);
  const named = observations.filter((step) => isKeyed(step) || isNameList(step));
  const flag = part.type === "bernoulli" || (part.type === "linear" && named.length > 0);
  const width = observations.find(Array.isArray)?.length ?? 1;
  const seen = named.flatMap((step) => (isKeyed(step) ? Object.keys(step) : step));
  const labels =
    (flag || !names) && named.length
      ? inOrder(names, seen)
      : (names ?? Array.from({ length: width }, (_, column) => `x${column}`));
  const absent = FLAGS.includes(part.type) ? 0 : NaN;
  const at = (label) => {
    const column = (names ?? labels).indexOf(label);
    return (step) => {
      if (isKeyed(step)) return Object.hasOwn(step, label) ? step[label] : absent;
      if (isNameList(step)) return +step.includes(label);
      return Array.isArray(step) ? step[column] : step;
    };
  };
  return labels.map((label, i) => ({ label, flag, at: i < MOST_LANES && at(label) }));
}

const isKeyed = (step) => step !== null && typeof step === "object" && !Array.isArray(step);
const isNameList = (step) => Array.isArray(step) && (!step.length || typeof step[0] === "string");

/** The model's names, or without any those seen. Where not all get a lane, the commonest come first. */
function inOrder(names, seen) {
  const counts = new Map(names?.map((name) => [name, 0]));
  for (const name of seen) {
    if (!names || counts.has(name)) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const all = [...counts.keys()];
  return all.length > MOST_LANES ? all.sort((a, b) => counts.get(b) - counts.get(a)) : all;
}

/** The states' scores are compared with one another, so the highest must look darkest. */
function shareScale(lanes) {
  const low = Math.min(...lanes.map((one) => one.low));
  const high = Math.max(...lanes.map((one) => one.high));
  for (const one of lanes) Object.assign(one, { low, high });
}

function lane(label, steps, valueAt) {
  const values = new Float64Array(steps);
  let [low, high] = [Infinity, -Infinity];
  for (let step = 0; step < steps; step++) {
    values[step] = valueAt(step);
    if (!Number.isFinite(values[step])) values[step] = NaN;
    if (values[step] < low) low = values[step];
    if (values[step] > high) high = values[step];
  }
  return { label, values, low, high };
}

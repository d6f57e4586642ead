// What the timeline plots: a typed array of one number per step for each lane.

import { columnNames } from "../text/observations.js";

const MEASURED = ["gaussian", "gaussian_mixture", "poisson", "linear"];
const MOST_LANES = 8;
const MOST_CURVES = 3;

/** { observed, marginals }: lanes { label, values, low, high, curve? }. NaN is a missing value. */
export function lanesOf(decoding) {
  const marginals = decoding.rows.map((state) => ({
    ...lane(decoding.names[state], decoding.steps, (step) => decoding.marginal(step, state)),
    ...{ low: 0, high: 1, state },
  }));
  return { observed: observedLanes(decoding), marginals };
}

function observedLanes({ observations, model }) {
  const { emission } = model;
  if (emission.type === "categorical") {
    // An integer is an index into the symbols, unless they are numerals themselves.
    const symbols = emission.symbols?.some((one) => /^-?\d+$/.test(one)) ? null : emission.symbols;
    const nameOf = (value) => String((typeof value === "number" && symbols?.[value]) || value);
    return namedLanes(
      observations.map((value) => (value === null ? [] : [nameOf(value)])),
      emission.symbols,
    );
  }
  const isNamed = (value) =>
    value && typeof value === "object" && (!Array.isArray(value) || typeof value[0] === "string");
  if (observations.some(isNamed)) return namedLanes(observations, emission.features);
  const width = observations.find((value) => value !== null)?.length ?? 1;
  const curve = MEASURED.includes(emission.type) && width <= MOST_CURVES;
  return Array.from({ length: Math.min(width, MOST_LANES) }, (_, column) => {
    const label = columnNames(model)?.[column] ?? `x${column}`;
    const at = (step) =>
      Array.isArray(observations[step]) ? observations[step][column] : observations[step];
    return { ...lane(label, observations.length, (step) => at(step) ?? NaN), curve };
  });
}

/** A lane for each of the commonest names, from lists of names or objects of names and values. */
function namedLanes(observations, order = []) {
  const entries = observations.map((value) =>
    Array.isArray(value) ? value.map((name) => [name, 1]) : Object.entries(value ?? {}),
  );
  const counts = new Map(order?.map((name) => [name, 0]));
  for (const step of entries)
    for (const [name] of step) counts.set(name, (counts.get(name) ?? 0) + 1);
  const commonest = new Set(
    [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_LANES),
  );
  return [...counts.keys()]
    .filter((name) => commonest.has(name))
    .map((name) => {
      const at = (step) => entries[step].find((entry) => entry[0] === name)?.[1] ?? 0;
      const found = lane(String(name), entries.length, at);
      return { ...found, low: Math.min(0, found.low) };
    });
}

function lane(label, steps, valueAt) {
  const values = new Float32Array(steps);
  let [low, high] = [Infinity, -Infinity];
  for (let step = 0; step < steps; step++) {
    values[step] = valueAt(step);
    if (!Number.isFinite(values[step])) values[step] = NaN;
    if (values[step] < low) low = values[step];
    if (values[step] > high) high = values[step];
  }
  return { label, values, low, high };
}

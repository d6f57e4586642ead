// What to fit to a file: a use for each column, a range of state counts, and further options.

import { queryOf } from "./files.js";

export const LABELS = "labels";
const MOST_SUGGESTED = 4; // Of a wider table only one column is, since most are beside the point.

/** { uses: [column, family or LABELS] pairs, fewest, most, more }. The user's plan is used if there
 * is one, without the columns that the file no longer has. */
export function planOf({ plan, preview, reading }) {
  const columns = preview.columns.filter(({ name }) => name !== reading.sequence);
  if (!plan) return { uses: suggestedUses(columns), fewest: 2, most: 4, more: {} };
  return { ...plan, uses: plan.uses.filter(([used]) => columns.some(({ name }) => name === used)) };
}

/** Measurements are observed; symbols only where there are none, since they are as often labels. */
function suggestedUses(columns) {
  const data = columns.filter(({ family, like_id }) => family && !like_id);
  const measured = data.filter(({ family }) => family !== "categorical");
  const few = measured.length && measured.length <= MOST_SUGGESTED;
  const observed = few ? measured : [...measured, ...data].slice(0, 1);
  return observed.map(({ name, family }) => [name, family]);
}

export const labelsOf = ({ uses }) => uses.find(([, use]) => use === LABELS)?.[0];

/** The options of `statepath fit`. */
export function fittingQuery(plan, reading) {
  const { uses, fewest, most, more } = plan;
  const labels = labelsOf(plan);
  const observed = uses.filter(([, use]) => use !== LABELS);
  const [family, other] = new Set(observed.map(([, use]) => use));
  const emission = other
    ? { emission: observed.map((use) => use.join("=")) }
    : family && { columns: observed.map(([name]) => name), emission: family };
  const n_states = fewest < most ? `${fewest}-${most}` : fewest;
  const states = labels ? { labels } : more.states ? {} : { n_states };
  return queryOf({ ...reading, ...emission, ...states, ...more });
}

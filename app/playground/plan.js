// What to fit to a file: a use for each column, a range of state counts, and further options.

import { queryOf } from "./files.js";
import { textOf } from "./inputs.js";

// The uses of a column that is not observed. Each is the option of a fit that names it.
export const OTHER_USES = {
  sequence: "Names the sequence",
  labels: "Holds the known states",
  covariates: "Shifts the observed values",
  transition_covariates: "Sways the transitions",
};
const MOST_SUGGESTED = 4; // Of a wider table only one column is, since most are beside the point.

/** The columns that take a use. Those of CoNLL have theirs already. */
export const columnsOf = ({ format, columns }) => (format === "conll" ? [] : columns);

/** { uses: [column, family or other use] pairs, sequence: its column, fewest, most, more }: the user's
 * plan, without the columns that the file no longer has; or else one suggested by the values. */
export function planOf({ plan, preview, reading }) {
  const counts = preview.format === "conll" ? {} : { fewest: 2, most: 4 }; // CoNLL has labels.
  const sequence = reading.sequence ?? columnsOf(preview).find(({ like_id }) => like_id)?.name;
  const columns = columnsOf(preview).filter(({ name }) => name !== sequence);
  const uses = plan?.uses.filter(([used]) => columns.some(({ name }) => name === used));
  return { ...counts, more: {}, ...plan, uses: uses ?? suggestedUses(columns), sequence };
}

/** How the file is read under a plan. An empty name says that no column tells sequences apart. */
export const readingFor = ({ sequence }, reading) =>
  sequence === reading.sequence ? reading : { ...reading, sequence };

/** Measurements are observed; symbols only where there are none, since they are as often labels. */
function suggestedUses(columns) {
  const data = columns.filter(({ family, like_id }) => family && !like_id);
  const measured = data.filter(({ family }) => family !== "categorical");
  const few = measured.length && measured.length <= MOST_SUGGESTED;
  const observed = few ? measured : [...measured, ...data].slice(0, 1);
  return observed.map(({ name, family }) => [name, family]);
}

export const usedAs = ({ uses }, wanted) =>
  uses.filter(([, use]) => use === wanted).map(([name]) => name);

export const observedIn = ({ uses }) => uses.filter(([, use]) => !(use in OTHER_USES));

/** The options of `statepath fit`. */
export function fittingQuery(plan, reading) {
  const { fewest, most, more } = plan;
  const [observed, [labels]] = [observedIn(plan), usedAs(plan, "labels")];
  const [family, other] = new Set(observed.map(([, use]) => use));
  const emission = other
    ? { emission: observed.map((use) => use.join("=")) }
    : family && { columns: observed.map(([name]) => name), emission: family };
  const n_states = fewest < most ? `${fewest}-${most}` : fewest;
  const states = labels ? { labels } : more.states || more.labels ? {} : { n_states };
  const covariates = ["covariates", "transition_covariates"].map((use) => ({
    [use]: usedAs(plan, use),
  }));
  return [{ ...reading, ...emission }, ...covariates, states, more].flatMap(queryOf);
}

/** What the store keeps of the service's answer to this query. */
export function fitOf({ model, report, laws }, query) {
  const names = model.states ?? Object.keys(report.shares);
  return { model: textOf(model), query, report, laws, names };
}

/** The fit with these names for its states, and the query that would have given them. */
export function renamed(fit, names) {
  const { format_version, kind, states, ...rest } = JSON.parse(fit.model);
  const query = fit.query.filter(([name]) => !["n_states", "states"].includes(name));
  const model = textOf({ format_version, kind, states: names, ...rest });
  return { ...fit, model, names, query: [...query, ["states", names.join()]] };
}

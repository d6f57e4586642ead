// The form in which a file's columns are given their uses, and a model is fitted.

import { parametersOf } from "../api.js";
import { asFault } from "../fault.js";
import { fitFile } from "../files.js";
import {
  columnsOf,
  fitOf,
  fittingQuery,
  observedIn,
  OTHER_USES,
  planOf,
  readingFor,
  usedAs,
} from "../plan.js";
import { edit, load } from "../session.js";
import { latestOnly, state, watch } from "../store.js";
import { $, html, note, say } from "./dom.js";
import { fieldsFor, setValues, valuesIn } from "./fields.js";

const SEQUENCE = "sequence";
const NOT_OFFERED = ["n_states", "fixed", "standard_errors"]; // The page has no use for the last two.
const BY_COLUMN = ["emission", "labels"]; // They are offered only where no column can take a use.
const FAMILIES = {
  gaussian: "measurements",
  student_t: "with outliers",
  gaussian_mixture: "several peaks",
  gamma: "positive amounts",
  lognormal: "positive, skewed",
  beta: "shares from 0 to 1",
  von_mises: "angles in radians",
  poisson: "counts",
  negative_binomial: "scattered counts",
  bernoulli: "yes or no",
  categorical: "symbols",
};

const form = $("#plan form");
const [list, more] = [$("#columns"), $(".fields", form)];
const [button, stop] = [$(".primary", form), $("#stop")];
const fits = latestOnly();
let listed; // the columns that have a row

export function showPlan() {
  watch(["preview", "plan"], draw);
  // The form leads while there is nothing to decode with, and folds away for a model that works.
  let needed;
  watch(["decoding", "fault"], ({ decoding, fault, plan, fit }) => {
    const now = Boolean(!decoding || fault?.field === "observations" || plan || fit);
    if (needed !== (needed = now)) $("#plan details").open = now;
  });
  form.addEventListener("change", ({ target }) => choose(target));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    fits(fit);
  });
  stop.addEventListener("click", () => {
    fits(() => report(false));
    button.focus();
  });
  watch(["file", "observations", "reading"], () => fits(() => report(false)));
}

function report(running, message) {
  form.ariaBusy = running;
  button.textContent = running ? "Fitting…" : "Fit";
  stop.hidden = !running;
  say($(".fault", form), message);
}

async function draw({ preview }) {
  $("#plan").hidden = !preview;
  if (!preview) return;
  const [plan, columns] = [planOf(state), columnsOf(preview)];
  const names = JSON.stringify(columns);
  if (listed !== (listed = names)) list.replaceChildren(...columns.map(row));
  const uses = new Map([...plan.uses, [plan.sequence, SEQUENCE]]);
  for (const select of list.querySelectorAll("select")) {
    select.value = uses.get(select.dataset.column) ?? "";
    select.closest("li").classList.toggle("unused", !select.value);
  }
  $("#plan-help").textContent = columns.length
    ? "Say which columns were observed, and what kind of values they hold. The first guess is made from the values."
    : "This format has no columns to choose. Leave the counts empty if the file holds its states.";
  $("#counts").hidden = usedAs(plan, "labels").length > 0;
  [$("#fewest").value, $("#most").value] = [plan.fewest ?? "", plan.most ?? ""];
  if (!more.children.length) await offerMore();
  setValues(more, plan.more);
  for (const field of more.querySelectorAll("[name]")) {
    field.parentElement.hidden = BY_COLUMN.includes(field.name) && columns.length > 0;
  }
}

function row({ name, family, families, cells }) {
  const option = (value, text) => html("option", { value }, text);
  const observed = families.map((one) =>
    option(one, `${one}: ${one === family ? "suggested" : (FAMILIES[one] ?? "")}`),
  );
  const others = Object.entries(OTHER_USES).map(([use, text]) => option(use, text));
  const select = html(
    "select",
    { "data-column": name, "aria-label": `Use of ${name}` },
    option("", "Not used"),
    observed.length && html("optgroup", { label: "Observed, as" }, observed),
    html("optgroup", { label: "Not observed, but it" }, others),
  );
  const values = cells.map((cell) => cell ?? "?").join("  ");
  return html("li", {}, html("b", {}, name), note(values), select);
}

/** The other options of a fit, but for those about reading. */
async function offerMore() {
  const routes = ["/files/fit", "/files/columns"].map((path) => parametersOf(path).catch(() => []));
  const [all, reading] = await Promise.all(routes);
  const taken = [...NOT_OFFERED, ...reading.map(({ name }) => name)];
  more.replaceChildren(...fieldsFor(all.filter(({ name }) => !taken.includes(name))));
}

/** Read the form after a change to `control`. One column at most has the labels, or the sequences. */
function choose(control) {
  const single = ["labels", SEQUENCE].includes(control.value) && control.dataset.column;
  const uses = [...list.querySelectorAll("select")]
    .filter((one) => one.value && !(single && one !== control && one.value === control.value))
    .map(({ dataset, value }) => [dataset.column, value]);
  // One count pushes the other along, and emptying one empties both.
  const [low, high] = [$("#fewest").valueAsNumber, $("#most").valueAsNumber];
  const [fewest, most] = (
    control.id === "most" ? [Math.min(low || high, high), high] : [low, Math.max(low, high || low)]
  ).map((count) => count || undefined);
  const plan = {
    uses: uses.filter(([, use]) => use !== SEQUENCE),
    fewest,
    most,
    more: valuesIn(more),
  };
  const none = planOf(state).sequence === undefined ? undefined : "";
  const sequence = uses.find(([, use]) => use === SEQUENCE)?.[0] ?? none;
  const reading = readingFor({ sequence }, state.reading);
  edit(reading === state.reading ? { plan } : { plan, reading });
}

async function fit(signal) {
  const plan = planOf(state);
  if (columnsOf(state.preview).length && !observedIn(plan).length) {
    return report(false, "Choose at least one column to observe.");
  }
  const reading = readingFor(plan, state.reading);
  const query = fittingQuery(plan, reading);
  report(true);
  try {
    const fit = fitOf(await fitFile(query, signal), query);
    await load(() => ({ model: fit.model, fit, reading, pins: {}, edited: true }));
    report(false);
    $("#fit").scrollIntoView({ block: "nearest" });
    $("#fit").focus({ preventScroll: true });
  } catch (error) {
    report(false, placeOf(asFault(error)) + error.message);
  }
}

/** The service points at an option by its name in the query, or in a request to /fit. */
const placeOf = ({ pointer = "" }) =>
  /^\/\w+$/.test(pointer) ? `--${pointer.slice(1).replaceAll("_", "-")}: ` : "";

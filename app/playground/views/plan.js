// The form in which a file's columns are given their uses, and a model is fitted.

import { parametersOf } from "../api.js";
import { fitFile } from "../files.js";
import { textOf } from "../inputs.js";
import { fittingQuery, LABELS, labelsOf, planOf } from "../plan.js";
import { edit, load } from "../session.js";
import { state, watch } from "../store.js";
import { $, html, note, say } from "./dom.js";
import { fieldsFor, setValues, valuesIn } from "./fields.js";

const SEQUENCE = "sequence";
const OWN_CONTROLS = ["emission", "labels", "n_states"];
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
const [list, more, button] = [$("#columns"), $(".fields", form), $(".primary", form)];
let attempts = 0;
let listed; // the columns that have a row

export function showPlan() {
  watch(["preview", "plan"], draw);
  // The form leads while there is nothing to decode with, and folds away for a model that works.
  watch(["decoding", "fault"], ({ decoding, fault, fit }) => {
    say($(".fault", form), fault?.field === "plan" && placeOf(fault) + fault.message);
    if (!fit || !decoding) $("#plan details").open = !decoding || Boolean(fault);
  });
  form.addEventListener("change", ({ target }) => choose(target));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    fit();
  });
}

async function draw({ preview, reading }) {
  $("#plan").hidden = !preview;
  if (!preview) return;
  const plan = planOf(state);
  const names = JSON.stringify(preview.columns);
  if (listed !== (listed = names)) list.replaceChildren(...preview.columns.map(row));
  const uses = new Map([...plan.uses, [reading.sequence, SEQUENCE]]);
  for (const select of list.querySelectorAll("select")) {
    select.value = uses.get(select.dataset.column) ?? "";
    select.closest("li").classList.toggle("unused", !select.value);
  }
  $("#plan-help").textContent = preview.columns.length
    ? "Say which columns were observed, and what kind of values they hold. The first guess is made from the values."
    : "The file's format tells what is observed.";
  $("#counts").hidden = labelsOf(plan) !== undefined;
  [$("#fewest").value, $("#most").value] = [plan.fewest, plan.most];
  if (!more.children.length) await offerMore();
  setValues(more, plan.more);
}

/** The service points at an option by its name in the query, or in a request to /fit. */
const placeOf = ({ pointer = "" }) =>
  /^\/\w+$/.test(pointer) ? `--${pointer.slice(1).replaceAll("_", "-")}: ` : "";

function row({ name, family, families, cells }) {
  const option = (value, text) => html("option", { value }, text);
  const observed = families.map((one) =>
    option(one, `${one}: ${one === family ? "suggested" : (FAMILIES[one] ?? "")}`),
  );
  const select = html(
    "select",
    { "data-column": name, "aria-label": `Use of ${name}` },
    option("", "Not used"),
    observed.length && html("optgroup", { label: "Observed, as" }, observed),
    html(
      "optgroup",
      { label: "Or it tells" },
      option(LABELS, "The known states"),
      option(SEQUENCE, "The sequences apart"),
    ),
  );
  const values = cells.map((cell) => cell ?? "?").join("  ");
  return html("li", {}, html("b", {}, name), note(values), select);
}

/** Those options of a fit that are neither about reading nor have a control of their own. */
async function offerMore() {
  const routes = ["/files/fit", "/files/columns"].map((path) => parametersOf(path).catch(() => []));
  const [all, reading] = await Promise.all(routes);
  const taken = [...OWN_CONTROLS, ...reading.map(({ name }) => name)];
  more.replaceChildren(...fieldsFor(all.filter(({ name }) => !taken.includes(name))));
}

/** Read the form after a change to `control`. One column at most has the labels, or the sequences. */
function choose(control) {
  const single = [LABELS, SEQUENCE].includes(control.value) && control.dataset.column;
  const uses = [...list.querySelectorAll("select")]
    .filter((one) => one.value && !(single && one !== control && one.value === control.value))
    .map(({ dataset, value }) => [dataset.column, value]);
  const [low, high] = [$("#fewest").valueAsNumber || 1, $("#most").valueAsNumber || 1];
  const [fewest, most] =
    control.id === "most" ? [Math.min(low, high), high] : [low, Math.max(low, high)];
  const plan = {
    uses: uses.filter(([, use]) => use !== SEQUENCE),
    fewest,
    most,
    more: valuesIn(more),
  };
  const { sequence: before, ...reading } = state.reading;
  const sequence = uses.find(([, use]) => use === SEQUENCE)?.[0];
  edit({
    plan,
    ...(sequence !== before && { reading: { ...reading, ...(sequence && { sequence }) } }),
  });
}

async function fit() {
  const plan = planOf(state);
  if (state.preview.columns.length && plan.uses.every(([, use]) => use === LABELS)) {
    return say($(".fault", form), "Choose at least one column to observe.");
  }
  say($(".fault", form), null);
  const query = fittingQuery(plan, state.reading);
  const attempt = ++attempts;
  button.textContent = "Fitting…";
  await load(async (signal) => {
    const {
      model: document,
      report,
      laws,
    } = await fitFile(query, signal).catch((error) => {
      throw Object.assign(error, error.status === 422 && { field: "plan" });
    });
    const model = textOf(document);
    const names = document.states ?? Object.keys(report.shares);
    return { model, fit: { model, query, report, laws, names }, pins: {}, edited: true };
  });
  if (attempt === attempts) button.textContent = "Fit";
  if (state.fit?.query === query) $("#fit").focus();
}

// What a fit found: each state's law over the data, and the candidates' BIC.

import { drawLaw } from "../charts/law.js";
import { renamed } from "../plan.js";
import { edit } from "../session.js";
import { state, watch } from "../store.js";
import { count, percent, plural, score } from "../text/format.js";
import { $, coloured, html, note, onRestyle, tellAll } from "./dom.js";

let keyed; // the report that the legend was made for; a renaming leaves its fields alone

export function showFit() {
  watch(["fit", "model"], draw);
  onRestyle($("#laws"), drawLaws);
  $("#fit form").addEventListener("submit", (event) => event.preventDefault());
  $("#fit form").addEventListener("change", ({ target }) => rename(target));
}

function rename(changed) {
  const fields = [...$("#fit form").elements];
  const names = fields.map((field, index) => field.value.trim() || `${index}`);
  const clash = new Set(names).size < names.length || names.some((name) => name.includes(","));
  changed.setCustomValidity(clash ? "Give each state a name of its own, without commas." : "");
  if (!changed.reportValidity()) return;
  const fit = renamed(state.fit, names);
  edit({ model: fit.model, fit, pins: {} });
}

/** The card describes the model that was fitted, so an edit of that model puts it away. */
function draw({ fit, model }) {
  $("#fit").hidden = fit?.model !== model;
  if ($("#fit").hidden) return;
  const { report, names } = fit;
  const bic = report.bic === null ? "" : `, BIC ${score(report.bic, 1)}`;
  $("#fit-summary").textContent =
    `${plural(names.length, "state")} on ${plural(report.n_steps, "step")}. ` +
    `Log-likelihood ${score(report.log_likelihood, 1)}${bic}.`;
  tellAll($("#fit-warnings"), warnings(fit));
  if (keyed !== (keyed = report)) {
    $("#fit-legend").replaceChildren(...names.map((_, state) => key(fit, state)));
  }
  $("#candidates").hidden = !(report.candidates?.length > 1);
  $("#candidates tbody").replaceChildren(...candidates(report.candidates ?? [], names.length));
  drawLaws();
}

function drawLaws() {
  if ($("#fit").hidden) return;
  const figures = state.fit.laws.map(({ name, centred }) =>
    html(
      "figure",
      {},
      html("figcaption", {}, name, centred && note(" at the covariates' centres")),
    ),
  );
  $("#laws-help").hidden = !figures.length;
  $("#laws").replaceChildren(...figures);
  const width = figures[0]?.clientWidth;
  figures.forEach((figure, i) => figure.append(drawLaw(state.fit.laws[i], state.fit.names, width)));
}

function warnings({ report, names }) {
  const unfinished = report.stopped_by_budget
    ? "The service's time ran out, so this is the best model so far. The command line has no such limit."
    : !report.converged && "The fit has not converged. Raise --max-iterations under More options.";
  const collapsed =
    report.collapsed_states?.length &&
    `A state has shrunk onto one repeated value: ${report.collapsed_states.join(", ")}.`;
  const largest =
    report.candidates?.length > 1 &&
    report.candidates.at(-1).n_states === names.length &&
    "The most states that were tried fit best. More may fit better still, or another family may.";
  return [unfinished, collapsed, largest].filter(Boolean);
}

/** States that no labels have named can be named here. */
function key({ names, report: { method, shares, mean_stays }, query }, state) {
  const name = names[state];
  const pill =
    method === "em" && !query.some(([option]) => option === "labels")
      ? html("input", {
          value: name === `${state}` ? "" : name,
          placeholder: `Name state ${state}`,
          "aria-label": `Name of state ${state}`,
          ...coloured(state),
        })
      : html("span", { class: "state", ...coloured(state) }, name);
  const stay = mean_stays && count(+mean_stays[state].toPrecision(2));
  const figures = shares && note(`${percent(shares[state])} of the steps, ${stay} at a time`);
  return html("li", {}, pill, figures);
}

function candidates(all, chosen) {
  const scored = all.map(({ bic }) => bic).filter((bic) => bic !== null);
  const [best, worst] = [Math.min(...scored), Math.max(...scored)];
  return all.map(({ n_states, log_likelihood, bic }) => {
    const behind =
      bic === null
        ? note("cannot be compared")
        : n_states === chosen
          ? "chosen"
          : [
              html("i", { "--share": (bic - best) / (worst - best || 1) }),
              `+${score(bic - best, 1)}`,
            ];
    const figure = (value) => (value === null ? "–" : score(value, 1));
    const cells = [`${n_states}`, figure(log_likelihood), figure(bic), behind];
    return html(
      "tr",
      { "aria-current": n_states === chosen },
      cells.map((one) => html("td", {}, one)),
    );
  });
}

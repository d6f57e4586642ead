// The selected cell in words, and as a sum of its terms.

import { asFault } from "../fault.js";
import { latestOnly, state, watch } from "../store.js";
import { fetchTerms } from "../terms.js";
import { clip, count, percent, plural, score } from "../text/format.js";
import { $, html, note, say } from "./dom.js";
import { pinSelected } from "./trellis.js";

const INVITATION =
  "Point at a cell to trace the best way there. Click it to pin that state and decode again.";
const TOUCH_INVITATION = "Tap a cell to trace the best way there. Tap again to pin that state.";

const explanations = latestOnly();
let explained; // { decoding, termsOf or fault }

export function showInspector() {
  $("#inspector button").addEventListener("click", pinSelected);
  watch(["decoding", "selected", "pins"], draw);
}

function draw() {
  const { decoding, selected, pins } = state;
  $("#terms").ariaBusy = false;
  if (!decoding?.scores) return;
  const invitation = matchMedia("(hover: none)").matches ? TOUCH_INVITATION : INVITATION;
  $("#inspector p").replaceChildren(...(selected ? describe(decoding, selected) : [invitation]));
  const pinned = selected && pins[selected.step] === decoding.ids[selected.state];
  say($("#inspector button"), selected && (pinned ? "Unpin" : "Pin"));
  if (selected && explained?.decoding !== decoding) explain(decoding);
  const { termsOf, fault } = (selected && explained) || {};
  $("#terms").ariaBusy = Boolean(selected && !termsOf && !fault);
  $("#terms").replaceChildren(
    ...(termsOf ? sum(decoding, selected, termsOf) : fault ? [note(fault.message)] : []),
  );
}

function explain(decoding) {
  const asked = (explained = { decoding });
  explanations(async (signal) => {
    try {
      asked.termsOf = await fetchTerms(decoding, signal);
    } catch (error) {
      asked.fault = asFault(error);
    }
    draw();
  });
}

/** The terms that add up to the cell's score, and at the last step on to that of its whole path. */
function sum(decoding, { step, state }, termsOf) {
  const { names, durations } = decoding;
  const { score: total, from, length } = decoding.cell(step, state);
  if (total === -Infinity) return [];
  const { transition, emission, duration, final } = termsOf(step, state, from);
  const isAnswer = decoding.path[step] === state;
  const terms = [
    from >= 0 && ["+", decoding.previousScore(step, state), `${names[from]} so far`],
    ["+", transition, from < 0 ? "initial" : "transition"],
    ["+", emission, length > 1 ? plural(length, "emission") : "emission"],
    durations && ["+", duration, "duration"],
    ["=", total, "this cell"],
    ...(step === decoding.steps - 1
      ? [
          ["+", final, "final"],
          ["=", total + final, isAnswer ? "the answer" : "ending here"],
        ]
      : []),
  ];
  return terms
    .filter(Boolean)
    .map(([sign, value, name], i) =>
      html("li", { "data-sign": i ? sign : "" }, html("b", {}, score(value)), note(name)),
    );
}

function describe(decoding, { step, state }) {
  const { names, durations, secondOrder } = decoding;
  const cell = decoding.cell(step, state);
  const time = decoding.time(step);
  const place = html("b", {}, `${names[state]} at step ${count(step)}${time ? ` (${time})` : ""}`);
  const chance = ` Observed: ${clip(decoding.seen(step), 80)}. Chance of this state, given all steps${decoding.pinned ? " and the pins" : ""}: ${percent(decoding.marginal(step, state))}.`;
  if (cell.score === -Infinity) {
    return [
      place,
      durations ? `: no segment can end here.${chance}` : ": no path reaches this cell.",
    ];
  }
  const segment = durations ? ` for a segment of ${plural(cell.length, "step")}` : "";
  const origin =
    cell.from < 0
      ? ["at the start"]
      : ["from ", html("b", {}, names[cell.from]), ` at step ${count(step - cell.length)}`];
  const others = secondOrder && step ? rivals(decoding, step, state, cell.from) : "";
  return [place, `: score ${score(cell.score)}${segment}, `, ...origin, `${others}.${chance}`];
}

function rivals(decoding, step, state, best) {
  const scores = decoding.scoresByPrevious(step, state);
  const others = decoding.rows.filter((previous) => previous !== best).slice(0, 5);
  const words = others.map((other) => `from ${decoding.names[other]} ${score(scores[other])}`);
  return words.length ? ` (${words.join(", ")})` : "";
}

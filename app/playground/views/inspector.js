// The selected cell in words.

import { watch } from "../store.js";
import { count, percent, plural, score } from "../text/format.js";
import { $, html, say } from "./dom.js";
import { pinSelected } from "./trellis.js";

const INVITATION =
  "Point at a cell to trace the best way there. Click it to pin that state and decode again.";
const TOUCH_INVITATION = "Tap a cell to trace the best way there. Tap again to pin that state.";

export function showInspector() {
  const [text, button] = [$("#inspector p"), $("#inspector button")];
  const invitation = matchMedia("(hover: none)").matches ? TOUCH_INVITATION : INVITATION;
  button.addEventListener("click", pinSelected);
  watch(["decoding", "selected", "pins"], ({ decoding, selected, pins }) => {
    text.replaceChildren(...(selected ? describe(decoding, selected) : [invitation]));
    say(
      button,
      selected && (pins[selected.step] === decoding.ids[selected.state] ? "Unpin" : "Pin"),
    );
  });
}

function describe(decoding, { step, state }) {
  const { names, durations, secondOrder } = decoding;
  const cell = decoding.cell(step, state);
  const place = html("b", {}, `${names[state]} at step ${count(step)}`);
  const chance = ` Chance of this state, given all steps: ${percent(decoding.marginal(step, state))}.`;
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

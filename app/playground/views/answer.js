// The best path in words, and its figures.

import { state, watch } from "../store.js";
import { count, percent, plural, range, score } from "../text/format.js";
import { $, coloured, html, note } from "./dom.js";

const MOST_SHOWN = 8;

export function showAnswer() {
  for (const button of document.querySelectorAll("[data-jump]")) {
    const card = $(`#${button.dataset.jump}`);
    button.addEventListener("click", () => {
      card.scrollIntoView();
      card.focus();
    });
  }
  watch(["decoding"], ({ decoding }) => decoding && holdingStill(decoding.repinned, draw));
}

function draw() {
  const { decoding, example } = state;
  const untouched = ["model", "observations", "options"].every(
    (field) => example?.[field] === state[field],
  );
  const pinned = decoding.pinned && "The best of the paths that obey your pins.";
  $("#answer h2").textContent = decoding.aligned ? "Most likely timing" : "Most likely path";
  $("#lesson").textContent = pinned || (untouched ? example.lesson : decoding.model.description);
  $("#path").replaceChildren(...path(decoding));
  $("#entities").hidden = !decoding.answer.entities?.length;
  $("#entities").replaceChildren(...entities(decoding));
  $("#figures").replaceChildren(...figures(decoding));
}

/** After a pin the trellis below must stay under the pointer, whatever this card's new height. */
function holdingStill(still, redraw) {
  const card = $("#answer");
  const { bottom, height } = card.getBoundingClientRect();
  card.style.minHeight = still ? `${height}px` : "";
  redraw();
  if (still) scrollBy(0, card.getBoundingClientRect().bottom - bottom);
}

/** A short chain is spelt out step by step, and any other path segment by segment. An
 * alignment's segments are its transcript's entries, which are given with their steps. */
function path(decoding) {
  const { steps, names, aligned } = decoding;
  const segments = steps <= MOST_SHOWN && !aligned ? decoding.route(0, steps) : decoding.segments;
  return firstFew(segments, "segment", ({ state, start, end }) => {
    const extent = aligned ? range(start, end) : end - start > 1 && `×${count(end - start)}`;
    return html(
      "span",
      { class: "state", ...coloured(state) },
      names[state],
      extent && html("small", {}, extent),
    );
  });
}

function entities({ answer, words, pinned }) {
  return firstFew(answer.entities ?? [], "span", ({ label, start, end, probability }) => [
    html("b", {}, `${label} `),
    words ? words.slice(start, end).join(" ") : `at ${range(start, end)}`,
    note(` ${percent(probability)}${pinned ? " given the pins" : ""}`),
  ]);
}

function firstFew(items, noun, draw) {
  const shown = items.slice(0, MOST_SHOWN).map((item) => html("li", {}, draw(item)));
  const rest = items.length - shown.length;
  return rest ? [...shown, html("li", { class: "note" }, plural(rest, `more ${noun}`))] : shown;
}

function figures({ answer, model, pinned, unpinned = answer.log_likelihood }) {
  const generative = ["hmm", "hsmm"].includes(model.kind);
  const chance = (total) => percent(Math.exp(answer.score - total) || Number.MIN_VALUE); // 0 underflowed
  const given = pinned ? ` (${chance(answer.log_likelihood)} given the pins)` : "";
  return [
    [generative ? "Log probability" : "Score", score(answer.score)],
    ["Chance of this path", chance(unpinned) + given],
    [generative ? "Log-likelihood" : "Log Z", score(unpinned)],
  ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}

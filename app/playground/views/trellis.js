// The trellis under pointer and keyboard. It shows as many steps as fit, from `firstStep` on.

import { cellId, drawSelection, drawTrellis, layOut } from "../charts/trellis.js";
import { togglePin } from "../session.js";
import { state, update, watch } from "../store.js";
import { count } from "../text/format.js";
import { $, clamp, onRestyle } from "./dom.js";

const grid = $("#trellis-grid");
const scroll = $("#trellis-scroll");
const REST = 90; // milliseconds for which a mouse stays still on a cell to select it
let layout;

export function showTrellis() {
  watch(["decoding", "firstStep", "pins", "fault"], draw);
  watch(["selected"], follow);
  onRestyle(grid, draw);
  scroll.addEventListener("input", () =>
    update({ firstStep: scroll.valueAsNumber, selected: null }),
  );
  grid.addEventListener("keydown", onKey);
  grid.addEventListener("focus", () => {
    if (state.selected || !grid.matches(":focus-visible")) return;
    update({ selected: { step: layout.first, state: state.decoding.path[layout.first] } });
  });
  followPointer();
}

/** A mouse selects the cell that it rests on, not those that it crosses, and pins with a click.
 * A finger selects with one tap, and pins with a second. */
function followPointer() {
  let timer, touching;
  grid.addEventListener("pointermove", (event) => {
    const cell = cellAt(event);
    clearTimeout(timer);
    if (event.pointerType === "touch" || !cell || isSelected(cell)) return;
    timer = setTimeout(() => update({ selected: cell }), REST);
  });
  grid.addEventListener("pointerleave", () => clearTimeout(timer));
  grid.addEventListener("pointerdown", ({ pointerType }) => (touching = pointerType === "touch"));
  grid.addEventListener("click", (event) => {
    const cell = cellAt(event);
    if (!cell) return;
    const pins = !touching || isSelected(cell);
    update({ selected: cell });
    if (pins) pinSelected();
  });
}

export function pinSelected() {
  togglePin(state.selected.step, state.decoding.ids[state.selected.state]);
}

function draw() {
  const { decoding, firstStep, pins, fault } = state;
  if (!decoding?.scores?.length) return;
  layout = layOut(decoding, grid.clientWidth, firstStep);
  grid.replaceChildren(
    drawTrellis(decoding, layout, pins, fault?.code === "no_path" && fault.step),
  );
  scroll.hidden = layout.columns === decoding.steps;
  scroll.max = decoding.steps - layout.columns;
  scroll.value = layout.first;
  $("#trellis-help").textContent = help(decoding);
  mark();
}

function follow({ decoding, selected }) {
  if (!decoding?.scores?.length) return;
  const { first, last, columns } = layout;
  if (!selected || (selected.step >= first && selected.step <= last)) return mark();
  const nearest = clamp(first, selected.step - columns + 1, selected.step);
  const far = Math.abs(nearest - first) > columns;
  update({ firstStep: far ? Math.max(0, selected.step - (columns >> 1)) : nearest });
}

function mark() {
  const { decoding, selected } = state;
  $(".traced", grid).replaceChildren(
    ...(selected ? drawSelection(decoding, layout, selected) : []),
  );
  grid.setAttribute("aria-activedescendant", selected ? cellId(selected.step, selected.state) : "");
}

function onKey(event) {
  const { rows, steps } = state.decoding;
  const { step, state: current } = state.selected ?? { step: layout.first, state: rows[0] };
  const move = {
    ArrowLeft: [-1, 0],
    ArrowRight: [1, 0],
    ArrowUp: [0, -1],
    ArrowDown: [0, 1],
    PageUp: [-layout.columns, 0],
    PageDown: [layout.columns, 0],
    Home: [-steps, 0],
    End: [steps, 0],
  }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (move) {
    const row = clamp(rows.indexOf(current) + move[1], 0, rows.length - 1);
    update({ selected: { step: clamp(step + move[0], 0, steps - 1), state: rows[row] } });
  } else if (event.key === "Escape") update({ selected: null });
  else if (state.selected && ["Enter", " "].includes(event.key)) pinSelected();
  else return;
  event.preventDefault();
}

function cellAt({ target }) {
  const place = target.closest(".cell")?.dataset;
  return place && { step: +place.step, state: +place.state };
}

const isSelected = (cell) =>
  cell.step === state.selected?.step && cell.state === state.selected.state;

function help({ durations, secondOrder, rows, names }) {
  const meaning = durations
    ? "A cell holds the best score of a segment that ends there, and its length. Bars are the decoded segments."
    : secondOrder
      ? "A cell holds its best score over all previous states. The best path may come by another."
      : "A cell holds the best score of any path that ends there.";
  const some = ` These are the ${rows.length} most visited of ${count(names.length)} states.`;
  return meaning + (rows.length < names.length ? some : "");
}

// The timeline's window: moving, zooming, and pointing at a step.

import { lanesOf } from "../charts/lanes.js";
import { drawTimeline, gutterOf } from "../charts/timeline.js";
import { state, update, watch } from "../store.js";
import { count, percent, range } from "../text/format.js";
import { $, clamp, onRestyle } from "./dom.js";

const FEWEST_STEPS = 8;
const CONTEXT_STEPS = 40;
const canvas = $("#timeline canvas");
let lanes, frame, steps;
let view = { start: 0, span: 0 }; // in steps, not always whole

export function showTimeline() {
  watch(["decoding"], ({ decoding }) => {
    lanes = decoding && lanesOf(decoding);
    if (steps !== (steps = decoding?.steps)) view = { start: 0, span: steps };
    $("#timeline-readout").textContent = "";
    draw();
  });
  watch(["selected"], redraw);
  watch(["sought"], seek);
  onRestyle(canvas, redraw);
  $("#zoom-in").addEventListener("click", () => zoom(1 / 3));
  $("#zoom-out").addEventListener("click", () => zoom(3));
  $("#zoom-all").addEventListener("click", () => show(0, steps));
  canvas.addEventListener("keydown", onKey);
  canvas.addEventListener("wheel", onWheel, { passive: false });
  followPointer();
}

function draw() {
  frame = cancelAnimationFrame(frame);
  if (!steps) return;
  drawTimeline(canvas, state.decoding, lanes, view, state.selected?.step);
  const shown = range(Math.floor(view.start), Math.min(steps, Math.ceil(view.start + view.span)));
  $("#timeline-range").textContent = `Steps ${shown} of ${count(steps)}.`;
}

function redraw() {
  frame ??= requestAnimationFrame(draw);
}

function show(start, span) {
  view = { start: clamp(start, 0, steps - span), span };
  redraw();
}

/** Show these steps with as many again on either side. */
function seek({ sought: { start, end } }) {
  const span = Math.min(steps, Math.max(CONTEXT_STEPS, 3 * (end - start)));
  show((start + end - span) / 2, span);
  $("#timeline").scrollIntoView({ block: "nearest" });
  canvas.focus({ preventScroll: true });
}

/** Zoom about the point this share of the way across; by default, on a selected step in view. */
function zoom(factor, across) {
  const span = clamp(view.span * factor, Math.min(FEWEST_STEPS, steps), steps);
  const middle = state.selected?.step + 0.5;
  const inView = middle > view.start && middle < view.start + view.span;
  if (across === undefined && inView) show(middle - span / 2, span);
  else show(view.start + (across ?? 0.5) * (view.span - span), span);
}

const pan = (share) => show(view.start + share * view.span, view.span);
const plotWidth = () => canvas.clientWidth - gutterOf(canvas);
const acrossAt = ({ offsetX }) => clamp((offsetX - gutterOf(canvas)) / plotWidth(), 0, 1);
const stepAt = (across) => Math.min(steps - 1, Math.floor(view.start + across * view.span));

function select(step) {
  update({ selected: { step, state: state.decoding.path[step] } });
  readOut(step);
}

function onKey(event) {
  const action = {
    ArrowLeft: () => pan(-0.2),
    ArrowRight: () => pan(0.2),
    Home: () => pan(-steps),
    End: () => pan(steps),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    Enter: () => select(stepAt(0.5)),
  }[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}

/** A plain scroll stays the page's. Browsers report a pinch on a touchpad as Ctrl and scroll. */
function onWheel(event) {
  if (event.ctrlKey || event.metaKey)
    zoom(2 ** (clamp(event.deltaY, -40, 40) / 60), acrossAt(event));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / plotWidth());
  else return;
  event.preventDefault();
}

function followPointer() {
  let lastX, travelled;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    [lastX, travelled] = [event.clientX, 0];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) {
      pan((lastX - event.clientX) / plotWidth());
      [lastX, travelled] = [event.clientX, travelled + Math.abs(lastX - event.clientX)];
    }
    readOut(stepAt(acrossAt(event)));
  });
  canvas.addEventListener("click", (event) => travelled < 4 && select(stepAt(acrossAt(event))));
}

function readOut(step) {
  const { decoding } = state;
  const chosen = decoding.path[step];
  const chance = percent(decoding.marginal(step, chosen));
  const verdict = `${decoding.names[chosen]} (${chance}${decoding.pinned ? " given the pins" : ""})`;
  $("#timeline-readout").textContent =
    `At ${decoding.time(step) ?? count(step)}: ${decoding.seen(step)} → ${verdict}`;
}

// Every algorithm that applies, and the n best paths, each set against Viterbi's.

import { about, obstacle, optionsFor } from "../algorithms.js";
import { decode, decodeRoute, unpack } from "../api.js";
import { drawStrip } from "../charts/strip.js";
import { asFault } from "../fault.js";
import { latestOnly, state, update, watch } from "../store.js";
import { percent, plural, range, score } from "../text/format.js";
import { $, html, note, onRestyle } from "./dom.js";

const painters = new WeakMap();
const comparisons = latestOnly();
const rankings = latestOnly();

/** Comparing takes a decoding for each algorithm, so it waits until the card is about to be seen. */
export function showCompare() {
  let inView, compared;
  const catchUp = () => {
    if (!inView || compared === (compared = state.decoding)) return;
    comparisons(compare);
    rankings(rank);
  };
  watch(["decoding"], () => {
    for (const abandon of [comparisons, rankings]) abandon(() => {});
    for (const list of document.querySelectorAll(".paths"))
      [list.inert, list.ariaBusy] = [true, false];
    catchUp();
  });
  const observe = (entries) => {
    inView = entries.at(-1).isIntersecting;
    catchUp();
  };
  new IntersectionObserver(observe, { rootMargin: "-20px 0px 200px" }).observe($("#compare"));
  $("#n-best").addEventListener("input", ({ target }) => target.validity.valid && rankings(rank));
  onRestyle($("#compare"), paint);
}

async function compare(signal) {
  const { decoding } = state;
  if (!decoding?.steps) return;
  await fill($("#algorithms"), signal, async () => {
    const { algorithms } = await decodeRoute();
    const rows = [];
    // One at a time, to take no more than a client's share of the service.
    for (const algorithm of new Set(["viterbi", ...algorithms])) {
      const outcome =
        obstacle(algorithm, decoding) ||
        (await ask(decoding, optionsFor(algorithm, decoding), signal).catch(
          (error) => asFault(error).message,
        ));
      rows.push(row(decoding, algorithm, about(algorithm, decoding), outcome));
    }
    return rows;
  });
}

async function rank(signal) {
  const { decoding } = state;
  if (!decoding?.steps) return;
  await fill($("#alternatives"), signal, async () => {
    const n_best = $("#n-best").valueAsNumber || 1;
    const { alternatives } = await ask(decoding, { n_best }, signal);
    return alternatives.map((other, index) => {
      const share = Math.exp(other.score - decoding.answer.score);
      const odds = index ? `Chance: ${percent(share)} of the best's` : "The best";
      return row(decoding, `No. ${index + 1}`, odds, other);
    });
  });
}

function ask({ request, durations, aligned }, options, signal) {
  const include = durations || aligned ? ["segments"] : [];
  return decode({ ...request, ...options, include, arrays: "packed" }, signal);
}

async function fill(list, signal, fetchRows) {
  list.ariaBusy = list.inert = true;
  const rows = await fetchRows().catch((error) => [html("li", {}, note(asFault(error).message))]);
  signal.throwIfAborted();
  list.replaceChildren(...rows);
  list.ariaBusy = list.inert = false;
  paint();
}

/** `outcome` is an answer with a path, or the reason why there is none. */
function row(decoding, title, subtitle, outcome) {
  const name = html("div", {}, html("b", {}, title), note(subtitle));
  if (typeof outcome === "string") return html("li", {}, name, note(outcome));
  const path = unpack(outcome.path);
  const segments = outcome.segments ? decoding.indexed(outcome.segments) : runs(path);
  const departs = Uint8Array.from(path, (state, step) => state !== decoding.path[step]);
  const spans = runs(departs).filter(({ state }) => state);
  const canvas = html("canvas", { "aria-hidden": true });
  painters.set(canvas, () => drawStrip(canvas, decoding.names, segments, departs));
  const regrouped = decoding.durations && !sameBounds(segments, decoding.segments);
  const verdict = spans.length
    ? linked(spans, path, canvas)
    : note(regrouped ? "Same states, other segments" : "Same as Viterbi");
  const total = html("b", {}, outcome.score === null ? "Impossible path" : score(outcome.score));
  return html("li", {}, name, canvas, html("div", { class: "outcome" }, total, verdict));
}

/** A button that goes to each of a path's departures in turn. Its strip goes to the nearest. */
function linked(spans, path, canvas) {
  let next = 0;
  const show = ({ start, end }) =>
    update({ sought: { start, end }, selected: { step: start, state: path[start] } });
  canvas.classList.add("linked");
  canvas.addEventListener("click", ({ offsetX }) => {
    const step = (offsetX / canvas.clientWidth) * path.length;
    const distance = ({ start, end }) => Math.max(start - step, step - end);
    show(spans.reduce((best, span) => (distance(span) < distance(best) ? span : best)));
  });
  const onclick = () => show(spans[next++ % spans.length]);
  return html("button", { class: "note link", onclick }, departures(spans));
}

function paint() {
  for (const canvas of document.querySelectorAll("#compare canvas")) painters.get(canvas)();
}

function runs(values) {
  const found = [];
  values.forEach((state, step) => {
    if (step && state === values[step - 1]) found.at(-1).end++;
    else found.push({ state, start: step, end: step + 1 });
  });
  return found;
}

const sameBounds = (these, those) => these.every(({ end }, i) => end === those[i]?.end);

function departures(spans) {
  const places = spans
    .slice(0, 4)
    .map(({ start, end }) => range(start, end))
    .join(", ");
  const total = spans.reduce((sum, { start, end }) => sum + end - start, 0);
  if (spans.length > 4 || places.length > 10) return `Departs in ${plural(total, "step")}`;
  return `Departs at step${total > 1 ? "s" : ""} ${places}`;
}

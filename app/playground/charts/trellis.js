// A window of the trellis as SVG: states down, steps across.

import { clip, clipName, count, score } from "../text/format.js";
import { clamp, coloured, svg } from "../views/dom.js";

const HEAD = 38; // pixels for the steps and their observations
const LETTER = 7; // about the width of one
const BOLD_LETTER = 8;
const LEAST_GAP = 34; // between columns, for the arrows
const HALO = 4; // of a route around its cells
const FADE = 2.5; // a cell this far below the best of its step has 1/e of the shade

export const cellId = (step, state) => `cell-${step}-${state}`;

/** Where everything goes, for as many steps from `firstStep` on as fit in `width`. */
export function layOut(decoding, width, firstStep) {
  const { rows, names, steps, typicalScore, durations } = decoding;
  const longestName = Math.max(...rows.map((state) => names[state].length));
  const gutter = Math.min(22 + longestName * (LETTER + 0.5), width * 0.27, 160);
  const decimals = Math.abs(typicalScore) < 100 ? 2 : 1;
  const cellWidth = Math.max(48, score(typicalScore, decimals).length * LETTER + 12);
  const columns = clamp(Math.floor((width - gutter) / (cellWidth + LEAST_GAP)), 1, steps);
  const pitch = Math.min((width - gutter) / columns, 280);
  const cellHeight = durations ? 32 : 28;
  const rowPitch = cellHeight + (rows.length > 6 ? 12 : 22);
  const first = clamp(firstStep, 0, steps - columns);
  return {
    ...{ width, gutter, decimals, cellWidth, cellHeight, pitch, rowPitch, columns, first },
    last: first + columns - 1,
    height: HEAD + rows.length * rowPitch,
    x: (step) => gutter + (step - first + 0.5) * pitch,
    y: (state) => HEAD + (rows.indexOf(state) + 0.5) * rowPitch,
    shows: (state) => rows.includes(state),
  };
}

export function drawTrellis(decoding, layout, pins, refusedStep) {
  const { width, height, gutter, first, last, columns, pitch } = layout;
  const steps = Array.from({ length: columns }, (_, column) => first + column);
  const tops = steps.map((step) =>
    decoding.names.reduce(
      (best, _, state) => Math.max(best, decoding.cell(step, state).score),
      -Infinity,
    ),
  );
  const head = svg(
    "marker",
    {
      id: "arrowhead",
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );
  const window = svg(
    "clipPath",
    { id: "window" },
    svg("rect", { x: gutter, width: columns * pitch, height }),
  );
  const layer = (name, content) =>
    svg("g", { class: name, "clip-path": "url(#window)", "aria-hidden": true }, content);
  const rows = decoding.rows.map((state) => {
    const cells = steps.map((step, i) => cell(decoding, layout, step, state, tops[i], pins));
    return svg("g", { role: "row" }, rowHead(decoding, layout, state), cells);
  });
  const best = decoding.route(first, last);
  const heads = steps.map((step) => columnHead(decoding, layout, step, step === refusedStep));
  return svg(
    "svg",
    { width, height, role: "rowgroup" },
    svg("defs", {}, head, window),
    layer(decoding.durations ? "route best bars" : "route best", route(best, layout, HALO)),
    layer("arrows", arrows(decoding, layout, steps, best)),
    svg(
      "g",
      { role: "row" },
      svg("text", { role: "columnheader", class: "small", x: 15, y: 25 }, "state"),
      heads,
    ),
    rows,
    layer("route traced", []),
  );
}

/** The best way to the selected cell, and a ring around it. */
export function drawSelection(decoding, layout, { step, state }) {
  const way = route(decoding.trace(step, state, layout.first), layout, HALO + 3);
  if (!layout.shows(state)) return way;
  return [...way, box(layout, { state, start: step, end: step + 1 }, 0, { class: "cursor" })];
}

function columnHead(decoding, { x, pitch }, step, refused) {
  const seen = decoding.seen(step);
  return svg(
    "g",
    { role: "columnheader" },
    svg("title", {}, `Step ${count(step)}: ${seen}`),
    svg("text", { class: refused ? "refused" : "small", x: x(step), y: 8 }, `step ${count(step)}`),
    svg(
      "text",
      { x: x(step), y: 25, "font-weight": 600 },
      clip(seen, Math.floor(pitch / BOLD_LETTER) - 1),
    ),
  );
}

function rowHead({ names }, { y, gutter }, state) {
  return svg(
    "g",
    { role: "rowheader" },
    svg("title", {}, names[state]),
    svg("circle", { class: "swatch", cx: 6, cy: y(state), r: 5, ...coloured(state) }),
    svg(
      "text",
      { class: "name", x: 17, y: y(state) },
      clipName(names[state], Math.floor((gutter - 17) / LETTER)),
    ),
  );
}

function cell(decoding, layout, step, state, best, pins) {
  const { score: value, length } = decoding.cell(step, state);
  const [x, y] = [layout.x(step), layout.y(state)];
  const place = { state, start: step, end: step + 1 };
  const reached = value > -Infinity;
  const shown = score(value, layout.decimals);
  const pinned = pins[step] === decoding.ids[state];
  const hasLength = reached && decoding.durations;
  const notes = [decoding.path[step] === state && "on the best path", pinned && "pinned"];
  return svg(
    "g",
    {
      id: cellId(step, state),
      class: reached ? "cell" : "cell unreachable",
      role: "gridcell",
      "aria-label": [reached ? shown : "unreachable", ...notes].filter(Boolean).join(", "),
      "data-step": step,
      "data-state": state,
      "--shade": `${reached ? 100 * Math.exp((value - best) / FADE) : 0}%`,
    },
    box(layout, place, 6, { class: "target" }),
    box(layout, place, 0, { class: "box" }),
    svg("text", { x, y: hasLength ? y - 6 : y }, shown),
    hasLength && svg("text", { class: "length", x, y: y + 8 }, `×${length}`),
    pinned && pin(x + layout.cellWidth / 2, y - layout.cellHeight / 2),
  );
}

const pin = (x, y) =>
  svg("path", { class: "pin", d: `M${x} ${y + 7}l-5.2-8a6.2 6.2 0 1 1 10.4 0z` });

/** Each cell's backpointer. It leaves from the first step of the cell's segment. */
function arrows(decoding, layout, steps, best) {
  const lines = new Set();
  for (const step of steps) {
    for (const state of decoding.rows) {
      const { from, length } = decoding.cell(step, state);
      if (layout.shows(from)) lines.add(link(layout, step + 1 - length, state, from, HALO));
    }
  }
  // Those of the best path are drawn bold already.
  best
    .slice(1)
    .forEach(({ start, state }, i) =>
      lines.delete(link(layout, start, state, best[i].state, HALO)),
    );
  return [...lines].map((d) => svg("path", { class: "arrow", d }));
}

/** Segments as bars, each linked to the one before. */
function route(segments, layout, halo) {
  return segments.flatMap((segment, i) => {
    const [{ state, start }, from] = [segment, segments[i - 1]?.state];
    if (!layout.shows(state)) return [];
    const bar = box(layout, segment, halo, coloured(state));
    return layout.shows(from)
      ? [svg("path", { d: link(layout, start, state, from, halo) }), bar]
      : [bar];
  });
}

/** The line from a cell back to one of the step before. */
function link({ x, y, cellWidth }, step, state, from, margin) {
  const reach = cellWidth / 2 + margin;
  const lean = 7 * Math.sign(y(from) - y(state)); // keeps arrowheads from landing on each other
  return `M${x(step) - reach} ${y(state) + lean}L${x(step - 1) + reach} ${y(from) - lean}`;
}

function box(
  { x, y, cellWidth, cellHeight, first, last },
  { state, start, end },
  halo,
  attributes,
) {
  const [left, right] = [x(Math.max(start, first - 2)), x(Math.min(end - 1, last + 2))];
  return svg("rect", {
    x: left - cellWidth / 2 - halo,
    y: y(state) - cellHeight / 2 - halo,
    width: Math.max(0, right - left) + cellWidth + 2 * halo,
    height: cellHeight + 2 * halo,
    rx: 6 + halo,
    ...attributes,
  });
}

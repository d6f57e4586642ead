// The timeline: observations, the decoded path and the marginals, over one axis of steps.

import { count, onAxis, plural, roundStride } from "../text/format.js";
import { colourOf } from "../views/dom.js";
import { Plot } from "./plot.js";

const CAPTION = 22; // heights in pixels
const CURVE = 90;
const OBSERVED = 15;
const PATH = 26;
const MARGINAL = 20;
const AXIS = 24;

export const gutterOf = (canvas) => (canvas.clientWidth < 500 ? 68 : 92);

export function drawTimeline(
  canvas,
  decoding,
  { observed, omitted, marginals },
  view,
  selectedStep,
) {
  const heightOf = (lane) => (lane.curve ? CURVE : OBSERVED);
  const lanesHeight = observed.reduce(
    (sum, lane) => sum + heightOf(lane),
    marginals.length * MARGINAL,
  );
  const plot = new Plot(
    canvas,
    lanesHeight + 3 * CAPTION + PATH + AXIS - 6,
    gutterOf(canvas),
    view,
  );
  let top = -6;

  const caption = (text) => {
    plot.write(text, plot.gutter, top + CAPTION - 8, { room: plot.width - plot.gutter });
    top += CAPTION;
  };
  const label = (text, height, indent = 0) => {
    plot.write(text, indent, top + height / 2, { colour: "--ink", room: plot.gutter - indent - 6 });
    top += height;
  };

  caption(omitted ? `Observed, without ${plural(omitted, "more lane")}` : "Observed");
  for (const lane of observed) {
    if (lane.curve) curve(plot, lane, decoding.segments, top);
    else plot.heat(lane, top, OBSERVED - 1, "--muted");
    label(lane.label, heightOf(lane));
  }

  caption("Decoded");
  plot.segments(decoding.segments, decoding.names, top, PATH);
  label("path", PATH);

  caption(`The chance of each state${decoding.pinned ? ", given the pins" : ""}`);
  for (const lane of marginals) {
    plot.heat(lane, top, MARGINAL - 1, "--chance");
    if (plot.scale > 40) percentages(plot, lane.values, top + MARGINAL / 2);
    plot.use(colourOf(lane.state)).fillRect(0, top + MARGINAL / 2 - 5, 9, 9);
    label(lane.label, MARGINAL, 14);
  }

  axis(plot, top, (step) => decoding.time(step) ?? count(step));
  if (selectedStep + 1 > view.start && selectedStep < view.start + view.span) {
    const [left, right] = [plot.x(selectedStep), plot.x(selectedStep + 1)];
    plot.context.lineWidth = 1.5;
    plot.use("--trace").strokeRect(left, CAPTION - 7, right - left - 1, top - CAPTION + 7);
  }
}

function curve(plot, lane, segments, top) {
  plot.tint(segments, top + 1, CURVE - 2);
  plot.curve(lane, top, CURVE);
  if (!(lane.high > lane.low)) return;
  const mark = (value, y) =>
    plot.write(onAxis(value, lane.low, lane.high), plot.gutter - 6, y, { align: "right" });
  mark(lane.high, top + 8);
  mark(lane.low, top + CURVE - 8);
}

function percentages(plot, values, y) {
  plot.eachBin(values, (left, width, chance) => {
    if (width < 34 || chance < 0.005) return;
    plot.write(`${Math.round(100 * chance)}%`, left + width / 2, y, {
      colour: "--ink",
      align: "center",
    });
  });
}

/** Ticks at round steps, with room for what `label` writes at them. */
function axis(plot, top, label) {
  const { start, span } = plot.view;
  const longest = Math.max(
    ...[start, start + span - 1].map((step) => label(Math.ceil(step)).length),
  );
  const least = Math.max(1, (24 + 7 * longest) / plot.scale);
  const stride = roundStride(least);
  for (
    let step = Math.ceil((start - 0.5) / stride) * stride || 0;
    step + 0.5 < start + span;
    step += stride
  ) {
    const x = plot.x(step + 0.5);
    plot.use("--edge").fillRect(x, top + 1, 1, 4);
    if (Math.min(x, plot.width - x) > 3.5 * label(step).length)
      plot.write(label(step), x, top + 14, { align: "center" });
  }
}

import { Plot } from "./plot.js";

/** A whole path as a strip, underlined at the steps where `departs` is 1. */
export function drawStrip(canvas, names, segments, departs) {
  if (!canvas.clientWidth) return;
  const plot = new Plot(canvas, 29, 0, { start: 0, span: departs.length });
  plot.segments(segments, names, 1, 22);
  const context = plot.use("--ink");
  plot.eachBin(departs, (left, width, mean) => mean && context.fillRect(left, 25, width, 4));
}

// One column's values as grey bars, under each state's law weighted by the state's share.

import { clipName, onAxis, roundStride } from "../text/format.js";
import { coloured, svg } from "../views/dom.js";

const HEIGHT = 150; // pixels, without the axis
const AXIS = 20;
const FEWEST_BINS = 10; // for a curve
const LETTER = 7; // about the width of one

/** A law has `data`, the height of each bar, and `states`, as many heights for each state. The bars
 * lie between `edges` for numbers, and stand at `levels` for symbols. */
export function drawLaw({ name, edges, levels, data, states }, names, width) {
  const total = states[0].map((_, i) => states.reduce((sum, heights) => sum + heights[i], 0));
  const highest = Math.max(...data, ...total.map((one) => Math.min(one, 1.3 * Math.max(...data))));
  const y = (height) => HEIGHT - (HEIGHT - 2) * Math.min(1, height / highest);
  const discrete = levels || data.length < FEWEST_BINS;
  const pitch = width / data.length;
  const bar = (left, across, low, high, attributes) =>
    svg("rect", { x: left, y: y(high), width: across, height: y(low) - y(high), ...attributes });
  const seam = Math.min(1, pitch / 5);
  const bars = data.map((height, i) => bar(i * pitch, pitch - seam, 0, height, { class: "data" }));
  const laws = states.map((heights, state) => {
    const below = (i) => states.slice(0, state).reduce((sum, other) => sum + other[i], 0);
    const stacked = (height, i) => bar((i + 0.3) * pitch, 0.4 * pitch, below(i), below(i) + height);
    const marks = discrete ? heights.map(stacked) : curve(heights, width, y);
    return svg("g", coloured(state), svg("title", {}, names[state]), marks);
  });
  return svg(
    "svg",
    { width, height: HEIGHT + AXIS, role: "img", "aria-label": `The states' laws of ${name}` },
    bars,
    laws,
    !discrete && svg("g", { class: "total" }, curve(total, width, y)),
    levels ? levelTicks(levels, pitch) : edgeTicks(edges[0], edges.at(-1), width),
  );
}

function curve(heights, width, y) {
  const points = heights.map((height, i) => [((i + 0.5) * width) / heights.length, y(height)]);
  return svg("polyline", { points: points.join(" ") });
}

const tick = (x, text) => svg("text", { x, y: HEIGHT + 14 }, text);

/** Names are cut short to fit; of many numbers, only some are written. */
function levelTicks(levels, pitch) {
  const texts = levels.map(String);
  const longest = Math.max(...texts.map((text) => text.length));
  const stride = Math.ceil((Math.min(longest, 4) + 1) * (LETTER / pitch));
  const room = Math.floor((stride * pitch) / LETTER);
  return texts.map((text, i) => i % stride === 0 && tick((i + 0.5) * pitch, clipName(text, room)));
}

function edgeTicks(low, high, width) {
  const stride = roundStride((high - low) * (70 / width));
  const first = Math.ceil(low / stride);
  return Array.from({ length: Math.floor(high / stride) - first + 1 }, (_, i) => {
    const text = onAxis((first + i) * stride, low, high).replace("-", "−");
    const [x, half] = [
      (((first + i) * stride - low) / (high - low)) * width,
      (text.length * LETTER) / 2,
    ];
    return x > half - 4 && x < width - half + 4 && tick(x, text);
  });
}

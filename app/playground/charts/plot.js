// Drawing on a canvas by pixel column, so that the cost in shapes does not grow with the steps.

import { clipName } from "../text/format.js";
import { colourOf } from "../views/dom.js";

export class Plot {
  /** Clears the canvas. `view` is the { start, span } of steps that fill it, right of `gutter`. */
  constructor(canvas, height, gutter, view) {
    canvas.style.height = `${height}px`;
    const [width, ratio] = [canvas.clientWidth, devicePixelRatio];
    [canvas.width, canvas.height] = [Math.round(width * ratio), Math.round(height * ratio)];
    Object.assign(this, { width, height, gutter, view, ratio });
    this.theme = getComputedStyle(canvas);
    this.context = canvas.getContext("2d");
    this.context.scale(ratio, ratio);
    this.context.textBaseline = "middle";
    this.scale = (width - gutter) / view.span; // pixels for a step
    // A bin is a step, or where steps are narrower than pixels, those of a pixel column.
    const size = Math.max(1, 1 / this.scale);
    const first = Math.floor(view.start / size);
    const count = Math.ceil((view.start + view.span) / size - 1e-6) - first;
    this.edges = Array.from({ length: count + 1 }, (_, bin) => Math.round((first + bin) * size));
    this.xs = this.edges.map((step, bin) => this.x(size > 1 ? (first + bin) * size : step));
  }

  /** The left edge of a step, on a pixel of the device and within the plot. */
  x(step) {
    const exact = this.gutter + (step - this.view.start) * this.scale;
    return Math.round(Math.max(this.gutter, Math.min(this.width, exact)) * this.ratio) / this.ratio;
  }

  use(colour) {
    this.context.fillStyle = this.context.strokeStyle = this.theme.getPropertyValue(colour);
    return this.context;
  }

  /** Text that is cut short to fit in `room`. */
  write(text, x, y, { colour = "--muted", align = "left", weight = 400, room = Infinity } = {}) {
    const context = this.use(colour);
    context.font = `${weight} 11.5px ${this.theme.fontFamily}`;
    context.textAlign = align;
    const fits = (shown) => context.measureText(shown).width <= room;
    let most = Math.min(text.length, 60);
    while (most > 1 && !fits(clipName(text, most))) most--;
    context.fillText(clipName(text, most), x, y);
  }

  /** Call `draw(left, width, mean, least, most)` for each bin that holds a number. */
  eachBin(values, draw) {
    const { edges, xs } = this;
    for (let bin = 0; bin + 1 < edges.length; bin++) {
      let sum = 0,
        count = 0,
        least = Infinity,
        most = -Infinity;
      for (
        let step = edges[bin], end = Math.min(edges[bin + 1], values.length);
        step < end;
        step++
      ) {
        const value = values[step];
        if (Number.isNaN(value)) continue;
        sum += value;
        count++;
        if (value < least) least = value;
        if (value > most) most = value;
      }
      if (count) draw(xs[bin], xs[bin + 1] - xs[bin], sum / count, least, most);
    }
  }

  /** The stronger the colour, the higher the bin's mean. Missing values leave a gap. */
  heat({ values, low, high }, top, height, colour) {
    this.use("--sunken");
    this.eachBin(values, (left, width) => this.context.fillRect(left, top, width, height));
    const context = this.use(colour);
    const seam = this.scale > 12 ? 1 : 0;
    this.eachBin(values, (left, width, mean) => {
      context.globalAlpha = high > low ? (mean - low) / (high - low) : +(mean > 0);
      if (context.globalAlpha > 0.004) context.fillRect(left, top, width - seam, height);
    });
    context.globalAlpha = 1;
  }

  /** A line through the bins' means, over a band from their least to their most. It breaks at
   * missing values, and where steps are wide, or one stands alone, each has a dot. */
  curve({ values, low, high }, top, height) {
    const y = (value) =>
      top + 2 + (height - 4) * (high > low ? (high - value) / (high - low) : 0.5);
    const context = this.use("--edge");
    const [line, dots] = [new Path2D(), new Path2D()];
    let reached;
    context.globalAlpha = 0.45;
    this.eachBin(values, (left, width, mean, least, most) => {
      const [x, joined] = [left + width / 2, Math.abs(left - reached) < 0.01];
      context.fillRect(left, y(most), width, y(least) - y(most));
      line[joined ? "lineTo" : "moveTo"](x, y(mean));
      if (!joined || width > 12) dots.roundRect(x - 1.5, y(mean) - 1.5, 3, 3, 1.5);
      reached = left + width;
    });
    context.globalAlpha = 1;
    context.lineJoin = "bevel";
    this.use("--ink").stroke(line);
    context.fill(dots);
  }

  /** Call `draw(left, width, segment)` for each segment that covers a pixel. */
  eachSegment(segments, draw) {
    for (const segment of segments) {
      const [left, right] = [this.x(segment.start), this.x(segment.end)];
      if (right > left) draw(left, right - left, segment);
    }
  }

  /** A faint ground in the states' colours. */
  tint(segments, top, height) {
    this.context.globalAlpha = 0.2;
    this.eachSegment(segments, (left, width, { state }) =>
      this.use(colourOf(state)).fillRect(left, top, width, height),
    );
    this.context.globalAlpha = 1;
  }

  /** Bars in their states' colours, named where there is room. */
  segments(segments, names, top, height) {
    this.eachSegment(segments, (left, width, { state }) => {
      const seam = width > 8 && left + width < this.width ? 1 : 0;
      this.use(colourOf(state)).fillRect(left, top, width - seam, height);
      if (width < Math.min(70, 10 + 7 * names[state].length)) return;
      const style = { colour: "--on-state", align: "center", weight: 600, room: width - 6 };
      this.write(names[state], left + width / 2, top + height / 2 + 0.5, style);
    });
  }
}

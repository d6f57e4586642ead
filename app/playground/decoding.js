// An answer of /decode, read as one trellis of steps × states whatever the model's structure.

import { unpack } from "./api.js";
import { stepsOf } from "./text/observations.js";

const MOST_ROWS = 16;

export class Decoding {
  constructor({ request, model, answer, words, note }) {
    Object.assign(this, { request, model, answer, words, note });
    this.observations = stepsOf(request.observations);
    this.path = unpack(answer.path);
    this.scores = unpack(answer.trellis);
    this.pointers = unpack(answer.backpointers);
    this.marginals = unpack(answer.marginals);
    this.durations = answer.durations && unpack(answer.durations);
    this.secondOrder = answer.trellis.shape.length === 3;
    this.steps = this.path.length;
    /** How requests name each state: by name, or without names by index. */
    this.ids = answer.states ?? [...Array(answer.marginals.shape[1]).keys()];
    this.names = this.ids.map(String);
    this.segments = this.indexed(answer.segments);
    this.rows = mostVisited(this.path, this.names.length);
  }

  /** Segments of an answer, with indices for their states. */
  indexed(segments) {
    const indices = new Map(this.ids.map((id, index) => [id, index]));
    return segments.map((segment) => ({ ...segment, state: indices.get(segment.state) }));
  }

  /** What was seen at a step, in words. */
  seen(step) {
    if (this.words) return this.words[step];
    const value = this.observations[step] ?? null;
    if (value === null) return "missing";
    if (typeof value !== "object") return short(value);
    const parts = Array.isArray(value) ? value.map(short) : Object.keys(value);
    return parts.join(", ") || "none";
  }

  marginal(step, state) {
    return this.marginals[step * this.names.length + state];
  }

  /** The best score that ends in a cell, the state before it (or -1), and its segment's length. */
  cell(step, state) {
    if (this.secondOrder) {
      const scores = this.scoresByPrevious(step, state);
      const score = Math.max(...scores);
      return { score, from: step && score > -Infinity ? scores.indexOf(score) : -1, length: 1 };
    }
    const at = step * this.names.length + state;
    return { score: this.scores[at], from: this.pointers[at], length: this.durations?.[at] ?? 1 };
  }

  /** In second order a cell holds one score for each previous state. */
  scoresByPrevious(step, state) {
    return this.names.map((_, previous) => this.scores[this.#pair(step, previous, state)]);
  }

  /** The best way to a cell as segments in order, going back until just before step `first`. */
  trace(step, state, first) {
    const segments = [];
    let { score, from, length } = this.cell(step, state);
    while (score > -Infinity) {
      segments.push({ state, start: step + 1 - length, end: step + 1 });
      if (from < 0 || step < first) break;
      // The previous cell's own best predecessor need not be the best one on the way to this cell.
      const next = this.secondOrder
        ? { from: this.pointers[this.#pair(step, from, state)], length: 1 }
        : this.cell(step - length, from);
      [step, state] = [step - length, from];
      ({ from, length } = next);
    }
    return segments.reverse();
  }

  /** The best path as segments, from just before step `first` to just after `last`. */
  route(first, last) {
    if (this.durations) return this.segments.filter((s) => s.end >= first && s.start <= last + 1);
    const from = Math.max(0, first - 1);
    const states = [...this.path.subarray(from, last + 2)];
    return states.map((state, i) => ({ state, start: from + i, end: from + i + 1 }));
  }

  #pair(step, previous, state) {
    return (step * this.names.length + previous) * this.names.length + state;
  }
}

const short = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? `${+value.toPrecision(3)}` : `${value}`;

/** The states that get a row in the charts. */
function mostVisited(path, count) {
  const visits = new Uint32Array(count);
  for (const state of path) visits[state]++;
  const ranked = [...visits.keys()].sort((a, b) => visits[b] - visits[a]);
  return ranked.slice(0, MOST_ROWS).sort((a, b) => a - b);
}

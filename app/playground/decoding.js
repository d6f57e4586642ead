// An answer of /decode, read as one trellis of steps × states whatever the model's structure.

import { unpack } from "./api.js";
import { measured } from "./text/format.js";
import { stepsOf } from "./text/observations.js";

const MOST_ROWS = 16;

export class Decoding {
  /** It keeps the `request` and its `answer`, the `wishes` among the options, the `words` of an
   * example's sentence, and what the service said of the `file`, if there is one.
   * `unpinned` is the log-likelihood without the pins, if there are any. `before` is the decoding
   * on show if only the pins have changed since: the trellis then keeps its rows and widths. */
  constructor({ before, ...given }) {
    const { request, answer, unpinned } = Object.assign(this, given);
    this.model = request.model;
    this.pinned = unpinned !== undefined;
    this.repinned = Boolean(before);
    this.typicalScore = before?.typicalScore ?? answer.score;
    this.observations = stepsOf(request.observations);
    this.path = unpack(answer.path);
    this.marginals = unpack(answer.marginals);
    this.aligned = (request.transcript ?? null) !== null; // An alignment has no trellis.
    [this.scores, this.pointers, this.durations] = [
      answer.trellis,
      answer.backpointers,
      answer.durations,
    ].map((table) => table && unpack(table));
    this.secondOrder = answer.trellis?.shape.length === 3;
    this.steps = this.path.length;
    /** How requests name each state: by name, or without names by index. */
    this.ids = answer.states ?? [...Array(answer.marginals.shape[1]).keys()];
    this.names = this.ids.map(String);
    this.segments = this.indexed(answer.segments);
    this.rows = before?.rows ?? mostVisited(this.path, this.names.length);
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
    const entry = ([name, one]) => (one === 1 || one === true ? name : `${name} ${short(one)}`);
    const inOrder = Array.isArray(value) || this.model.emission.parts; // Every step has them all.
    const parts = inOrder ? Object.values(value).map(short) : Object.entries(value).map(entry);
    return parts.join(", ") || "none";
  }

  /** A step's time as the file gives it, if it does. */
  time(step) {
    return this.file?.times?.[step];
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
    const at = this.at(step, state);
    return { score: this.scores[at], from: this.pointers[at], length: this.durations?.[at] ?? 1 };
  }

  /** The score that the best way to a cell had reached just before that cell's segment. */
  previousScore(step, state) {
    const { from, length } = this.cell(step, state);
    const before = this.pointers[this.at(step, state, from)];
    return this.scores[this.at(step - length, from, before)];
  }

  /** In second order a cell holds one score for each previous state. */
  scoresByPrevious(step, state) {
    return this.names.map((_, previous) => this.scores[this.at(step, state, previous)]);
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
        ? { from: this.pointers[this.at(step, state, from)], length: 1 }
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

  /** A cell's place in the flat tables. Only in second order does the previous state matter. */
  at(step, state, previous) {
    const count = this.names.length;
    return (this.secondOrder ? step * count + Math.max(0, previous) : step) * count + state;
  }
}

function short(value) {
  if (value === null || Number.isNaN(value)) return "?";
  return typeof value === "number" ? measured(value) : `${value}`;
}

/** The states that get a row in the charts. */
function mostVisited(path, count) {
  const visits = new Uint32Array(count);
  for (const state of path) visits[state]++;
  const ranked = [...visits.keys()].sort((a, b) => visits[b] - visits[a]);
  return ranked.slice(0, MOST_ROWS).sort((a, b) => a - b);
}

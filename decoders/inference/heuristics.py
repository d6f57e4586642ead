"""Nguyen's longest-path heuristics: follow the heaviest arc, or the heaviest pair of arcs.

    w[0][j]    = start[j] + b[0][j]
    w[t][i][j] = a[i][j] + 2·b[t][j] + start[j]   as in the paper
    w[t][i][j] = a[i][j] + b[t][j]                joint

`end[j]` is added to the arcs into the last step. A tie goes to the lowest state.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.factors.factors import Factors
from decoders.inference.arcs import Arcs, arcs_of, target_of, weight_of
from decoders.inference.outliers import LARGE, may_have_levels, row_level
from decoders.inference.viterbi.max_step import best_lane, relax
from decoders.inference.viterbi.pruning import Bounds, bounds_of
from decoders.simd.jit import Floats1, Floats2, Ints1, OutInts1, inline, kernel
from decoders.simd.lanes import item, lane_numbers, load_some, multiply_add, splat
from decoders.simd.vector import LANES

ATTEMPTS = 4  # at a choice; each but the first follows a change of level
VECTORS_FROM = 8  # states; a shorter row of a dense matrix is quicker cell by cell


class Graph(NamedTuple):
    start: Floats1
    end: Floats1
    opening: Arcs  # the arcs into step 0, as if from a state 0 before it
    arcs: Arcs
    bounds: Bounds
    paper: bool
    steps: int
    first: int  # the step that the first matrix of `arcs` leads into


def graph_of(factors: Factors, paper: bool, steps: int, first: int) -> Graph:
    offsets, transitions = np.array((0, factors.n_states)), factors.transitions
    arcs = Arcs(offsets, offsets[:0], factors.start, 0), arcs_of(transitions)
    return Graph(factors.start, factors.end, *arcs, bounds_of(transitions), paper, steps, first)


class EmissionRow(NamedTuple):
    """One step's emission scores."""

    at: int  # its first cell in the table
    level: float  # taken out of it, so that a huge score does not swallow the other terms


@kernel
def follow_heaviest(graph: Graph, pairs: bool, table: Floats2, rows: Ints1, path: OutInts1) -> int:
    """Choose the block of steps from `graph.first` on. Returns the step of a dead end, or -1."""
    t, stop, states = graph.first, graph.first + len(rows), len(graph.start)
    source, large = path[t - 1] if t else 0, may_have_levels(table, len(rows))
    while t < stop:
        last = t + 1 if pairs and t + 1 < stop else t
        near = EmissionRow(item(rows, t - graph.first) * states, 0.0)
        far = EmissionRow(item(rows, last - graph.first) * states, 0.0)
        for _ in range(ATTEMPTS):
            middle = _midpoint(graph, t, source, table, near, far) if last > t else source
            weight, target = _heaviest(graph, last, max(middle, 0), table, far)
            target = target if weight > -math.inf else -1
            if not large:
                break
            levels = near.level, far.level
            near = _levelled(table, near, middle) if last > t else near
            far = _levelled(table, far, target)
            if (near.level, far.level) == levels:
                break
        if middle < 0 or target < 0:
            return t if middle < 0 else last
        path[t] = middle
        path[last], source, t = target, target, last + 1
    return -1


@inline
def _levelled(table: Floats2, row: EmissionRow, chosen: int) -> EmissionRow:
    """The row, levelled anew on the chosen state if its score is large; on the best for none."""
    emitted = item(table, row.at + chosen) if chosen >= 0 else row_level(table, row.at)
    return EmissionRow(row.at, emitted if abs(emitted - row.level) > LARGE else row.level)


@inline
def _midpoint(
    graph: Graph, t: int, source: int, table: Floats2, row: EmissionRow, next_row: EmissionRow
) -> int:
    """The state at t on the heaviest pair of arcs; if none has a way on, the first within reach."""
    arcs = graph.arcs if t else graph.opening
    ceilings, loops = graph.bounds.ceilings, graph.bounds.loops
    best, midpoint, top_gain = -math.inf, -1, -math.inf
    for state in range(len(graph.start) if len(ceilings) else 0):
        top_gain = max(top_gain, _gain(graph, t + 1, table, next_row, state))
    for arc in range(item(arcs.offsets, source), item(arcs.offsets, source + 1)):
        state = target_of(arcs, source, arc)
        weight = weight_of(arcs, t - graph.first, arc) + _gain(graph, t, table, row, state)
        if len(ceilings) and midpoint >= 0:  # a large matrix has bounds that spare most rows
            staying = item(loops, state) + _gain(graph, t + 1, table, next_row, state)
            if weight + max(staying, item(ceilings, state) + top_gain) <= best:
                continue
        if weight > -math.inf:
            weight += _heaviest(graph, t + 1, state, table, next_row)[0]
            if weight > best or midpoint < 0:
                best, midpoint = weight, state
    return midpoint


@inline
def _heaviest(
    graph: Graph, t: int, source: int, table: Floats2, row: EmissionRow
) -> tuple[float, int]:
    """The weight and the target of the heaviest arc from `source` into step t."""
    arcs = graph.arcs if t else graph.opening
    low, high = item(arcs.offsets, source), item(arcs.offsets, source + 1)
    if len(arcs.targets) or high - low < VECTORS_FROM:
        top, target = -math.inf, 0
        for arc in range(low, high):
            state = target_of(arcs, source, arc)
            weight = weight_of(arcs, t - graph.first, arc) + _gain(graph, t, table, row, state)
            target, top = state if weight > top else target, max(top, weight)
        return top, target
    states = high - low
    best, lefts = splat(-math.inf), splat(states)
    doubled, last = graph.paper and t > 0, t == graph.steps - 1
    moves = (t - graph.first) * arcs.per_step + low
    for at in range(0, states, LANES):
        left = states - at  # it names the panel, since the loads' mask puts it in a vector anyway
        gains = load_some(table, row.at + at, left, -math.inf)
        if row.level:
            gains -= row.level
        if doubled:
            gains = multiply_add(2.0, gains, load_some(graph.start, at, left, 0.0))
        if last:
            gains += load_some(graph.end, at, left, 0.0)
        weights = load_some(arcs.weights, moves + at, left, 0.0) + gains
        best, lefts = relax(best, lefts, weights, splat(left))
    return best_lane(best, states - lefts + lane_numbers())


@inline
def _gain(graph: Graph, t: int, table: Floats2, row: EmissionRow, state: int) -> float:
    """All of an arc's weight but its move."""
    gain: float = item(table, row.at + state) - row.level
    if graph.paper and t:
        gain = 2.0 * gain + item(graph.start, state)
    return gain + graph.end[state] if t == graph.steps - 1 else gain

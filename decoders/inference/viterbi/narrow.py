"""The Viterbi recursion for a dense chain whose δ fits one vector, and so stays in registers."""

import math

from decoders.inference.outliers import (
    Taken,
    is_centred_before,
    level_of,
    may_have_levels,
    sure_score,
)
from decoders.inference.split import HUGE, UNIT
from decoders.inference.viterbi.backpointers import trace_chain
from decoders.inference.viterbi.layout import Steps, ViterbiLayout
from decoders.inference.viterbi.max_step import best_lane, relax
from decoders.simd.jit import Floats2, Ints1, OutInts1, OutShorts1, inline, kernel
from decoders.simd.lanes import (
    item,
    lane_at,
    lane_numbers,
    load,
    load_some,
    maximum,
    splat,
    store,
    where,
)
from decoders.simd.vector import LANES, Vector


@inline
def narrow_steps(
    layout: ViterbiLayout, steps: Steps, delta: Vector, taken: Taken, sources: OutShorts1
) -> tuple[Vector, Taken]:
    """From δ and the shifts before these steps to those after them. It writes ψ to `sources`."""
    strips, states = layout.strips, len(layout.start)
    centres, levels = taken
    for t in range(steps.low, steps.high):
        row = item(steps.rows, t - steps.first) * states
        emitted = load_some(steps.table, row, states, -math.inf)
        level = level_of(emitted) if steps.levels else 0.0
        if level:
            emitted -= level
            levels += level / UNIT
        if is_centred_before(t - steps.begin, layout.period):
            top = _largest(delta, states)
            if abs(lane_at(top, 0)) <= HUGE:
                delta -= top
                centres += lane_at(top, 0)
        if t == steps.begin:
            best, source = load_some(layout.start, 0, states, -math.inf), splat(-1.0)
        else:
            at = (t - steps.first) * strips.per_step
            best, source = load(strips.weights, at) + lane_at(delta, 0), splat(0.0)
            for i in range(1, LANES):  # a fixed count is unrolled, so that each lane is known
                if i == states:
                    break
                arrival = load(strips.weights, at + i * strips.stride) + lane_at(delta, i)
                best, source = relax(best, source, arrival, splat(float(i)))
        delta = best + emitted
        store(sources, t * states, where(delta > -math.inf, source, -1.0))
    return delta, (centres, levels)


@inline
def _largest(delta: Vector, states: int) -> Vector:
    """The largest δ, in every lane. For few states this is quicker than `largest`."""
    top = splat(lane_at(delta, 0))
    for i in range(1, LANES):
        if i == states:
            break
        top = maximum(splat(lane_at(delta, i)), top)
    return top


@kernel
def narrow_path(
    layout: ViterbiLayout, table: Floats2, rows: Ints1, sources: OutShorts1, path: OutInts1
) -> float:
    """Fill the path of one sequence in one block, of a first-order chain; return its score."""
    count, states = len(rows), len(layout.start)
    steps = Steps(0, count, 0, count, 0, table, rows, may_have_levels(table, count))
    delta, taken = narrow_steps(layout, steps, splat(-math.inf), (0.0, 0.0), sources)
    best, state = best_lane(delta + load_some(layout.end, 0, states, 0.0), lane_numbers() + 0.0)
    if best > -math.inf:
        trace_chain(sources, states, 0, count, state, path)
    return sure_score(best, taken)

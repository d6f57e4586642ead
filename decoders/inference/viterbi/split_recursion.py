"""The Viterbi recursion on `Split` scores, one state at a time. `outliers.py` says when it runs.

Its ordinary parts go through the same additions as the vector kernel's scores, so the two break
ties alike, and a stream may pass from one to the other.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats
from decoders.factors.durations import table_number
from decoders.factors.emission_scores import EmissionScores
from decoders.inference.arcs import target_of, weight_of
from decoders.inference.blocks import blocks
from decoders.inference.outliers import (
    IMPOSSIBLE,
    in_three_parts,
    is_centred_before,
    levelled,
    minus,
    plus,
    put_score,
    row_level,
    score_at,
)
from decoders.inference.paths import BlockFactors, block_factors, duration_tables
from decoders.inference.split import Split, add, difference
from decoders.inference.viterbi.backpointers import Backpointers, record_one
from decoders.inference.viterbi.layout import period_of
from decoders.inference.viterbi.recursion import Sweep
from decoders.simd.jit import Floats3, OutFloats3, inline, kernel

SLOWNESS = 32  # its time for an operation, over the vector kernel's


class SplitWorkspace(NamedTuple):
    scores: OutFloats3  # as in a frontier: δ, then the running segments; and a last row for δ*
    taken: OutFloats3  # the sum of the shifts, in one cell
    backpointers: Backpointers
    trellis: OutFloats3  # these two are empty unless they are wanted
    shifts: OutFloats3


def run_split(
    sweep: Sweep, emissions: EmissionScores, steps: range, at: int, sequence: int, before: Floats
) -> Floats:
    """Fill the sweep's rows from `at` on, for these steps of one of its sequences.

    `before` is the frontier's scores, and those after the steps are returned.
    """
    factors = sweep.factors
    begin, end = sweep.offsets[sequence : sequence + 2].tolist()
    ages = min(duration_tables(factors).shape[2], at + len(steps) - begin)
    scores, taken = np.zeros((3, ages + 2, factors.n_states)), np.zeros((3, 1, 1))
    scores[0] = -np.inf
    scores[: len(before), : before.shape[1]] = before
    if len(sweep.trellis):
        sweep.trellis = in_three_parts(sweep.trellis)
    space = SplitWorkspace(scores, taken, sweep.backpointers, sweep.trellis, sweep.shifts)
    for first, block, table, rows in blocks(factors, emissions, steps, SLOWNESS):
        incoming = replace(block, transitions=block.transitions.transposed)
        layout = block_factors(at + first - steps.start, incoming, table, rows)
        _recursion(layout, period_of(factors), begin, end, space)
    sweep.taken = taken.item(0), taken.item(1), taken.item(2)
    return scores[:, :-1].copy()


@kernel
def _recursion(
    layout: BlockFactors, period: int, begin: int, end: int, space: SplitWorkspace
) -> None:
    """The layout's arcs are reversed, so that it lists those into each state."""
    table, rows, first = layout.table, layout.rows, layout.first
    scores, states, spare = space.scores, len(layout.start), space.scores.shape[1] - 1
    for t in range(first, first + len(rows)):
        centre = _centre(scores) if is_centred_before(t - begin, period) else 0.0
        for state in range(states):
            enter, source = _enter(layout, scores, state, t - first, t == begin)
            put_score(scores, spare, state, enter)
            if not len(layout.lengths) and table[rows[t - first], state] == -math.inf:
                source = -1
            record_one(space.backpointers, t * states + state, source)
        level, leader = row_level(table, rows[t - first] * states), IMPOSSIBLE
        for state in range(states):
            emitted = levelled(table[rows[t - first], state], level)
            best, length, leader = _segments(
                layout, scores, state, emitted, t - begin, t == end - 1, leader
            )
            put_score(scores, 0, state, best)
            if len(layout.lengths):
                at = space.backpointers.lengths_at + t * states + state
                record_one(space.backpointers, at, length)
        _take_out(space, t, Split(centre, leader.high, leader.low))


@inline
def _centre(scores: OutFloats3) -> float:
    """Take the largest δ without a huge part out of all scores, and return it."""
    centre = -math.inf
    for state in range(scores.shape[2]):
        centre = centre if scores[1, 0, state] else max(centre, scores[0, 0, state])
    centre = centre if centre > -math.inf else 0.0
    for row, state in np.ndindex(scores.shape[1:]):
        scores[0, row, state] -= centre
    return centre


@inline
def _enter(
    layout: BlockFactors, scores: Floats3, state: int, matrix: int, opening: bool
) -> tuple[Split, int]:
    """max over i of δ[i] + a[i][state], and that i."""
    if opening:
        return plus(Split(0.0, 0.0, 0.0), layout.start[state]), -1
    arcs, best, source = layout.arcs, IMPOSSIBLE, -1
    for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
        origin = target_of(arcs, state, arc)
        arrival = plus(score_at(scores, 0, origin), weight_of(arcs, matrix, arc))
        if difference(arrival, best) > 0:
            best, source = arrival, origin
    return best, source


@inline
def _segments(
    layout: BlockFactors,
    scores: OutFloats3,
    state: int,
    emitted: Split,
    step: int,
    last: bool,
    leader: Split,
) -> tuple[Split, int, Split]:
    """Add b to a state's running segments. Returns δ, its length, and the best running score."""
    spare, best, length = scores.shape[1] - 1, IMPOSSIBLE, 0
    for age in range(max(min(spare - 1, step + 1), 1) - 1, -1, -1):
        running = add(score_at(scores, age or spare, state), emitted)
        leader = running if difference(running, leader) > 0 else leader
        if len(layout.lengths):
            put_score(scores, age + 1, state, running)
            running = plus(running, layout.lengths[table_number(age < step, last), state, age])
        if difference(running, best) >= 0:
            best, length = running, age + 1
    return best, length, leader


@inline
def _take_out(space: SplitWorkspace, t: int, shift: Split) -> None:
    """Take the huge part of the step's shift out of all scores, and note the shift."""
    scores, huge = space.scores, Split(0.0, shift.high, shift.low)
    for row, state in np.ndindex(scores.shape[1] if shift.high else 0, scores.shape[2]):
        put_score(scores, row, state, minus(score_at(scores, row, state), huge))
    put_score(space.taken, 0, 0, add(score_at(space.taken, 0, 0), shift))
    if len(space.trellis):
        put_score(space.shifts, t, 0, shift)
        for state in range(scores.shape[2]):
            put_score(space.trellis, t, state, score_at(scores, 0, state))

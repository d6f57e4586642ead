"""The Viterbi driver, for chains and semi-Markov models, and for one sequence or many.

    enter[0][j] = start[j]
    enter[t][j] = max over i of P[t-1][i] + move[i][j]
    P[t][j]     = enter[t][j] + obs[t][j]                                   in a chain
    P[t][j]     = max over l of enter[t-l+1][j] + obs[t-l+1..t][j] + dur[j][l]    if semi-Markov

Sequences lie end to end, and sequence n has the steps from `offsets[n]` to `offsets[n + 1]`. A call
runs one block of steps and traces each sequence that ends in it; `work` carries P to the next call.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.factors import Factors
from decoders.inference.strips import MARGIN, SHARED, Strips, panel_of, strips_of
from decoders.inference.viterbi.backpointers import lengths_at, record, trace
from decoders.inference.viterbi.max_step import best_arrivals, relax
from decoders.inference.viterbi.pruning import Bounds, bounds_of, pruned_arrivals
from decoders.inference.viterbi.semi_markov import NO_WINDOWS, Windows, best_lengths, windows_of
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Ints1,
    OutFloats1,
    OutInts1,
    OutShorts1,
    inline,
    kernel,
)
from decoders.simd.lanes import item, lane_at, load, load_some, splat, store, store_some, where
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES


class Plan(NamedTuple):
    """The factors, as this kernel takes them."""

    start: Floats1
    end: Floats1
    strips: Strips
    bounds: Bounds
    windows: Windows
    n_labels: int
    wide: bool  # whether a state or a length needs an int32, which is two cells of `choices`


class Run(NamedTuple):
    """What the kernel writes. Flat tables that are not wanted are empty."""

    # From its first cache line: P of even steps, P of odd steps and two spare vectors, each after
    # a margin; then the rings. All -inf before the first call.
    work: OutFloats1
    slots: int  # in each ring
    notes: OutInts1  # scratch for pruning, then a count for each panel's ring
    choices: OutShorts1  # T×Q best sources of `enter`; if semi-Markov, then T×Q best lengths
    trellis: OutFloats1  # T×Q: P
    path: OutInts1  # T states; if semi-Markov, then their division
    totals: OutFloats1  # each sequence's score


class Steps(NamedTuple):
    """Those from `low` up to `high`, of the sequence from `begin` up to `end`."""

    low: int
    high: int
    begin: int
    end: int


@kernel
def sweep(plan: Plan, table: Floats2, rows: Ints1, first: int, offsets: Ints1, run: Run) -> None:
    """Run the steps from `first` on, for which obs is `table[rows]`."""
    kind, sources, _, _ = panel_of(plan.strips, 0, 0)
    dense = kind == SHARED and sources == len(plan.start)
    narrow = dense and sources <= LANES and not (plan.windows.longest or len(run.trellis))
    stop, panels = first + len(rows), len(plan.strips.panels)
    for panel in range(panels if plan.windows.longest else 0):
        run.notes[panel - panels] = run.slots

    for sequence in range(_sequence_at(offsets, first), len(offsets) - 1):
        begin, end = offsets[sequence], offsets[sequence + 1]
        low, high = max(first, begin), min(stop, end)
        middle = max(low, min(high, begin + 1)) if narrow else high
        _steps(plan, table, rows, first, Steps(low, middle, begin, end), run)
        _narrow_steps(plan, table, rows, first, Steps(middle, high, begin, end), run)
        if end > stop:
            break
        state, score = _best_last(plan, run.work, _scores_at(plan, run, end - 1))
        run.totals[sequence] = score if begin < end else 0.0
        if state >= 0:
            semi_markov = plan.windows.longest > 0
            trace(run.choices, plan.wide, len(plan.start), semi_markov, begin, end, state, run.path)


@inline
def _scores_at(plan: Plan, run: Run, step: int) -> int:
    """Where in `work` P of this step is."""
    return first_aligned(run.work) + MARGIN + (step & 1) * _pitch(plan)


@inline
def _pitch(plan: Plan) -> int:
    return len(plan.strips.panels) * LANES + MARGIN


@inline
def _steps(plan: Plan, table: Floats2, rows: Ints1, first: int, steps: Steps, run: Run) -> None:
    work, slots, notes, choices, trellis, _, _ = run
    states, panels, begin = len(plan.start), len(plan.strips.panels), steps.begin
    pruned, even = len(plan.bounds.ceilings) > 0, _scores_at(plan, run, 0)
    spare, rings = even + 2 * _pitch(plan), even + 4 * _pitch(plan)
    lengths, live = lengths_at(choices, plan.wide), notes[len(notes) - panels :]
    newest = (begin - steps.low) % slots
    for t in range(steps.low, steps.high):
        old, new = _scores_at(plan, run, t - 1), _scores_at(plan, run, t)
        row = item(rows, t - first) * states
        if pruned and t > begin:
            pruned_arrivals(plan.strips, plan.bounds, work, old, new, spare, notes)
        for panel in range(panels):
            at = panel * LANES
            cell, obs = t * states + at, load_some(table, row + at, states - at, -math.inf)
            if t == begin:
                score, source = load_some(plan.start, at, states - at, -math.inf), splat(-1.0)
            elif pruned:
                score, source = load(work, new + at), load(work, spare + at)
                score = where(score < math.inf, score, -math.inf)
            else:
                score, source = best_arrivals(plan.strips, panel, t - 1, work, old)
            if plan.windows.longest:
                score, length = best_lengths(
                    plan.windows, panel, t - begin, t == steps.end - 1, score, obs,
                    work, rings, slots, newest, live,
                )  # fmt: skip
                record(choices, plan.wide, lengths + cell, length)
            else:
                score += obs
                source = where(score > -math.inf, source, -1.0)
            store(work, new + at, score)
            record(choices, plan.wide, cell, source)
            if len(trellis):
                store_some(trellis, cell, states - at, score)
        newest = (newest if newest else slots) - 1


@inline
def _narrow_steps(
    plan: Plan, table: Floats2, rows: Ints1, first: int, steps: Steps, run: Run
) -> None:
    """Later steps of a dense chain of one panel, whose P stays in registers from step to step."""
    strips, states = plan.strips, len(plan.start)
    score = load(run.work, _scores_at(plan, run, steps.low - 1))
    for t in range(steps.low, steps.high):
        at = (t - 1) * strips.per_step
        best, source = load(strips.weights, at) + lane_at(score, 0), splat(0.0)
        for i in range(1, LANES):  # a fixed count, so that it is unrolled and each lane is known
            if i == states:
                break
            arrival = load(strips.weights, at + i * strips.stride) + lane_at(score, i)
            best, source = relax(best, source, arrival, splat(float(i)))
        score = best + load_some(table, item(rows, t - first) * states, states, -math.inf)
        store(run.work, _scores_at(plan, run, t), score)
        store(run.choices, t * states, where(score > -math.inf, source, -1.0))


@inline
def _sequence_at(offsets: Ints1, step: int) -> int:
    """The first sequence that has not ended before `step`."""
    low, high = 0, len(offsets) - 1
    while step and low < high:
        middle = (low + high) >> 1
        if offsets[middle + 1] <= step:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _best_last(plan: Plan, work: Floats1, scores: int) -> tuple[int, float]:
    """The best state to end in, or -1, and its score. A tie goes to the lowest label."""
    state, best = -1, -math.inf
    for label in range(plan.n_labels):
        candidate = label
        while candidate < len(plan.end):
            score = item(work, scores + candidate) + item(plan.end, candidate)
            if score > best:
                state, best = candidate, score
            candidate += plan.n_labels
    return state, best


@derived
def plan_of(factors: Factors) -> Plan:
    windows = NO_WINDOWS if factors.durations is None else windows_of(factors.durations)
    wide = max(factors.n_states, windows.longest) > np.iinfo(np.int16).max
    strips, bounds = strips_of(factors.transitions), bounds_of(factors.transitions)
    return Plan(factors.start, factors.end, strips, bounds, windows, factors.n_labels, wide)

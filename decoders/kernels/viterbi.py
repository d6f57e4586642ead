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

from decoders.kernels.fold import best_arrivals, relax
from decoders.kernels.jit import (
    Floats1,
    Floats2,
    Ints1,
    OutFloats1,
    OutInts1,
    OutShorts1,
    inline,
    kernel,
)
from decoders.kernels.lanes import item, load, load_some, splat, store, store_some, where
from decoders.kernels.pruning import Bounds, pruned_arrivals
from decoders.kernels.segments import Windows, best_lengths
from decoders.kernels.strips import MARGIN, SHARED, Strips
from decoders.kernels.vector import LANES, Vector


class Plan(NamedTuple):
    """The factors, as this kernel takes them."""

    start: Floats1
    end: Floats1
    strips: Strips
    bounds: Bounds
    windows: Windows
    n_labels: int
    wide: bool  # whether a state or a length needs an int32, which is two cells of `choices`


@inline
def _record(choices: OutShorts1, wide: bool, at: int, vector: Vector) -> None:
    """Spare lanes spill into the next row, which is written later."""
    if wide:
        store(choices.view(np.int32), at, vector)
    else:
        store(choices, at, vector)


@inline
def recall(choices: OutShorts1, wide: bool, at: int) -> int:
    choice: int = item(choices.view(np.int32), at) if wide else item(choices, at)
    return choice


@kernel
def sweep(
    plan: Plan,
    table: Floats2,
    rows: Ints1,
    first: int,
    offsets: Ints1,
    work: OutFloats1,
    slots: int,
    notes: OutInts1,
    choices: OutShorts1,
    trellis: OutFloats1,
    path: OutInts1,
    totals: OutFloats1,
) -> None:
    """Run the steps from `first` on, for which obs is `table[rows]`.

    work     from its first cache line: P of even steps, P of odd steps and two spare vectors, each
             after a margin; then the rings of `slots` slots. All -inf before the first call.
    notes    scratch for pruning, then a count for each panel's ring.
    choices  T×Q best sources of `enter`; if semi-Markov, its second half holds T×Q best lengths.
    trellis  T×Q for P, or empty.
    path     T states; if semi-Markov, then T more: a segment's length at its last step, else 0.
    totals   each sequence's score.
    """
    strips, wide = plan.strips, plan.wide
    states, panels = len(plan.start), len(strips.panels)
    semi_markov, pruned = plan.windows.longest > 0, len(plan.bounds.ceilings) > 0
    pitch = panels * LANES + MARGIN
    even = MARGIN + (-int(np.int64(work.ctypes.data)) >> 3 & 7)
    spare, rings = even + 2 * pitch, even + 4 * pitch
    lengths = len(choices) // (4 if wide else 2)
    live = notes[len(notes) - panels :] if semi_markov else notes
    live[: panels * semi_markov] = slots
    stop = first + len(rows)
    narrow = panels == 1 and strips.panels[0, 1] == states and not (semi_markov or len(trellis))
    narrow &= strips.panels[0, 0] == SHARED

    for sequence in range(_sequence_at(offsets, first), len(offsets) - 1):
        begin, end = offsets[sequence], offsets[sequence + 1]
        newest = -(max(first, begin) - begin) % slots
        until = min(stop, begin + 1 if narrow else end, end)
        for t in range(max(first, begin), until):
            old, new = even + (~t & 1) * pitch, even + (t & 1) * pitch
            obs_row = item(rows, t - first) * states
            if pruned and t > begin:
                pruned_arrivals(strips, plan.bounds, work, old, new, spare, notes)
            for panel in range(panels):
                at = panel * LANES
                obs = load_some(table, obs_row + at, states - at, -math.inf)
                if t == begin:
                    score, source = load_some(plan.start, at, states - at, -math.inf), splat(-1.0)
                elif pruned:
                    score, source = load(work, new + at), load(work, spare + at)
                    score = where(score < math.inf, score, -math.inf)
                else:
                    score, source = best_arrivals(strips, panel, t - 1, work, old)
                if semi_markov:
                    score, length = best_lengths(
                        plan.windows, panel, t - begin, t == end - 1, score, obs,
                        work, rings, slots, newest, live,
                    )  # fmt: skip
                    _record(choices, wide, lengths + t * states + at, length)
                else:
                    score += obs
                    source = where(score > -math.inf, source, -1.0)
                store(work, new + at, score)
                _record(choices, wide, t * states + at, source)
                if len(trellis):
                    store_some(trellis, t * states + at, states - at, score)
            newest = (newest if newest else slots) - 1
        if narrow:
            steps = max(first, begin + 1), min(stop, end)
            _narrow_steps(strips, table, rows, first, steps, work, even, choices)
        if end > stop:
            break
        totals[sequence] = 0.0
        if begin < end:
            state, totals[sequence] = _best_last(plan, work, even + (~end & 1) * pitch)
            if state >= 0:
                _trace(plan, choices, lengths, begin, end, state, path)


@inline
def _narrow_steps(strips, table, rows, first, steps, work, even, choices):
    states, weights = table.shape[1], strips.weights
    pitch = LANES + MARGIN
    for t in range(steps[0], steps[1]):
        old, new = even + (~t & 1) * pitch, even + (t & 1) * pitch
        at = (t - 1) * strips.per_step
        best, source = load(weights, at) + item(work, old), splat(0.0)
        for i in range(1, states):
            arrival = load(weights, at + i * strips.stride) + item(work, old + i)
            best, source = relax(best, source, arrival, splat(item(strips.origins, i)))
        score = best + load_some(table, item(rows, t - first) * states, states, -math.inf)
        store(work, new, score)
        store(choices, t * states, where(score > -math.inf, source, -1.0))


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
        for candidate in range(label, len(plan.end), plan.n_labels):
            score = item(work, scores + candidate) + item(plan.end, candidate)
            if score > best:
                state, best = candidate, score
    return state, best


@inline
def _trace(
    plan: Plan, choices: OutShorts1, lengths: int, begin: int, end: int, state: int, path: OutInts1
) -> None:
    states, t = len(plan.start), end - 1
    while t >= begin:
        if plan.windows.longest:
            division = len(path) // 2
            length = recall(choices, plan.wide, lengths + t * states + state)
            path[division + t] = length
            for _ in range(length - 1):
                path[t], path[division + t - 1] = state, 0
                t -= 1
        path[t] = state
        state = recall(choices, plan.wide, t * states + state)
        t -= 1

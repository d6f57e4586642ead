"""The Viterbi step for a chain of few states, in which each lane runs a sequence of its own.

    δ[t][j] = (max over i of δ[t-1][i] + a[i][j]) + b[t][j]

δ and b are Q vectors each. The backpointers of a step are one word, with 4 bits for each state
that hold its source plus 1. The sums, shifts and ties are those of `recursion.py`, bit for bit.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.factors import Factors
from decoders.inference.outliers import LARGE
from decoders.inference.split import HUGE
from decoders.inference.viterbi.max_step import relax
from decoders.inference.viterbi.recursion import FIRST_CENTRED, SHORT_PERIOD, layout_of, period_of
from decoders.simd.jit import Floats1, Floats2, Floats3, Ints1, OutFloats1, OutShorts1, inline
from decoders.simd.lanes import item, lane_numbers, load, maximum, splat, store, where
from decoders.simd.vector import LANES, Vector


class ChainLayout(NamedTuple):
    start: Floats1
    incoming: Floats2  # [j][i] is a[i][j]
    codes: Ints1  # i + 1, which reaches a vector faster from memory than from a counter


@derived
def chain_layout(factors: Factors) -> ChainLayout | None:
    """None unless the model is a chain of few states, with one matrix and no large factor."""
    transitions = factors.transitions
    if transitions.per_step or period_of(factors) != SHORT_PERIOD or not layout_of(factors).modest:
        return None
    incoming = np.full((factors.n_states,) * 2, -np.inf)
    incoming[transitions.targets, transitions.sources] = transitions.weights
    return ChainLayout(factors.start, incoming, np.arange(1, factors.n_states + 1))


@inline
def centre_lanes(states: int, work: OutFloats1, delta: int, step: Vector) -> Vector:
    """Take the centre out of δ at `work[delta]`, before a period that begins at `step`."""
    top = splat(-math.inf)
    for at in range(delta, delta + states * LANES, LANES):
        top = maximum(load(work, at), top)
    centre = where((top >= -HUGE) & (top <= HUGE) & (step >= FIRST_CENTRED), top, 0.0)
    for at in range(delta, delta + states * LANES, LANES):
        store(work, at, load(work, at) - centre)
    return centre


@inline
def lane_step(
    states: int,
    layout: ChainLayout,
    emitted: Floats1 | Floats3,
    row: int,
    work: OutFloats1,
    old: int,
    new: int,
    opening: int,
) -> tuple[Vector, Vector]:
    """From δ at `work[old]` and b at `emitted[row]` to δ at `work[new]`; gives the word and level.

    `opening` has a bit for each lane whose sequence begins with this step.
    """
    top, word = splat(-math.inf), splat(0)
    for j in range(states):
        top = maximum(load(emitted, row + j * LANES), top)
    level = where((top > LARGE) | ((top < -LARGE) & (top > -math.inf)), top, 0.0)
    for j in range(states - 1, -1, -1):
        best, code = load(work, old) + item(layout.incoming, j * states), splat(1)
        for i in range(1, states):
            arrival = load(work, old + i * LANES) + item(layout.incoming, j * states + i)
            best, code = relax(best, code, arrival, splat(item(layout.codes, i)))
        if opening:
            opens = (opening >> lane_numbers() & 1) > 0
            best, code = where(opens, item(layout.start, j), best), where(opens, 0, code)
        delta = best + (load(emitted, row + j * LANES) - level)
        store(work, new + j * LANES, delta)
        word = (word << 4) | where(delta > -math.inf, code, 0)
    return word, level


@inline
def source_in(word: Vector, state: Vector) -> Vector:
    """A state's source, or -1. It takes integers or vectors."""
    return (word >> ((state & 15) << 2) & 15) - 1


@inline
def unpack_word(word: int, states: int, sources: OutShorts1, at: int, stop: int) -> None:
    """Write a word as a row of backpointers. The cells up to `stop` may be overwritten."""
    if at + LANES <= stop and states <= LANES:
        store(sources, at, source_in(splat(word), lane_numbers()))
    else:
        for state in range(states):
            sources[at + state] = source_in(word, state)

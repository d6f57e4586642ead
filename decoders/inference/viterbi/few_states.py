"""Viterbi for one long sequence under few states, with a stretch of time in each lane.

The first round runs the first stretch from the true δ and the others from a guess, and saves δ each
time that it is centred. Each later round starts every stretch from where the one before it ended,
and stops once all of them equal what was saved. From there on they would repeat themselves, so the
backpointers are those of the sequential recursion, bit for bit.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Ints
from decoders.common.memo import derived
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.outliers import LARGE, Parts
from decoders.inference.split import UNIT
from decoders.inference.stretches import scores_in_lanes, stretch_length
from decoders.inference.viterbi.frontier import Frontier
from decoders.inference.viterbi.lane_step import (
    ChainLayout,
    centre_lanes,
    chain_layout,
    lane_step,
    source_in,
    unpack_word,
)
from decoders.inference.viterbi.max_step import relax
from decoders.inference.viterbi.recursion import SHORT_PERIOD
from decoders.simd.jit import (
    Ints1,
    OutFloats1,
    OutFloats3,
    OutInts1,
    OutShorts1,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    any_lane,
    item,
    load,
    multiply_add,
    splat,
    store,
    total,
    where,
)
from decoders.simd.memory import first_aligned, on_cache_line
from decoders.simd.transpose import SIDE, lanes_to_columns
from decoders.simd.vector import LANES, Vector

FEWEST_STEPS = 2048  # below, a piece's stretches are too short to pay for their checks
MOST_ROUNDS = 6  # beyond, the sequential recursion is quicker
LONGEST_PAUSE = 15  # pieces
LANE_NUMBERS = np.arange(LANES)


@derived
def may_forget(factors: Factors) -> bool:
    """Whether the model suits stretches: all its starts lead to the same states in the long run."""
    if (layout := chain_layout(factors)) is None:
        return False
    reached = np.linalg.matrix_power(np.isfinite(layout.incoming.T), 256)
    reached = reached[reached.any(axis=1)]
    return bool((reached == reached[:1]).all())


class Pause:
    """After a piece that did not forget, more and more are not tried. Only speed depends on it."""

    def __init__(self) -> None:
        self.length = self.left = 0

    def holds(self) -> bool:
        """Whether to leave the next piece to the sequential recursion."""
        held, self.left = self.left > 0, max(self.left - 1, 0)
        return held

    def note(self, done: bool) -> None:
        self.length = self.left = 0 if done else min(2 * self.length + 1, LONGEST_PAUSE)


@derived
def pause_of(factors: Factors) -> Pause:
    return Pause()


def in_stretches(
    factors: Factors, emissions: EmissionScores, steps: range, before: Frontier, path: Ints
) -> tuple[Frontier, Parts, Ints] | None:
    """The frontier after these steps, the sum of their shifts, and their length×LANES words.

    The steps before them are a multiple of the period. `path` is left for `mend_path` to finish.
    None is returned for a model or steps that forget their start too slowly.
    """
    layout, count, pause = chain_layout(factors), len(steps), pause_of(factors)
    if not (layout and may_forget(factors)) or count < FEWEST_STEPS or pause.holds():
        return None
    length = stretch_length(count)
    firsts = LANE_NUMBERS * length
    emitted = scores_in_lanes(emissions, steps, firsts, length)
    work = np.empty((length // SHORT_PERIOD + 6) * (factors.n_states + 2) * LANES)
    words: Ints = on_cache_line(np.empty((length + SIDE) * LANES + 8)).view(np.int64)
    delta = before.scores.copy()
    done, centres, levels = _run(layout, emitted, firsts, before.steps, delta, work, words, path)
    pause.note(done)
    if not done:
        return None
    return Frontier(before.steps + count, delta), (centres, levels, 0.0), words[: length * LANES]


class Lanes(NamedTuple):
    """The stretches of one piece. The places are in `work`, and each holds Q vectors."""

    emitted: OutFloats3  # length×Q×LANES
    firsts: Ints1  # each lane's first step in the piece
    seen: int  # the steps before the piece
    steps: int
    last_row: int  # that of the last step
    words: OutInts1
    work: OutFloats1
    ends: int  # δ after each stretch, one lane on, so that a load finds it in the next one's lane
    last: int  # δ of the piece's last step, in its lane
    saved: int  # for each period: δ before it, then its centre and the sum of its levels


@kernel
def _run(
    layout: ChainLayout,
    emitted: OutFloats3,
    firsts: Ints1,
    seen: int,
    delta: OutFloats3,
    work: OutFloats1,
    words: OutInts1,
    path: OutInts1,
) -> tuple[bool, float, float]:
    """Advance δ and trace each stretch. Says if that was done, and sums the centres and levels."""
    length, states, _ = emitted.shape
    deltas, size = first_aligned(work), states * LANES
    places = deltas + 2 * size, deltas + 4 * size, deltas + 5 * size
    lanes = Lanes(emitted, firsts, seen, len(path), (len(path) - 1) % length, words, work, *places)
    for step in range(len(path), length * LANES):  # so that the spare steps have no level
        for state in range(states):
            emitted[step % length, state, step // length] = 0.0
    if not (_forgets(layout, lanes, deltas) and _rounds(layout, lanes, deltas, delta)):
        return False, 0.0, 0.0
    for state in range(states):
        delta[0, 0, state] = work[lanes.last + state * LANES + (len(path) - 1) // length]
    _trace_stretches(lanes, path)
    centres, levels = _taken(lanes)
    return True, centres, levels


@inline
def _forgets(layout: ChainLayout, lanes: Lanes, deltas: int) -> bool:
    """Whether most stretches come to one δ from two guesses, within a quarter of their length."""
    for state in range(len(layout.start)):
        store(lanes.work, deltas + state * LANES, splat(0.0))
        store(lanes.work, lanes.ends + state * LANES, splat(-LARGE if state else 0.0))
    for turn in range(len(lanes.emitted) // SHORT_PERIOD // 4 * 2):
        guess = lanes.ends if turn & 1 else deltas
        apart = _period(len(layout.start), layout, lanes, guess, turn >> 1)
        if turn & 1 and total(where(apart, 1.0, 0.0)) <= LANES // 4:
            return True
    return False


@inline
def _rounds(layout: ChainLayout, lanes: Lanes, deltas: int, before: OutFloats3) -> bool:
    """Run rounds until every stretch meets the round before; False if that takes too many."""
    work, states = lanes.work, len(layout.start)
    for number in range(MOST_ROUNDS):
        for state in range(states):
            delta, ends = deltas + state * LANES, lanes.ends + 2 * state * LANES
            store(work, ends + 1, load(work, delta) if number else splat(0.0))
            work[ends] = before[0, 0, state]
            store(work, delta, load(work, ends))
        for period in range(len(lanes.emitted) // SHORT_PERIOD):
            if states == 2:  # spelled out, so that the loops over states are unrolled
                apart = _period(2, layout, lanes, deltas, period)
            elif states == 3:
                apart = _period(3, layout, lanes, deltas, period)
            else:
                apart = _period(states, layout, lanes, deltas, period)
            if number and not any_lane(apart):
                return True
    return False


@inline
def _period(states: int, layout: ChainLayout, lanes: Lanes, deltas: int, period: int) -> Vector:
    """Centre δ, save it, and run one period. Returns the lanes in which the old save differed.

    `deltas` is two places in `work`: δ before an even step, and before an odd one.
    """
    work, size = lanes.work, states * LANES
    saved, step = (
        lanes.saved + period * (size + 2 * LANES),
        load(lanes.firsts, 0) + period * SHORT_PERIOD,
    )
    store(work, saved + size, centre_lanes(states, work, deltas, lanes.seen + step))
    equal, levels = splat(0), splat(0.0)
    for at in range(0, size, LANES):
        equal = where(load(work, deltas + at) == load(work, saved + at), equal + 1, equal)
        store(work, saved + at, load(work, deltas + at))
    for t in range(period * SHORT_PERIOD, (period + 1) * SHORT_PERIOD):
        old, new, opening = (
            deltas + (t & 1) * size,
            deltas + (~t & 1) * size,
            int(t + lanes.seen == 0),
        )
        word, level = lane_step(states, layout, lanes.emitted, t * size, work, old, new, opening)
        store(lanes.words, t * LANES, word)
        levels = multiply_add(level, 1 / UNIT, levels)
        for at in range(0, size if t == lanes.last_row else 0, LANES):
            store(work, lanes.last + at, load(work, new + at))
    store(work, saved + size + LANES, levels)
    return (equal < states) & (step < lanes.steps)


@inline
def _taken(lanes: Lanes) -> tuple[float, float]:
    """The sums of the centres and of the levels, in the order of the steps."""
    (length, states, _), centres, levels = lanes.emitted.shape, 0.0, 0.0
    for lane in range(LANES):
        at = lanes.saved + states * LANES + lane
        for _ in range(0, min(length, lanes.steps - lane * length), SHORT_PERIOD):
            centres, levels = centres + item(lanes.work, at), levels + item(lanes.work, at + LANES)
            at += (states + 2) * LANES
    return centres, levels


@inline
def _trace_stretches(lanes: Lanes, path: OutInts1) -> None:
    """Trace each stretch back from its own best last state."""
    (length, states, _), words = lanes.emitted.shape, lanes.words
    best, state = splat(-math.inf), splat(0)
    for j in range(states):
        best, state = relax(best, state, load(lanes.work, lanes.ends + 2 * j * LANES + 1), splat(j))
    for first in range(length - SIDE, -1, -SIDE):
        for t in range(SIDE - 1, -1, -1):
            store(words, (length + t) * LANES, state)
            state = source_in(load(words, (first + t) * LANES), state)
        lanes_to_columns(words, length * LANES, path, lanes.firsts, first)


@kernel
def mend_path(words: Ints1, state: int, path: OutInts1) -> int:
    """Trace from `state` at the last step, in each stretch until the path is met.

    Returns the state before the first step.
    """
    length = len(words) // LANES
    for lane in range((len(path) - 1) // length, -1, -1):
        first = lane * length
        t = min(length, len(path) - first) - 1
        while t >= 0 and path[first + t] != state:
            path[first + t], state = state, source_in(item(words, t * LANES + lane), state)
            t -= 1
        state = source_in(item(words, lane), path[first])
    return state


@kernel
def unpack(words: Ints1, states: int, sources: OutShorts1) -> None:
    """Write the words as a T×Q table."""
    length, steps = len(words) // LANES, len(sources) // states
    for lane in range(LANES):
        for t in range(min(length, steps - lane * length)):
            word, at = item(words, t * LANES + lane), (lane * length + t) * states
            unpack_word(word, states, sources, at, len(sources))

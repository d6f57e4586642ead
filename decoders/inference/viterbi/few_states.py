"""Viterbi for one long sequence under few states, with a stretch of time in each lane.

    δ[t][j] = (max over i of δ[t-1][i] + a[i][j]) + b[t][j]

δ and b are Q vectors each. The backpointers of a step are one word of 4-bit digits, in which digit
j + 1 is the source of state j plus 1. The sums, shifts and ties are those of `recursion.py`.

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
from decoders.inference.outliers import FIRST_CENTRED, LARGE, Parts
from decoders.inference.split import HUGE, UNIT
from decoders.inference.stretches import fill_spare_steps, scores_in_lanes, stretch_length
from decoders.inference.viterbi.frontier import Frontier
from decoders.inference.viterbi.layout import SHORT_PERIOD, layout_of, period_of
from decoders.inference.viterbi.max_step import relax
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Ints1,
    Ints2,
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
    lane_numbers,
    load,
    maximum,
    splat,
    store,
    total,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.transpose import SIDE, lanes_to_columns
from decoders.simd.vector import LANES, Vector

FEWEST_STEPS = 2048  # below, a piece's stretches are too short to pay for their checks
MOST_ROUNDS = 6  # beyond, the sequential recursion is quicker
LONGEST_PAUSE = 15  # pieces
LANE_NUMBERS = np.arange(LANES)


class ChainLayout(NamedTuple):
    start: Floats1
    incoming: Floats2  # [j][i] is a[i][j]
    codes: Ints2  # [j][i] is the word that says that the source of j is i


@derived
def chain_layout(factors: Factors) -> ChainLayout | None:
    """None unless the model suits stretches.

    That is a chain of few states, with one matrix and no large factor, all of whose starts lead to
    the same states in the long run.
    """
    transitions = factors.transitions
    if transitions.per_step or period_of(factors) != SHORT_PERIOD or not layout_of(factors).modest:
        return None
    incoming = np.full((factors.n_states,) * 2, -np.inf)
    incoming[transitions.targets, transitions.sources] = transitions.weights
    reached = np.linalg.matrix_power(np.isfinite(incoming.T), 256)
    reached = reached[reached.any(axis=1)]
    if (reached != reached[:1]).any():
        return None
    digits = np.arange(1, factors.n_states + 1)
    return ChainLayout(factors.start, incoming, digits << 4 * digits[:, None])


class Pause:
    """After a piece that did not forget, more and more are not tried. No path depends on it."""

    def __init__(self) -> None:
        self.length = self.left = 0

    def holds(self) -> bool:
        """Whether to leave the next piece to the sequential recursion."""
        self.left -= 1
        return self.left >= 0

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
    layout, pause = chain_layout(factors), pause_of(factors)
    if not layout or len(steps) < FEWEST_STEPS or pause.holds():
        return None
    length = stretch_length(len(steps))
    firsts = LANE_NUMBERS * length
    emitted = scores_in_lanes(emissions, steps, firsts, length)
    periods, states = length // SHORT_PERIOD, factors.n_states
    work = np.empty(((periods + 5) * states + periods + 2) * LANES)
    words = np.empty((length + SIDE + 1) * LANES, np.int64)
    delta = before.scores.copy()
    at, centres, levels = _run(layout, emitted, firsts, before.steps, delta, work, words, path)
    pause.note(at >= 0)
    if at < 0:
        return None
    after = Frontier(before.steps + len(steps), delta)
    return after, (centres, levels, 0.0), words[at : at + length * LANES]


class Lanes(NamedTuple):
    """The stretches of one piece. The places are in `work`, where δ takes Q vectors."""

    emitted: OutFloats3  # length×Q×LANES
    firsts: Ints1  # each lane's first step in the piece
    seen: int  # the steps before the piece
    steps: int
    last_row: int  # that of the last step
    words: OutInts1
    work: OutFloats1
    ends: int  # δ after each stretch, one lane on, so that a load finds it in the next one's lane
    last: int  # δ of the piece's last step, in its lane
    saved: int  # δ before each period
    taken: int  # one vector of the sums of the levels, then one of each period's centres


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
) -> tuple[int, float, float]:
    """Advance δ and trace each stretch.

    Returns the cell at which the words begin, or -1 if it gave up, and the sums of the shifts.
    """
    length, states, _ = emitted.shape
    steps, size = len(path), states * LANES
    deltas, aligned = first_aligned(work), first_aligned(words)  # type: ignore[arg-type]
    ends, last, saved = deltas + 2 * size, deltas + 4 * size, deltas + 5 * size
    taken = saved + length // SHORT_PERIOD * size
    lanes = Lanes(
        emitted, firsts, seen, steps, (steps - 1) % length, words[aligned:], work,
        ends, last, saved, taken,
    )  # fmt: skip
    fill_spare_steps(emitted, steps, 0.0)  # so that they have no level
    store(work, taken, splat(0.0))
    if not _rounds(layout, lanes, deltas, delta):
        return -1, 0.0, 0.0
    for state in range(states):
        delta[0, 0, state] = work[last + state * LANES + (steps - 1) // length]
    _trace_stretches(lanes, path)
    return aligned, _centres(lanes), total(load(work, taken))


@inline
def _rounds(layout: ChainLayout, lanes: Lanes, deltas: int, before: OutFloats3) -> bool:
    """Run rounds until every stretch meets the round before; False if that takes too long."""
    work, states, periods = lanes.work, len(layout.start), len(lanes.emitted) // SHORT_PERIOD
    for number in range(MOST_ROUNDS):
        for state in range(states):
            delta, ends = deltas + state * LANES, lanes.ends + 2 * state * LANES
            store(work, ends + 1, load(work, delta) if number else splat(0.0))
            work[ends] = before[0, 0, state]
            store(work, delta, load(work, ends))
        for period in range(periods):
            if states == 2:  # spelled out, so that the loops over states are unrolled
                apart = _period(2, layout, lanes, deltas, period)
            elif states == 3:
                apart = _period(3, layout, lanes, deltas, period)
            else:
                apart = _period(states, layout, lanes, deltas, period)
            if number and not any_lane(apart):
                return True
            if number and period == periods // 4 and total(where(apart, 1.0, 0.0)) > LANES // 4:
                return False
    return False


@inline
def _period(states: int, layout: ChainLayout, lanes: Lanes, deltas: int, period: int) -> Vector:
    """Centre δ, save it, and run one period. Returns the lanes in which the old save differed.

    `deltas` is two places in `work`: δ before an even step, and before an odd one.
    """
    work, size = lanes.work, states * LANES
    saved = lanes.saved + period * size
    step = load(lanes.firsts, 0) + period * SHORT_PERIOD
    top = _largest(states, work, deltas)
    centre = where((top >= -HUGE) & (top <= HUGE) & (lanes.seen + step >= FIRST_CENTRED), top, 0.0)
    store(work, lanes.taken + (1 + period) * LANES, centre)
    equal = splat(0)
    for at in range(0, size, LANES):
        delta = load(work, deltas + at) - centre
        equal = where(delta == load(work, saved + at), equal + 1, equal)
        store(work, deltas + at, delta)
        store(work, saved + at, delta)
    for t in range(period * SHORT_PERIOD, (period + 1) * SHORT_PERIOD):
        old, new = deltas + (t & 1) * size, deltas + (~t & 1) * size
        _level(states, lanes, t * size)
        _step(states, layout, lanes, t, old, new)
        for at in range(0, size if t == lanes.last_row else 0, LANES):
            store(work, lanes.last + at, load(work, new + at))
    return (equal < states) & (step < lanes.steps)


@inline
def _level(states: int, lanes: Lanes, row: int) -> None:
    """Take the level out of b at `emitted[row]`, so that later rounds find none."""
    top = _largest(states, lanes.emitted, row)
    large = (top > LARGE) | (top < -LARGE)
    if any_lane(large):
        level = where(large & (top > -math.inf), top, 0.0)
        for at in range(row, row + states * LANES, LANES):
            store(lanes.emitted, at, load(lanes.emitted, at) - level)
        store(lanes.work, lanes.taken, load(lanes.work, lanes.taken) + level / UNIT)


@inline
def _step(states: int, layout: ChainLayout, lanes: Lanes, t: int, old: int, new: int) -> None:
    """From δ at `work[old]` to δ at `work[new]`, and the word of row t."""
    work, word = lanes.work, splat(0)
    for j in range(states):
        best = load(work, old) + item(layout.incoming, j * states)
        code = splat(item(layout.codes, j * states))
        for i in range(1, states):
            arrival = load(work, old + i * LANES) + item(layout.incoming, j * states + i)
            best, code = relax(best, code, arrival, splat(item(layout.codes, j * states + i)))
        if not lanes.seen + t:  # the first lane opens the sequence
            best = where(lane_numbers() == 0, item(layout.start, j), best)
            code = where(lane_numbers() == 0, 0, code)
        delta = best + load(lanes.emitted, (t * states + j) * LANES)
        store(work, new + j * LANES, delta)
        word = where(delta > -math.inf, word | code, word)
    store(lanes.words, t * LANES, word)


@inline
def _largest(states: int, cells: OutFloats1 | OutFloats3, at: int) -> Vector:
    """In each lane, the largest of the Q vectors from `at` on."""
    top = load(cells, at)
    for j in range(1, states):
        top = maximum(load(cells, at + j * LANES), top)
    return top


@inline
def _source(word: Vector, state: Vector) -> Vector:
    """A state's source, or -1. It takes integers or vectors."""
    return (word >> (state + 1 << 2 & 63) & 15) - 1


@inline
def _centres(lanes: Lanes) -> float:
    """Their sum, in the order of the steps."""
    length, centres = len(lanes.emitted), 0.0
    for lane in range(LANES):
        periods = -(-min(length, lanes.steps - lane * length) // SHORT_PERIOD)
        for period in range(periods):
            centres += item(lanes.work, lanes.taken + (1 + period) * LANES + lane)
    return centres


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
            state = _source(load(words, (first + t) * LANES), state)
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
            path[first + t], state = state, _source(item(words, t * LANES + lane), state)
            t -= 1
        state = _source(item(words, lane), path[first])
    return state


@kernel
def unpack(words: Ints1, states: int, sources: OutShorts1) -> None:
    """Write the words as a T×Q table."""
    length, steps = len(words) // LANES, len(sources) // states
    for lane in range(LANES):
        for t in range(min(length, steps - lane * length)):
            word, at = item(words, t * LANES + lane), (lane * length + t) * states
            if at + LANES <= len(sources) and states <= LANES:  # spare lanes spill into later rows
                store(sources, at, _source(splat(word), lane_numbers()))
            else:
                for state in range(states):
                    sources[at + state] = _source(word, state)

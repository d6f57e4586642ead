"""The n best paths, exactly, read off Viterbi's trellis in one pass along each.

Read from its end, a path is a series of decisions: its last state, the source of each step or
segment, and each segment's length. The backpointers hold the best option of each decision. The
options are ranked from that one down, and a decision's regret is what the path loses by taking the
next. In a chain, decision t is the source of step t. In a semi-Markov model that is decision 2t,
and 2t + 1 is the length of the segment that ends at t. The last state is the source of step T.

Every path but the best is the child of one that scores no less: it takes the next option at one of
the parent's decisions, its fork, and the best option at all decisions nearer to step 0. A child
only forks at or before its parent's fork, so each path has one parent. A heap holds the paths found
so far, keyed by the score of the best child that each has yet to yield.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from decoders.common.stopping import may_stop
from decoders.factors.durations import table_number
from decoders.factors.emission_scores import EmissionScores, in_order
from decoders.factors.factors import Factors
from decoders.inference.arcs import Arcs, arcs_of, move
from decoders.inference.outliers import IMPOSSIBLE, minus, plus, score_at
from decoders.inference.paths import Alternative, alternatives, duration_tables
from decoders.inference.split import HUGE, LARGEST, add, difference, split
from decoders.inference.viterbi.backpointers import Backpointers, length_of, source_of
from decoders.inference.viterbi.best_paths import BestPaths, packaged, swept
from decoders.inference.viterbi.max_step import best_lane, relax
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats2,
    OutInts1,
    OutInts2,
    inline,
    kernel,
)
from decoders.simd.lanes import item, lane_numbers, load, load_some, minimum, splat, store, where
from decoders.simd.memory import keep_pages, padded
from decoders.simd.vector import LANES

NO_BLOCK = in_order(np.empty((0, 0)))
# Fewer paths may exist than are asked for, so room for more than this is only made once it is full.
FIRST_CELLS = 2**24
GROWTH = 8
OPTIONS_AT_A_TIME = 2**24  # between looks at whether to stop


class Trellis(NamedTuple):
    """Viterbi's tables, and the factors behind it."""

    delta: Floats3  # parts×T×Q, less the shifts
    shifts: Floats3
    backpointers: Backpointers
    last_state: int
    start: Floats1
    end: Floats1
    incoming: Arcs
    lengths: Floats3  # these three are empty for a chain
    table: Floats2
    rows: Ints1
    values: OutFloats1  # scratch, in whole panels: the best score through each option of a decision


class Ranking(NamedTuple):
    """A row or a cell for each path."""

    paths: OutInts2
    segmentations: OutInts2  # without columns, for a chain
    scores: OutFloats1  # less the best path's, which may be huge
    regrets: OutFloats2  # of each decision up to the path's fork
    forks: OutInts1
    next_forks: OutInts1  # the fork of the path's next child
    next_scores: OutFloats1  # and that child's score
    heap: OutInts1


def n_best(
    factors: Factors, emissions: EmissionScores, count: int, wanted: Collection[str] = ()
) -> tuple[BestPaths, list[Alternative]]:
    """What `viterbi` gives for one sequence of some steps, and up to `count` paths, best first."""
    steps, lengths = emissions.steps, duration_tables(factors)
    keep_pages(steps * (2 * factors.n_states + 4 * count))
    sweep = swept(factors, emissions, np.array((0, steps)), trellis=True)
    best = packaged(sweep, wanted)
    if best.scores[0] == -math.inf:
        return best, []
    table, rows = emissions.whole() if len(lengths) else NO_BLOCK
    trellis = Trellis(
        sweep.trellis, sweep.shifts, sweep.backpointers, best.path.item(-1), factors.start,
        factors.end, arcs_of(factors.transitions.block(0, steps).transposed), lengths, table, rows,
        np.empty(padded(max(factors.n_states, lengths.shape[2]))),
    )  # fmt: skip
    room = min(count, FIRST_CELLS // (steps + 8) + 1)
    while True:
        ranking = _empty_ranking(room, steps, len(lengths) > 0)
        found = _fill(trellis, ranking)
        if found < room or room == count:
            with np.errstate(over="ignore"):
                scores = np.maximum(best.scores + ranking.scores[:found], -LARGEST)
            return best, alternatives(ranking.paths, ranking.segmentations, scores)
        room = min(count, GROWTH * room)


def _empty_ranking(count: int, steps: int, semi_markov: bool) -> Ranking:
    paths, segmentations = (np.empty((count, n), np.int64) for n in (steps, steps * semi_markov))
    regrets = np.empty((count, (steps << semi_markov) + 1))
    scores, next_scores = np.empty((2, count))
    forks, next_forks, heap = np.empty((3, count), np.int64)
    return Ranking(paths, segmentations, scores, regrets, forks, next_forks, next_scores, heap)


def _fill(trellis: Trellis, ranking: Ranking) -> int:
    """Fill the ranking, best first, and return the number of paths."""
    room, steps = ranking.paths.shape
    found, at_a_time = 0, OPTIONS_AT_A_TIME // (steps * len(trellis.values)) + 1
    for first in range(0, room, at_a_time):
        may_stop()
        if found == first:
            found = _rank_paths(trellis, ranking, first, min(first + at_a_time, room))
    return found


@kernel
def _rank_paths(trellis: Trellis, ranking: Ranking, first: int, stop: int) -> int:
    """Find the paths from rank `first` up to `stop`. Returns the number found so far."""
    paths, segmentations, scores, regrets, forks, next_forks, next_scores, heap = ranking
    if not first:
        paths[0], regrets[0] = -1, math.inf
    fork, option, score = regrets.shape[1] - 1, trellis.last_state, 0.0
    for n in range(first, stop):
        if n:
            parent = heap[0]
            fork, score = next_forks[parent], next_scores[parent]
            if score == -math.inf:
                return n
            t, of_length = _locate(trellis, fork)
            taken = segmentations[parent, t] if of_length else paths[parent, t - 1]
            option = _next_option(trellis, fork, paths[parent], taken)[0]
            _copy(paths[parent], paths[n], paths.shape[1])
            _copy(segmentations[parent], segmentations[n], segmentations.shape[1])
            _copy(regrets[parent], regrets[n], fork)
        scores[n], forks[n] = score, fork
        _branch(trellis, fork, option, paths[n], segmentations[n], regrets[n])
        if n + 1 < len(scores):
            if n:
                _queue_next(ranking, parent, regrets[parent, fork], fork, 0, n)
            _queue_next(ranking, n, 0.0, -1, n, n + 1)
    return stop


@inline
def _copy(source: Floats1 | OutInts1, target: OutFloats1 | OutInts1, count: int) -> None:
    for index in range(count):
        target[index] = item(source, index)


@inline
def _branch(
    trellis: Trellis,
    decision: int,
    option: int,
    path: OutInts1,
    segmentation: OutInts1,
    regrets: OutFloats1,
) -> None:
    """Take `option`, then the best options back to step 0 or to where they rejoin the parent."""
    while True:
        regrets[decision] = _next_option(trellis, decision, path, option)[1]
        t, of_length = _locate(trellis, decision)
        if of_length:
            start = t + 1 - option
            path[start:t], segmentation[start:t], segmentation[t] = path[t], 0, option
            regrets[2 * start + 1 : decision] = math.inf  # within a segment, nothing is decided
            decision = 2 * start
        elif path[t - 1] == option and (not len(segmentation) or segmentation[t - 1]):
            return
        else:
            path[t - 1], decision = option, decision - 1
        if not decision:
            return
        option = _best_option(trellis, decision, path)


@inline
def _queue_next(ranking: Ranking, n: int, floor: float, after: int, at: int, size: int) -> None:
    """Key path n by its best child beyond the one with the regret `floor` and the fork `after`."""
    regrets, stop = ranking.regrets[n], ranking.forks[n] + 1
    gains, forks = splat(-math.inf), splat(0.0)
    for first in range(1, stop, LANES):
        regret = load_some(regrets, first, stop - first, math.inf)
        decision = lane_numbers() + float(first)
        beyond = (regret > floor) | ((regret == floor) & (decision > after))
        gains, forks = relax(gains, forks, where(beyond, 0.0 - regret, -math.inf), decision)
    gain, ranking.next_forks[n] = best_lane(gains, forks)
    ranking.next_scores[n] = ranking.scores[n] + gain
    _sift(ranking.heap, ranking.next_scores, n, at, size)


@inline
def _sift(heap: OutInts1, keys: Floats1, entry: int, at: int, size: int) -> None:
    """Put `entry` in the vacant cell `at` of a max-heap, and move it up or down to its place."""
    while at and keys[heap[(at - 1) >> 1]] < keys[entry]:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        below = right if keys[heap[right]] > keys[heap[left]] else left
        if keys[heap[below]] <= keys[entry]:
            break
        heap[at], at = heap[below], below
    heap[at] = entry


@inline
def _locate(trellis: Trellis, decision: int) -> tuple[int, int]:
    """A decision's step, and whether it is about a length."""
    semi_markov = int(len(trellis.lengths) > 0)
    return decision >> semi_markov, decision & semi_markov


@inline
def _best_option(trellis: Trellis, decision: int, path: Ints1) -> int:
    t, of_length = _locate(trellis, decision)
    if t == len(path):
        return trellis.last_state
    if of_length:
        return length_of(trellis.backpointers, t, item(path, t))
    return source_of(trellis.backpointers, t, item(path, t))


@inline
def _next_option(trellis: Trellis, decision: int, path: Ints1, taken: int) -> tuple[int, float]:
    """The option that ranks next below the one taken, and the regret; infinite if there is none."""
    t, of_length = _locate(trellis, decision)
    best, named = _best_option(trellis, decision, path), trellis.incoming.targets[:0]
    if of_length:
        count, best, taken = _list_lengths(trellis, t, path), best - 1, taken - 1
    else:
        count, named = _list_sources(trellis, t, path, best)
    if len(named):
        best, taken = _place(named, best), _place(named, taken)
    place, regret = _next_below(trellis.values, count, best, taken)
    return named[place] if len(named) else place + of_length, regret


@inline
def _place(named: Ints1, option: int) -> int:
    place = 0
    while named[place] < option:
        place += 1
    return place


@inline
def _next_below(values: Floats1, count: int, best: int, taken: int) -> tuple[int, float]:
    """After `best`, values rank from the highest down, and equal ones by their place."""
    # Rounding may put a length a hair above the best, which Viterbi added up in another order.
    top = item(values, best)
    held, after = min(item(values, taken), top), -1 if taken == best else taken
    highest, found = splat(-math.inf), splat(0.0)
    for at in range(0, count, LANES):
        place, value = lane_numbers() + at, minimum(load(values, at), top)
        below = (value < held) | ((value == held) & (place > after))
        rival = below & (place < count) & ((place < best) | (place > best))
        highest, found = relax(highest, found, where(rival, value, -math.inf), place + 0.0)
    value, runner_up = best_lane(highest, found)
    return runner_up, held - value


@inline
def _list_sources(trellis: Trellis, t: int, path: Ints1, best: int) -> tuple[int, Ints1]:
    """δ[t-1][i] + a[i][j] for each i with an arc to the path's j, up to a constant.

    Returns their number and the list of those i, which is empty where it has all states.
    """
    arcs, states, delta = trellis.incoming, len(trellis.start), trellis.delta
    weights, first, count, named = trellis.end, 0, states, arcs.targets[:0]
    if t < len(path):
        low, high = item(arcs.offsets, path[t]), item(arcs.offsets, path[t] + 1)
        weights, first, count = arcs.weights, t * arcs.per_step + low, high - low
        named = arcs.targets[low:high]
    if len(delta) > 1:
        place = _place(named, best) if len(named) else best
        top = plus(score_at(delta, t - 1, best), item(weights, first + place))
        for place in range(count):
            score = score_at(delta, t - 1, item(named, place) if len(named) else place)
            trellis.values[place] = difference(plus(score, item(weights, first + place)), top)
    elif len(named):
        for place in range(count):
            source = item(delta, (t - 1) * states + item(named, place))
            trellis.values[place] = source + item(weights, first + place)
    else:
        for at in range(0, states, LANES):
            scores = load_some(delta, (t - 1) * states + at, states - at, 0.0)
            store(trellis.values, at, scores + load_some(weights, first + at, states - at, 0.0))
    return count, named


@inline
def _list_lengths(trellis: Trellis, t: int, path: Ints1) -> int:
    """δ*[s][j] + b[s..t][j] + d[j][l] - δ[t][j] for each length l, where s = t - l + 1."""
    state, states, count = path[t], len(trellis.start), min(trellis.lengths.shape[2], t + 1)
    needed, last = score_at(trellis.delta, t, state), t == len(path) - 1  # of the steps before s
    for age in range(count):
        s = t - age
        emitted = item(trellis.table, item(trellis.rows, s) * states + state)
        shift, source = score_at(trellis.shifts, s, 0), source_of(trellis.backpointers, s, state)
        if shift.high or abs(emitted) > HUGE:
            needed = add(needed, minus(shift, split(emitted)))
        else:
            needed = plus(needed, shift.ordinary - emitted)
        enter = IMPOSSIBLE if s else split(trellis.start[state])
        if source >= 0:
            enter = score_at(trellis.delta, s - 1, source)
            enter = plus(enter, move(trellis.incoming, s, state, source))
        dur = trellis.lengths[table_number(s > 0, last), state, age]
        trellis.values[age] = difference(plus(enter, dur), needed)
    return count

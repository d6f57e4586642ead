"""A path as a series of decisions over Viterbi's trellis, and what it costs to change one of them.

Read from its end, a path decides on its last state, then on the source of each step or segment,
and on each segment's length. Viterbi's tables hold the best option of each decision. The options
are ranked from that one down, and a decision's regret is what the path loses by taking the next.

Decisions are numbered along the path. In a chain, decision t is the source of step t. In a
semi-Markov model that is decision 2t, and 2t + 1 is the length of the segment that ends at t. The
last state counts as the source of step T.
"""

import math
from typing import NamedTuple

from decoders.inference.arcs import Arcs, move, weight_of
from decoders.inference.viterbi.backpointers import recall
from decoders.inference.viterbi.max_step import relax
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutShorts1,
    inline,
)
from decoders.simd.lanes import (
    item,
    lane_numbers,
    largest,
    load,
    load_some,
    minimum,
    smallest,
    splat,
    store,
    where,
)
from decoders.simd.vector import LANES


class Trellis(NamedTuple):
    """A finished sweep, and the factors behind it."""

    scores: Floats1  # T×Q
    choices: OutShorts1
    wide: bool
    last_state: int
    start: Floats1
    end: Floats1
    incoming: Arcs
    lengths: Floats3  # these three are empty for a chain
    table: Floats2
    rows: Ints1
    values: OutFloats1  # scratch, in whole panels: the best score through each option of a decision


@inline
def locate(trellis: Trellis, decision: int) -> tuple[int, int]:
    """A decision's step, and whether it is about a length."""
    semi_markov = int(len(trellis.lengths) > 0)
    return decision >> semi_markov, decision & semi_markov


@inline
def best_option(trellis: Trellis, decision: int, path: Ints1) -> int:
    t, of_length = locate(trellis, decision)
    if t == len(path):
        return trellis.last_state
    half = len(trellis.choices) // (4 if trellis.wide else 2)
    cell = t * len(trellis.start) + item(path, t)
    return recall(trellis.choices, trellis.wide, of_length * half + cell)


@inline
def next_option(trellis: Trellis, decision: int, path: Ints1, taken: int) -> tuple[int, float]:
    """The option that ranks next below the one taken, and the regret; infinite if there is none."""
    t, of_length = locate(trellis, decision)
    best, named = best_option(trellis, decision, path), trellis.incoming.targets[:0]
    if of_length:
        count, best, taken = _list_lengths(trellis, t, path), best - 1, taken - 1
    else:
        count, named = _list_sources(trellis, t, path)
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
    value = largest(highest)
    return int(smallest(where(highest == value, found, math.inf))), held - value


@inline
def _list_sources(trellis: Trellis, t: int, path: Ints1) -> tuple[int, Ints1]:
    """P[t-1][i] + move[i][j] for each i with an arc to the path's j.

    Their number is returned, and unless they are all the states in order, which they are.
    """
    arcs, states = trellis.incoming, len(trellis.start)
    row, weights, first = (t - 1) * states, trellis.end, 0
    if t < len(path):
        low, high = item(arcs.offsets, path[t]), item(arcs.offsets, path[t] + 1)
        if len(arcs.targets):
            for arc in range(low, high):
                score = item(trellis.scores, row + item(arcs.targets, arc))
                trellis.values[arc - low] = score + weight_of(arcs, t - 1, arc)
            return high - low, arcs.targets[low:high]
        weights, first = arcs.weights, (t - 1) * arcs.per_step + low
    for at in range(0, states, LANES):
        scores = load_some(trellis.scores, row + at, states - at, 0.0)
        store(trellis.values, at, scores + load_some(weights, first + at, states - at, 0.0))
    return states, arcs.targets[:0]


@inline
def _list_lengths(trellis: Trellis, t: int, path: Ints1) -> int:
    """enter[s][j] + obs[s..t][j] + dur[j][l] for each length l, where s = t - l + 1."""
    state, states, count = path[t], len(trellis.start), min(trellis.lengths.shape[2], t + 1)
    observed, tables = 0.0, 2 * (t == len(path) - 1)
    for age in range(count):
        s = t - age
        observed += item(trellis.table, item(trellis.rows, s) * states + state)
        enter = -math.inf if s else trellis.start[state]
        source = recall(trellis.choices, trellis.wide, s * states + state)
        if source >= 0:
            enter = item(trellis.scores, (s - 1) * states + source)
            enter += move(trellis.incoming, s - 1, state, source)
        trellis.values[age] = enter + observed + trellis.lengths[tables + (s > 0), state, age]
    return count

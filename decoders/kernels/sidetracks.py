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

from decoders.kernels.arcs import Arcs, move, target_of, weight_of
from decoders.kernels.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutInts1,
    OutShorts1,
    inline,
)
from decoders.kernels.lanes import item
from decoders.kernels.viterbi import recall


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
    options: OutInts1  # scratch: the options of one decision
    values: OutFloats1  # scratch: the best score up to that decision, by option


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
    count = _list_lengths(trellis, t, path) if of_length else _list_sources(trellis, t, path)
    best = best_option(trellis, decision, path)
    # Rounding may put a length a hair above the best, which Viterbi added up in another order.
    top = item(trellis.values, best)
    held, after = min(item(trellis.values, taken), top), -1 if taken == best else taken
    found, highest = -1, -math.inf
    for index in range(count):
        option = item(trellis.options, index)
        value = min(item(trellis.values, option), top)
        below = (option != best) & ((value < held) | ((value == held) & (option > after)))
        value = value if below else -math.inf
        found, highest = option if value > highest else found, max(highest, value)
    return found, held - highest


@inline
def _list_sources(trellis: Trellis, t: int, path: Ints1) -> int:
    """values[i] = P[t-1][i] + move[i][j], for each i that has an arc to the path's j."""
    arcs, states = trellis.incoming, len(trellis.start)
    if t == len(path):
        for source in range(states):
            trellis.options[source] = source
            trellis.values[source] = trellis.scores[(t - 1) * states + source] + trellis.end[source]
        return states
    state = item(path, t)
    low, high = item(arcs.offsets, state), item(arcs.offsets, state + 1)
    for arc in range(low, high):
        source = trellis.options[arc - low] = target_of(arcs, state, arc)
        score = item(trellis.scores, (t - 1) * states + source)
        trellis.values[source] = score + weight_of(arcs, t - 1, arc)
    count: int = high - low
    return count


@inline
def _list_lengths(trellis: Trellis, t: int, path: Ints1) -> int:
    """values[l] = enter[s][j] + obs[s..t][j] + dur[j][l], where s = t - l + 1."""
    state, states, count = path[t], len(trellis.start), min(trellis.lengths.shape[2], t + 1)
    observed, tables = 0.0, 2 * (t == len(path) - 1)
    for length in range(1, count + 1):
        s = t + 1 - length
        observed += item(trellis.table, item(trellis.rows, s) * states + state)
        enter = trellis.start[state]
        if s:
            source = recall(trellis.choices, trellis.wide, s * states + state)
            enter = -math.inf
            if source >= 0:
                enter = item(trellis.scores, (s - 1) * states + source)
                enter += move(trellis.incoming, s - 1, state, source)
        trellis.options[length - 1] = length
        trellis.values[length] = (
            enter + observed + trellis.lengths[tables + (s > 0), state, length - 1]
        )
    return count

"""The recursion over a transcript, with its positions in the lanes.

Pair k holds entry k and the blank before it. Entries count from 1: entry 0 stands for the start and
entry L + 1 for the end, so `initial` and `final` are moves like any other. Row i of α is for the
first i steps. With ⊕ for max or for log-sum-exp:

    blank[i][k] = b + (entry[i-1][k-1] + leave ⊕ blank[i-1][k] + rest)
    entry[i][k] = b + (entry[i-1][k-1] + skip ⊕ blank[i-1][k] + enter ⊕ entry[i-1][k] + stay)

Viterbi notes which term was best, and `trace` follows those. The sums note each term's share, and
`smooth` passes the posterior back along those, so there is no β.

A panel of `LANES` pairs stays in registers for a whole block of steps. All that the next panel
needs of it is its last entry at each step.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from decoders.inference import split
from decoders.inference.split import Split
from decoders.simd.elementary import exp, log
from decoders.simd.jit import (
    Floats2,
    Ints1,
    OutFloats1,
    OutFloats2,
    OutInts1,
    OutShorts1,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    item,
    lane_at,
    lane_bits,
    load,
    maximum,
    shifted,
    splat,
    store,
    take,
    where,
)
from decoders.simd.vector import LANES, Vector

SKIP, ENTER, STAY, LEAVE, REST = range(5)  # the terms
BLANK, ENTRY = range(2)  # cell 2·k + BLANK is the blank of pair k
# Within a block, a sum is a multiple of its best term. That at most triples at each step, so it
# stays finite, and a term that underflows is negligible.
BLOCK_STEPS = 512
NEGLIGIBLE = 1e-40  # a posterior below this is dropped, which keeps its window narrow


class Moves(NamedTuple):
    """The log factors into each pair, and the states of the model that score it."""

    weights: Floats2  # [term][pair]
    labels: Ints1
    blank: int


class Band(NamedTuple):
    """The rows of α after `first` up to `last`, wherever they lead to the caller's goal.

    Row i has the pairs from i - `lag` to `top`, in the panels from pair `origin` on.
    """

    first: int
    last: int
    lag: int
    origin: int
    top: int
    backpointers: OutShorts1  # [panel][row][3], a bit for each lane; or empty
    shares: OutFloats1  # [panel][row][term][lane]; or empty


@inline
def _place(band: Band, row: int, pair: int) -> int:
    return (pair - band.origin) // LANES * (band.last - band.first) + row - band.first - 1


# These five take `Split` scores if `exact`, and otherwise touch only the ordinary part.


@inline
def _read(exact: bool, alpha: OutFloats2, plane: int, pair: int) -> Split:
    at, part = plane * alpha.shape[1] + pair, 2 * alpha.shape[1]
    if not exact:
        return Split(load(alpha, at), splat(0.0), splat(0.0))
    return Split(load(alpha, at), load(alpha, at + part), load(alpha, at + 2 * part))


@inline
def _write(
    exact: bool, alpha: OutFloats2, plane: int, pair: int, score: Split, gain: Vector
) -> None:
    at, part = plane * alpha.shape[1] + pair, 2 * alpha.shape[1]
    store(alpha, at, score.ordinary + gain)
    if exact:
        store(alpha, at + part, score.high)
        store(alpha, at + 2 * part, score.low)


@inline
def _times(exact: bool, score: Split, factor: Vector) -> Split:
    if not exact:
        return Split(score.ordinary + factor, score.high, score.low)
    return split.add(score, split.split(factor))


@inline
def _better(exact: bool, earlier: Split, later: Split) -> tuple[Split, Vector]:
    """The better term, and the lanes in which that is the later one. A tie keeps the earlier."""
    if not exact:
        best = maximum(later.ordinary, earlier.ordinary)
        return Split(best, later.high, later.low), later.ordinary > earlier.ordinary
    won = split.difference(later, earlier) > 0.0
    high, low = where(won, later.high, earlier.high), where(won, later.low, earlier.low)
    return Split(where(won, later.ordinary, earlier.ordinary), high, low), won


@inline
def _before(exact: bool, entry: Split, edges: OutFloats2, n: int) -> Split:
    """entry[k-1] in the lane of each k."""
    if not exact:
        return Split(_passed_on(entry.ordinary, edges, 0, n), entry.high, entry.low)
    high, low = _passed_on(entry.high, edges, 1, n), _passed_on(entry.low, edges, 2, n)
    return Split(_passed_on(entry.ordinary, edges, 0, n), high, low)


@inline
def _passed_on(vector: Vector, edges: OutFloats2, part: int, n: int) -> Vector:
    """Shift in what the panel before left for step n of the block, and leave the last lane."""
    moved = shifted(vector, edges[part, n])
    edges[part, n] = lane_at(vector, LANES - 1)
    return moved


@inline
def _advance_panel(
    exact: bool, sums: bool, moves: Moves, band: Band, alpha: OutFloats2, edges: OutFloats2,
    table: Floats2, rows: Ints1, first: int, pair: int,
) -> None:  # fmt: skip
    weights, width = moves.weights, len(moves.labels)
    skips, enters = load(weights, SKIP * width + pair), load(weights, ENTER * width + pair)
    stays, leaves = load(weights, STAY * width + pair), load(weights, LEAVE * width + pair)
    rests, place = load(weights, REST * width + pair), _place(band, first + 1, pair)
    blank, entry = _read(exact, alpha, BLANK, pair), _read(exact, alpha, ENTRY, pair)
    blank_sum = entry_sum = splat(1.0)
    for n in range(max(pair - first - 1, 0), min(pair + LANES + band.lag - first, len(rows))):
        before = _before(exact, entry, edges, n)
        skip, leave = _times(exact, before, skips), _times(exact, before, leaves)
        enter, rest = _times(exact, blank, enters), _times(exact, blank, rests)
        stay = _times(exact, entry, stays)
        blank, rested = _better(exact, leave, rest)
        entry, stayed = _better(exact, enter, stay)
        entry, unskipped = _better(exact, skip, entry)
        if sums:
            before_sum = _passed_on(entry_sum, edges, 3, n)
            terms = (
                before_sum * exp(split.difference(skip, entry)),
                blank_sum * exp(split.difference(enter, entry)),
                entry_sum * exp(split.difference(stay, entry)),
                before_sum * exp(split.difference(leave, blank)),
                blank_sum * exp(split.difference(rest, blank)),
            )
            entry_sum = terms[SKIP] + terms[ENTER] + terms[STAY]
            blank_sum = terms[LEAVE] + terms[REST]
            for term in range(5 if len(band.shares) else 0):
                whole = maximum(entry_sum if term < LEAVE else blank_sum, 1.0)
                store(band.shares, (5 * (place + n) + term) * LANES, terms[term] / whole)
        elif len(band.backpointers):
            band.backpointers[3 * (place + n)] = lane_bits(rested)
            band.backpointers[3 * (place + n) + 1] = lane_bits(stayed)
            band.backpointers[3 * (place + n) + 2] = lane_bits(unskipped)
        emitted = item(rows, n) * table.shape[1]
        blank = _times(exact, blank, splat(item(table, emitted + moves.blank)))
        entry = _times(exact, entry, take(table, emitted, moves.labels, pair))
    _write(exact, alpha, BLANK, pair, blank, log(blank_sum) if sums else splat(0.0))
    _write(exact, alpha, ENTRY, pair, entry, log(entry_sum) if sums else splat(0.0))


@cache
def advancing(exact: bool) -> Callable[..., float]:
    """The kernel for plain scores, or for `Split` ones, which few requests need."""

    @kernel
    def advance(
        moves: Moves, band: Band, sums: bool, alpha: OutFloats2, edges: OutFloats2,
        table: Floats2, rows: Ints1, first: int,
    ) -> float:  # fmt: skip
        """Carry α over a block that begins at step `first`; returns it at the top pair's entry.

        `alpha` has a row for blanks and one for entries; if `exact`, two such for each part.
        """
        for n in range(len(rows)):
            edges[0, n], edges[1, n], edges[2, n], edges[3, n] = -math.inf, 0.0, 0.0, 0.0
        lowest = max(first - band.lag, 0) // LANES * LANES
        for pair in range(lowest, min(band.top, first + len(rows)) + 1, LANES):
            _advance_panel(exact, sums, moves, band, alpha, edges, table, rows, first, pair)
        top: float = lane_at(split.value(_read(exact, alpha, ENTRY, band.top)), 0)
        return top

    return advance


advancing(False)  # so that `warm_up` knows it


@kernel
def trace(band: Band, cells: OutInts1) -> None:
    """Follow the backpointers from `cells[band.last]`, and fill in the cell of each earlier row."""
    cell = cells[band.last]
    for row in range(band.last, band.first, -1):
        at, lane = 3 * _place(band, row, cell >> 1), (cell >> 1) % LANES
        rested = item(band.backpointers, at) >> lane & 1
        stayed = item(band.backpointers, at + 1) >> lane & 1
        unskipped = item(band.backpointers, at + 2) >> lane & 1
        cell -= 2 - unskipped - (unskipped & stayed) if cell & ENTRY else 1 - rested
        cells[row - 1] = cell


class Smoothing(NamedTuple):
    """What `smooth` carries from band to band, and what it fills."""

    gamma: OutFloats1  # by cell, for the row that has been reached
    window: OutInts1  # the lowest and highest pair at which γ is not 0
    cells: Ints1  # the path: a cell for each row
    marginals: OutFloats2  # T×Q, or no rows
    confidence: OutFloats1  # T: the marginal of the path's state
    bounds: OutFloats1  # by pair: the probability that the entry has just the path's bounds


@kernel
def smooth(moves: Moves, band: Band, out: Smoothing) -> float:
    """Carry γ back over a band: γ[i-1][a] = Σ_b γ[i][b] · (the share of a in α[i][b]).

    An entry has its bounds if it is entered, stays, and is left after its last step. The product
    of the shares along the path is returned.
    """
    gamma, shares, product = out.gamma, band.shares, 1.0
    for row in range(band.last, band.first, -1):
        low, high, earlier, later = out.window[0], out.window[1], out.cells[row - 1], out.cells[row]
        chosen = moves.labels[later >> 1] if later & ENTRY else moves.blank
        lowest, highest, kept, followed = high, low, 0.0, 0.0
        for pair in range(low, high + 1):
            blank, entry = gamma[2 * pair], gamma[2 * pair + 1]
            if blank + entry < NEGLIGIBLE:
                gamma[2 * pair] = gamma[2 * pair + 1] = 0.0
                continue
            lowest, highest = min(lowest, pair), pair
            _credit(out, row - 1, moves.blank, chosen, blank)
            _credit(out, row - 1, moves.labels[pair], chosen, entry)
            at = 5 * LANES * _place(band, row, pair) + pair % LANES
            skip, enter = shares[at + SKIP * LANES], shares[at + ENTER * LANES]
            stay, leave = shares[at + STAY * LANES], shares[at + LEAVE * LANES]
            gamma[2 * pair - 1] += blank * leave + entry * skip
            gamma[2 * pair] = blank * shares[at + REST * LANES] + entry * enter
            gamma[2 * pair + 1] = entry * stay
            if earlier == 2 * pair - 1 != later:
                out.bounds[pair - 1] = blank * leave + entry * skip
            if later >> 1 == pair:
                kept = stay if earlier == later else skip + enter
                term = (STAY if later & ENTRY else REST) - (later - earlier)
                followed = shares[at + term * LANES]
        product *= followed
        if later & ENTRY:
            out.bounds[later >> 1] *= kept
        out.window[0], out.window[1] = max(lowest - 1, 1), highest
    return product


@inline
def _credit(out: Smoothing, step: int, state: int, chosen: int, probability: float) -> None:
    if step < len(out.marginals):
        out.marginals[step, state] += probability
    if step < len(out.confidence) and state == chosen:
        out.confidence[step] += probability

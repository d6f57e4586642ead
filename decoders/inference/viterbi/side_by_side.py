"""Viterbi for a batch under a chain of few states, with a whole sequence in each lane.

All lanes take their steps together. When a sequence ends it is traced, and at the next period its
lane takes the next sequence. So every lane is centred at its own sequence's fixed steps.
"""

import numpy as np

from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import EmissionScores
from decoders.inference.split import UNIT
from decoders.inference.viterbi.lane_step import (
    ChainLayout,
    centre_lanes,
    chain_layout,
    lane_step,
    source_in,
    unpack_word,
)
from decoders.inference.viterbi.recursion import SHORT_PERIOD, Sweep, best_last, sure_score
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Ints1,
    OutFloats1,
    OutInts1,
    OutInts2,
    OutShorts1,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_at,
    lane_bits,
    load,
    lowest_bit,
    multiply_add,
    splat,
    store,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.transpose import SIDE, columns_to_lanes
from decoders.simd.vector import LANES

MOST_STATES = 8  # beyond, the states fill the lanes about as well


def side_by_side(sweep: Sweep, emissions: EmissionScores, sequences: range, sources: bool) -> bool:
    """Fill the sweep's paths, scores and maybe `sources` for these sequences, if the lanes suit."""
    factors, offsets = sweep.factors, sweep.offsets[sequences.start : sequences.stop + 1]
    layout, states, first, stop = chain_layout(factors), factors.n_states, offsets[0], offsets[-1]
    longest = int((offsets[1:] - offsets[:-1]).max())
    if layout is None or states > MOST_STATES or not 0 < LANES * longest <= stop - first:
        return False
    may_stop()
    work = np.zeros((3 * states + SIDE + 1) * LANES)
    words, lanes = np.empty(LANES << longest.bit_length(), np.int64), np.zeros((4, LANES), np.int64)
    cells = sweep.backpointers.cells[first * states : (stop if sources else first) * states]
    _run(
        layout, factors.end, factors.n_labels, *emissions.block(first, stop), offsets - first,
        work, words, lanes, sweep.path[first:stop], cells, sweep.totals[sequences.start :],
    )  # fmt: skip
    return True


@kernel
def _run(
    layout: ChainLayout,
    end: Floats1,
    n_labels: int,
    table: Floats2,
    rows: Ints1,
    offsets: Ints1,
    work: OutFloats1,
    words: OutInts1,
    lanes: OutInts2,
    path: OutInts1,
    sources: OutShorts1,
    scores: OutFloats1,
) -> None:
    """At turn t, lane k is at step `firsts[k] + t` of the batch. `words` is a ring of turns."""
    held, firsts, opened, closed = lanes[0], lanes[1], lanes[2], lanes[3]  # a sequence, its turns
    states, deltas, ring = len(end), first_aligned(work), len(words) - 1
    size, waiting, turn = states * LANES, 0, 0
    centres, levels, emitted = splat(0.0), splat(0.0), deltas + 2 * size
    while True:
        idle = lane_bits(load(closed, 0) <= turn)
        while idle and waiting < len(offsets) - 1:
            lane, length = lowest_bit(idle), offsets[waiting + 1] - offsets[waiting]
            if length:
                held[lane], firsts[lane] = waiting, offsets[waiting] - turn
                opened[lane], closed[lane], idle = turn, turn + length, idle & idle - 1
            waiting += 1
        if not any_lane(load(closed, 0) > turn):
            return
        step = turn - load(opened, 0)
        centres = where(step == 0, 0.0, centres + centre_lanes(states, work, deltas, step))
        levels, opening = where(step == 0, 0.0, levels), lane_bits(step == 0)
        for t in range(turn, turn + SHORT_PERIOD):
            old, new = deltas + (t & 1) * size, deltas + (~t & 1) * size
            for column in range(0, states, SIDE):
                columns_to_lanes(table, rows, firsts, t, column, work, emitted + column * LANES)
            word, level = lane_step(states, layout, work, emitted, work, old, new, opening)
            store(words, t * LANES & ring, word)
            levels, opening = multiply_add(level, 1 / UNIT, levels), 0
            ending = lane_bits(load(closed, 0) == t + 1)
            while ending:
                lane, ending = lowest_bit(ending), ending & ending - 1
                state, best = best_last(end, n_labels, work, new + lane, LANES)
                scores[held[lane]] = sure_score(best, lane_at(centres, lane), lane_at(levels, lane))
                _trace(words, lane, firsts[lane], opened[lane], t + 1, state, states, path, sources)
        turn += SHORT_PERIOD


@inline
def _trace(
    words: Ints1,
    lane: int,
    first: int,
    opened: int,
    closed: int,
    state: int,
    states: int,
    path: OutInts1,
    sources: OutShorts1,
) -> None:
    """Write the path, and any backpointers, of the sequence that a lane held for these turns."""
    for t in range(closed - 1, opened - 1, -1):
        path[first + t], state = (
            state,
            source_in(item(words, t * LANES + lane & len(words) - 1), state),
        )
    for t in range(opened, closed if len(sources) else 0):
        word = item(words, t * LANES + lane & len(words) - 1)
        unpack_word(word, states, sources, (first + t) * states, (first + closed) * states)

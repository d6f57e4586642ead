"""The runners-up to Viterbi's path, read off its trellis in O(T) each."""

import numpy as np

from decoders.api.result import Result
from decoders.common.cost import Cost, Size
from decoders.factors.emission_scores import EmissionScores, in_order
from decoders.inference.arcs import arcs_of
from decoders.inference.n_best.ranking import Ranking, rank_paths
from decoders.inference.n_best.sidetracks import Trellis
from decoders.inference.paths import NO_DURATIONS, Alternative, alternatives
from decoders.inference.viterbi.recursion import plan_of
from decoders.inference.viterbi.sweep import Sweep
from decoders.simd.memory import padded

NO_BLOCK = in_order(np.empty((0, 0)))
# Fewer paths may exist than are asked for, so room for more than this is only made once it is full.
FIRST_CELLS = 2**24
GROWTH = 8


def ranked(sweep: Sweep, emissions: EmissionScores, best: Result, count: int) -> list[Alternative]:
    """Up to `count` paths. The sweep has kept its trellis, and `best` is its result."""
    trellis = _trellis(sweep, emissions, best)
    room = min(count, FIRST_CELLS // (emissions.steps + 8) + 1)
    while True:
        ranking = _empty_ranking(room, emissions.steps, best.segmentation is not None)
        found = rank_paths(trellis, best.score, ranking)
        if found < room or room == count:
            return alternatives(ranking.paths, ranking.segmentations, ranking.scores[:found])
        room = min(count, GROWTH * room)


def _trellis(sweep: Sweep, emissions: EmissionScores, best: Result) -> Trellis:
    factors = sweep.factors
    lengths = NO_DURATIONS if factors.durations is None else factors.durations.tables
    table, rows = emissions.whole() if len(lengths) else NO_BLOCK
    values = np.empty(padded(max(factors.n_states, lengths.shape[2])))
    return Trellis(
        sweep.trellis, sweep.choices, plan_of(factors).wide, best.path.item(-1),
        factors.start, factors.end, arcs_of(factors.transitions.transposed), lengths, table, rows,
        values,
    )  # fmt: skip


def _empty_ranking(count: int, steps: int, semi_markov: bool) -> Ranking:
    paths, segmentations = (np.empty((count, n), np.int64) for n in (steps, steps * semi_markov))
    regrets = np.empty((count, (steps << semi_markov) + 1))
    scores, next_scores = np.empty((2, count))
    forks, next_forks, heap = np.empty((3, count), np.int64)
    return Ranking(paths, segmentations, scores, regrets, forks, next_forks, next_scores, heap)


def cost(size: Size) -> Cost:
    """At worst no two paths ever join, and each weighs the options of all its decisions."""
    count = min(size.n_best, size.candidates)
    walking = count * size.steps * (200 + 10 * size.arcs // size.states + 30 * size.longest)
    tables = 8 * (size.cells + count * size.steps) * (2 if size.longest else 1)
    return Cost(walking, tables) + size.of_alternatives()

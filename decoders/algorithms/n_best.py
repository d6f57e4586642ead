"""The runners-up to Viterbi's path, read off its trellis in O(T) each."""

import numpy as np

from decoders.algorithms.sweep import Sweep
from decoders.factors.evidence import Evidence, in_order
from decoders.factors.paths import NO_LENGTHS, alternatives
from decoders.kernels.paths.ranking import Ranking, rank_paths
from decoders.kernels.paths.sidetracks import Trellis
from decoders.kernels.strips import padded
from decoders.result import Alternative, Result
from decoders.size import Cost, Size

NO_BLOCK = in_order(np.empty((0, 0)))
# Fewer paths may exist than are asked for, so room for more than this is only made once it is full.
FIRST_CELLS = 2**24
GROWTH = 8


def ranked(sweep: Sweep, evidence: Evidence, best: Result, count: int) -> list[Alternative]:
    """Up to `count` paths. The sweep has kept its trellis, and `best` is its result."""
    trellis = _trellis(sweep, evidence, best)
    room = min(count, FIRST_CELLS // (evidence.steps + 8) + 1)
    while True:
        ranking = _empty_ranking(room, evidence.steps, best.division is not None)
        found = rank_paths(trellis, best.score, ranking)
        if found < room or room == count:
            return alternatives(ranking.paths, ranking.divisions, ranking.scores[:found])
        room = min(count, GROWTH * room)


def _trellis(sweep: Sweep, evidence: Evidence, best: Result) -> Trellis:
    factors = sweep.factors
    lengths = NO_LENGTHS if factors.lengths is None else factors.lengths.tables
    table, rows = evidence.whole() if len(lengths) else NO_BLOCK
    values = np.empty(padded(max(factors.n_states, lengths.shape[2])))
    return Trellis(
        sweep.trellis, sweep.choices, factors.plan.wide, best.path.item(-1),
        factors.start, factors.end, factors.moves.transposed.arcs, lengths, table, rows,
        values,
    )  # fmt: skip


def _empty_ranking(count: int, steps: int, semi_markov: bool) -> Ranking:
    paths, divisions = (np.empty((count, n), np.int64) for n in (steps, steps * semi_markov))
    regrets = np.empty((count, (steps << semi_markov) + 1))
    scores, next_scores = np.empty((2, count))
    forks, next_forks, heap = np.empty((3, count), np.int64)
    return Ranking(paths, divisions, scores, regrets, forks, next_forks, next_scores, heap)


def cost(size: Size) -> Cost:
    """At worst no two paths ever join, and each weighs the options of all its decisions."""
    count = min(size.n_best, size.candidates)
    walking = count * size.steps * (200 + 10 * size.arcs // size.states + 30 * size.longest)
    tables = 8 * (size.cells + count * size.steps) * (2 if size.longest else 1)
    return Cost(walking, tables) + size.of_alternatives()

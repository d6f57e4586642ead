"""The n best paths, exactly, in one pass along each.

Every path but the best is the child of one that scores no less: it takes the next option at one of
the parent's decisions, its fork, and the best option at all decisions nearer to step 0. A child
only forks at or before its parent's fork, so each path has one parent. A heap holds the paths found
so far, keyed by the score of the best child that each has yet to yield.
"""

import math
from typing import NamedTuple

from decoders.inference.n_best.sidetracks import Trellis, best_option, locate, next_option
from decoders.simd.jit import Floats1, OutFloats1, OutFloats2, OutInts1, OutInts2, inline, kernel
from decoders.simd.lanes import item


class Ranking(NamedTuple):
    """A row or a cell for each path."""

    paths: OutInts2
    segmentations: OutInts2  # without columns, for a chain
    scores: OutFloats1
    regrets: OutFloats2  # of each decision up to the path's fork
    forks: OutInts1
    next_forks: OutInts1  # the fork of the path's next child
    next_scores: OutFloats1  # and that child's score
    heap: OutInts1


@kernel
def rank_paths(trellis: Trellis, best: float, ranking: Ranking) -> int:
    """Fill the ranking, best first. The number of paths is returned."""
    paths, segmentations, scores, regrets, forks, next_forks, next_scores, heap = ranking
    paths[0], regrets[0] = -1, math.inf
    fork, option, score = regrets.shape[1] - 1, trellis.last_state, best
    for n in range(len(scores)):
        if n:
            parent = heap[0]
            fork, score = next_forks[parent], next_scores[parent]
            if score == -math.inf:
                return n
            t, of_length = locate(trellis, fork)
            taken = segmentations[parent, t] if of_length else paths[parent, t - 1]
            option = next_option(trellis, fork, paths[parent], taken)[0]
            _copy(paths[parent], paths[n], paths.shape[1])
            _copy(segmentations[parent], segmentations[n], segmentations.shape[1])
            _copy(regrets[parent], regrets[n], fork)
        scores[n], forks[n] = score, fork
        _branch(trellis, fork, option, paths[n], segmentations[n], regrets[n])
        if n + 1 < len(scores):
            if n:
                _queue_next(ranking, parent, regrets[parent, fork], fork, 0, n)
            _queue_next(ranking, n, 0.0, -1, n, n + 1)
    return len(scores)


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
        regrets[decision] = next_option(trellis, decision, path, option)[1]
        t, of_length = locate(trellis, decision)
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
        option = best_option(trellis, decision, path)


@inline
def _queue_next(ranking: Ranking, n: int, floor: float, after: int, at: int, size: int) -> None:
    """Key path n by its best child beyond the one with the regret `floor` and the fork `after`."""
    regrets, least, fork = ranking.regrets[n], math.inf, 0
    for decision in range(1, ranking.forks[n] + 1):
        regret = item(regrets, decision)
        if regret < least and (regret > floor or (regret == floor and decision > after)):
            least, fork = regret, decision
    ranking.next_forks[n], ranking.next_scores[n] = fork, ranking.scores[n] - least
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

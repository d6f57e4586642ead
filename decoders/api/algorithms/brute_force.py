"""Scores every path, or every segmentation. It is a check on Viterbi, for small cases."""

from dataclasses import replace

import numpy as np

from decoders.api.algorithms.base import Algorithm
from decoders.api.algorithms.viterbi import no_path
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.common.stopping import may_stop
from decoders.errors import TooLarge
from decoders.factors.factors import Factors
from decoders.factors.transitions import SparseTransitions
from decoders.inference.brute_force import score_each
from decoders.inference.outliers import Parts
from decoders.inference.paths import alternatives, block_factors

MOST_CANDIDATES = 2**22
CANDIDATES_AT_A_TIME = 2**17


def _run(problem: Problem) -> Result:
    factors, steps = problem.factors, problem.emissions.steps
    labels, semi_markov = factors.n_labels, factors.durations is not None
    base = _choices(factors) + semi_markov
    count = labels * base ** min(steps - 1, 64)
    if count > MOST_CANDIDATES:
        raise TooLarge(
            f"'brute_force' would score {labels} × {base}^{steps - 1} candidates; "
            f"its fixed limit is {MOST_CANDIDATES:,}. Use 'viterbi', which is exact too.",
            path=("algorithm",),
        )
    *_, scores, best = _scored(problem, np.arange(count), rows=1)
    if best[1]:  # its huge part has swallowed the differences between it and its rivals
        scores = _scored(problem, np.arange(count), rows=1, baseline=best)[2]
    if scores.max() == -np.inf:
        raise no_path(factors, problem.emissions)
    numbers = scores.argmax(0, keepdims=True)
    if wanted := problem.query.n_best:
        possible = np.flatnonzero(scores > -np.inf)
        numbers = possible[np.argsort(-scores[possible], kind="stable")[:wanted]]
    paths, segmentations, scores, _ = _scored(problem, numbers, rows=len(numbers))
    result = Result(paths[0].copy(), scores.item(0), segmentations[0] if semi_markov else None)
    result.alternatives = alternatives(paths, segmentations, scores) if wanted else None
    return result


def _choices(factors: Factors) -> int:
    """The labels to try before a given one: all, unless no arc leads back or far ahead."""
    transitions = factors.transitions
    if isinstance(transitions, SparseTransitions) and not factors.second_order:
        ahead = transitions.targets - transitions.sources
        if (ahead >= 0).all():
            return int(ahead.max(initial=0)) + 1
    return factors.n_labels


def _scored(
    problem: Problem, numbers: Ints, rows: int, baseline: Parts = (0.0, 0.0, 0.0)
) -> tuple[Ints, Ints, Floats, Parts]:
    """The paths, segmentations and scores of the candidates with these numbers; and the best."""
    factors, steps = problem.factors, problem.emissions.steps
    paths = np.empty((rows, steps), np.int64)
    segmentations = np.empty((rows, steps if factors.durations else 0), np.int64)
    scores = np.empty(len(numbers))
    whole = replace(factors, transitions=factors.transitions.block(0, steps))
    block = block_factors(0, whole, *problem.emissions.whole())
    best = (-np.inf, 0.0, 0.0)
    for first in range(0, len(numbers), CANDIDATES_AT_A_TIME):
        may_stop()
        some = slice(first, first + CANDIDATES_AT_A_TIME)
        spelled = some if rows > 1 else slice(1)
        best = score_each(
            block, problem.offsets, factors.n_labels, _choices(factors), numbers[some],
            paths[spelled], segmentations[spelled], np.empty(steps), np.array([baseline, best]),
            scores[some],
        )  # fmt: skip
    return paths, segmentations, scores, best


def _cost(size: Size) -> Cost:
    count = min(size.candidates, MOST_CANDIDATES)
    # Many steps are only let through where there is one state, and so one candidate.
    steps = max(count * min(size.steps, MOST_CANDIDATES.bit_length()), 2 * size.steps)
    scoring = Cost(200 * steps, 24 * count + 8 * size.cells + 32 * size.steps, size.steps)
    sorting = Cost(1500 * count, 32 * count) if size.n_best else Cost()
    return scoring + sorting + size.of_alternatives(MOST_CANDIDATES)


ALGORITHM = Algorithm(_run, _cost, ranks=True)

"""Scores every path, or every division into segments. It is a check on Viterbi, for small cases."""

import numpy as np

from decoders.api.algorithms.base import Algorithm
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.errors import TooLarge
from decoders.inference.arcs import arcs_of
from decoders.inference.brute_force import score_each
from decoders.inference.paths import NO_DURATIONS, Alternative, alternatives
from decoders.inference.viterbi.sweep import no_path

MOST_CANDIDATES = 2**22


def _run(problem: Problem) -> Result:
    factors, steps = problem.factors, problem.emissions.steps
    labels, semi_markov = factors.n_labels, factors.durations is not None
    count = Size(steps, labels, 0, semi_markov, 0).candidates
    if count > MOST_CANDIDATES:
        raise TooLarge(
            f"'brute_force' would score {labels} × {labels + semi_markov}^{steps - 1} candidates; "
            f"its fixed limit is {MOST_CANDIDATES:,}. Use 'viterbi', which is exact too.",
            path=("algorithm",),
        )
    scores = problem.shared["brute_force"] = _scored(problem, np.arange(count), rows=1)[2]
    if scores.max() == -np.inf:
        raise no_path(factors, problem.emissions)
    paths, segmentations, best = _scored(problem, np.array([scores.argmax()]), rows=1)
    return Result(paths[0], best.item(), segmentations[0] if semi_markov else None)


def _rank(problem: Problem, result: Result) -> list[Alternative]:
    scores = problem.shared["brute_force"]
    possible = np.flatnonzero(scores > -np.inf)
    numbers = possible[np.argsort(-scores[possible], kind="stable")[: problem.options.n_best]]
    return alternatives(*_scored(problem, numbers, rows=len(numbers)))


def _scored(problem: Problem, numbers: Ints, rows: int) -> tuple[Ints, Ints, Floats]:
    """The paths, divisions and scores of the candidates with these numbers."""
    factors, steps = problem.factors, problem.emissions.steps
    lengths = NO_DURATIONS if factors.durations is None else factors.durations.tables
    paths = np.empty((rows, steps), np.int64)
    segmentations = np.empty((rows, steps if len(lengths) else 0), np.int64)
    scores = np.empty(len(numbers))
    score_each(
        factors.start, factors.end, arcs_of(factors.transitions), lengths,
        *problem.emissions.whole(),
        factors.n_labels, numbers, paths, segmentations, np.empty(steps), scores,
    )  # fmt: skip
    return paths, segmentations, scores


def _cost(size: Size) -> Cost:
    count = min(size.candidates, MOST_CANDIDATES)
    # Many steps are only let through where there is one state, and so one candidate.
    steps = max(count * min(size.steps, MOST_CANDIDATES.bit_length()), 2 * size.steps)
    scoring = Cost(80 * steps, 16 * count + 8 * size.cells + 32 * size.steps, size.steps)
    sorting = Cost(1500 * count, 32 * count) if size.n_best else Cost()
    return scoring + sorting + size.of_alternatives(MOST_CANDIDATES)


ALGORITHM = Algorithm(_run, _cost, _rank)

"""The likeliest state of each step alone. The path that they make may be impossible."""

import numpy as np

from decoders.api import posteriors as posterior
from decoders.api.algorithms import viterbi
from decoders.api.algorithms.base import Algorithm
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.errors import NoPath
from decoders.inference import paths


def _run(problem: Problem) -> Result:
    require_path(problem)
    factors, labels = problem.factors, posterior.marginals_of(problem).argmax(axis=1)
    if factors.second_order:
        return scored(problem, np.append(factors.n_labels, labels[:-1]) * factors.n_labels + labels)
    return scored(problem, labels)


def require_path(problem: Problem) -> None:
    if not problem.posteriors.possible[0]:
        raise viterbi.no_path(problem.factors, problem.emissions)


def scored(problem: Problem, path: Ints) -> Result:
    """The result for a path over the factors' states; if semi-Markov, with its best division."""
    factors, emissions = problem.factors, problem.emissions
    if factors.durations is None:
        totals = paths.step_scores(factors, emissions, path)
    else:

        def pin(steps: range, table: Floats) -> Floats:
            on_path = path[steps.start : steps.stop, None] == np.arange(factors.n_states)
            return np.where(on_path, table, -np.inf)

        try:
            return viterbi.best_path(factors, emissions.changed(pin, factors.n_states))
        except NoPath:
            totals = _totals_by_runs(problem, path, factors.durations.longest)
    result = Result(path, totals.item(-1))
    result.step_scores = totals if "step_scores" in problem.query.include else None
    return result


def _totals_by_runs(problem: Problem, path: Ints, longest: int) -> Floats:
    """The running totals of a path that has no possible division, with its runs as segments."""
    runs = paths.segments(path)
    lengths = np.zeros(len(path), np.int64)
    lengths[runs.end - 1] = runs.end - runs.start
    totals = paths.step_scores(problem.factors, problem.emissions, path, lengths.clip(max=longest))
    impossible = lengths > longest
    if problem.tags:
        impossible[1:] |= ~problem.tags.may_follow(path[:-1], path[1:])
    return np.where(np.logical_or.accumulate(impossible), -np.inf, totals)


def cost(size: Size) -> Cost:
    dividing = viterbi.cost(size) + Cost(2 * size.pass_operations, 48 * size.steps)
    return posterior.cost(size, 4, 4, 12) + dividing


ALGORITHM = Algorithm(_run, cost, outputs=("marginals",))

"""The parts of a result that sum over all paths."""

import math

import numpy as np

from decoders.answers.base import Answer
from decoders.problem import Problem
from decoders.result import Result
from decoders.size import Cost
from decoders.sums import spans
from decoders.sums.posterior import backward_of, by_label, cost, forward_of, marginals_of


def _log_likelihood(problem: Problem, result: Result) -> None:
    result.log_likelihood = forward_of(problem).log_likelihoods.item()


def _marginals(problem: Problem, result: Result) -> None:
    result.marginals = marginals_of(problem)


def _filtered(problem: Problem, result: Result) -> None:
    result.filtered = by_label(problem.factors, forward_of(problem).filtered())


def _confidence(problem: Problem, result: Result) -> None:
    backward, path = backward_of(problem), problem.factors.labels(result.path)
    result.confidence = marginals_of(problem)[np.arange(len(path)), path]
    shortfall = backward.forward.log_likelihoods.item() - result.score
    result.path_probability = math.exp(-max(shortfall, 0.0))
    if result.segments is not None:
        rated = spans.of_segments(backward, result.segments)
        result.segments = result.segments._replace(probability=rated)
    if result.entities is not None and problem.tags:
        rated = spans.of_entities(backward, problem.tags, path, result.entities)
        result.entities = result.entities._replace(probability=rated)


LOG_LIKELIHOOD = Answer(_log_likelihood, lambda size: cost(size, 1, 0))
MARGINALS = Answer(_marginals, lambda size: cost(size, 3, 4) + Cost(response_numbers=size.cells))
FILTERED = Answer(_filtered, lambda size: cost(size, 1, 4) + Cost(response_numbers=size.cells))
CONFIDENCE = Answer(
    _confidence,
    lambda size: cost(size, 4, 7) + Cost(2000 * size.steps, 64 * size.steps, 3 * size.steps),
)

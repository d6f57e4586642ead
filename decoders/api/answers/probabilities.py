"""The parts of a result that sum over all paths."""

import math
from dataclasses import replace

import numpy as np

from decoders.api.answers.base import Answer
from decoders.api.posteriors import by_label, cost, marginals_of
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost
from decoders.inference.forward_backward import spans


def _log_likelihood(problem: Problem, result: Result) -> None:
    result.log_likelihood = problem.by_sequence(problem.posteriors.log_likelihoods)


def _marginals(problem: Problem, result: Result) -> None:
    result.marginals = marginals_of(problem)


def _filtered(problem: Problem, result: Result) -> None:
    result.filtered = by_label(problem.factors, problem.posteriors.filtered)


def _confidence(problem: Problem, result: Result) -> None:
    backward, path = problem.posteriors.backward, problem.factors.labels(result.path)
    result.confidence = marginals_of(problem)[np.arange(len(path)), path]
    shortfall = backward.forward.log_likelihoods.item() - result.score
    result.path_probability = math.exp(-max(shortfall, 0.0))
    if result.segments is not None:
        rated = spans.of_segments(backward, result.segments)
        result.segments = replace(result.segments, probability=rated)
    if result.entities is not None and problem.tags:
        rated = spans.of_entities(backward, problem.tags, path, result.entities)
        result.entities = replace(result.entities, probability=rated)


LOG_LIKELIHOOD = Answer(_log_likelihood, lambda size: cost(size, 1, 0), batches=True)
MARGINALS = Answer(
    _marginals,
    lambda size: cost(size, 3, 4) + Cost(response_numbers=size.cells),
    ("marginals",),
    batches=True,
)
FILTERED = Answer(
    _filtered,
    lambda size: cost(size, 1, 4) + Cost(response_numbers=size.cells),
    ("filtered",),
    batches=True,
)
CONFIDENCE = Answer(
    _confidence,
    lambda size: cost(size, 4, 7) + Cost(2000 * size.steps, 64 * size.steps, 3 * size.steps),
    ("confidence",),
)

"""The parts of a result that sum over all paths."""

from dataclasses import replace

import numpy as np

from decoders.api.answers.base import Answer
from decoders.api.posteriors import cost, marginals_of
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost
from decoders.inference import paths
from decoders.inference.forward_backward import Runs, by_label


def _log_likelihood(problem: Problem, result: Result) -> None:
    result.log_likelihood = problem.by_sequence(problem.posteriors.log_likelihoods)


def _marginals(problem: Problem, result: Result) -> None:
    result.marginals = marginals_of(problem)


def _filtered(problem: Problem, result: Result) -> None:
    result.filtered = by_label(problem.factors, problem.posteriors.filtered)


def _confidence(problem: Problem, result: Result) -> None:
    factors, segments, entities = problem.factors, result.segments, result.entities
    if segments is None and factors.durations:
        segments = paths.segments(result.path, result.segmentation, problem.offsets)
    runs = None
    if entities is not None and (tags := problem.tags):
        labels = factors.labels(np.arange(factors.n_states))
        by_state = (
            part[labels].astype(np.int64)
            for part in (tags.label_numbers, tags.opens, tags.continues)
        )
        kinds = tags.label_numbers[factors.labels(result.path[entities.start])]
        runs = Runs._make([*by_state, kinds, entities.start, entities.end])
    found = problem.posteriors.along(result.path, segments, runs)
    result.confidence = found.steps
    result.path_probability = problem.by_sequence(found.paths)
    if result.segments is not None:
        result.segments = replace(result.segments, probability=found.segments)
    if entities is not None:
        result.entities = replace(entities, probability=found.entities)


LOG_LIKELIHOOD = Answer(_log_likelihood, lambda size: cost(size, 1, 0), batches=True)
MARGINALS = Answer(
    _marginals,
    lambda size: cost(size, 4, 4, 12) + Cost(response_numbers=size.cells),
    ("marginals",),
    batches=True,
)
FILTERED = Answer(
    _filtered,
    lambda size: cost(size, 1, 5) + Cost(response_numbers=size.cells),
    ("filtered",),
    batches=True,
)
CONFIDENCE = Answer(
    _confidence,
    lambda size: cost(size, 5, 0, 40) + Cost(2000 * size.steps, 64 * size.steps, 3 * size.steps),
    ("confidence",),
    batches=True,
)

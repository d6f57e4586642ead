"""The parts of a result that need only the path."""

import numpy as np

from decoders.api.answers.base import Answer
from decoders.api.problem import Problem
from decoders.api.result import Entities, Result
from decoders.common.arrays import Ints
from decoders.common.cost import Cost
from decoders.errors import Unsupported
from decoders.inference import paths
from decoders.model.tagging import Tags


def _step_scores(problem: Problem, result: Result) -> None:
    if result.step_scores is None:
        result.step_scores = paths.step_scores(
            problem.factors, problem.emissions, result.path, result.segmentation, problem.offsets
        )
        # The last total is the score, which Viterbi may have added up in another order.
        if len(problem.offsets) == 2:
            result.step_scores[-1:] = result.score
        else:
            filled = np.diff(problem.offsets) > 0
            result.step_scores[problem.offsets[1:][filled] - 1] = np.array(result.score)[filled]


def _segments(problem: Problem, result: Result) -> None:
    result.segments = paths.segments(
        problem.factors.labels(result.path), result.segmentation, problem.offsets
    )


def _entities(problem: Problem, result: Result) -> None:
    path = problem.factors.labels(result.path)
    result.entities = entities_of(problem.tags, path, problem.offsets)


def entities_of(tags: Tags | None, path: Ints, offsets: Ints) -> Entities:
    if tags is None:
        detail = "Entities need a model with a 'tag_scheme'; add one, or leave 'entities' out."
        raise Unsupported(detail, path=("include",))
    start, end = tags.spans(path, offsets)
    labels = np.array(tags.labels, object)[path[start]]
    return Entities(labels.tolist(), start, end)


STEP_SCORES = Answer(
    _step_scores, lambda size: Cost(50 * size.steps, 8 * size.steps, size.steps), batches=True
)
SEGMENTS = Answer(
    _segments, lambda size: Cost(50 * size.steps, 32 * size.steps, 4 * size.steps), batches=True
)
ENTITIES = Answer(  # with `confidence`, those of a semi-Markov model need whole tables
    _entities,
    lambda size: (
        SEGMENTS.cost(size) + Cost(bytes=160 * size.steps * (size.states + 2) * bool(size.longest))
    ),
    ("entities",),
    batches=True,
)

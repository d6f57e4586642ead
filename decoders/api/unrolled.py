"""The parts of a result that a transcript and a lattice of candidates fill in the same way."""

import math
from dataclasses import replace

import numpy as np

from decoders.api.algorithms.viterbi import lost_at
from decoders.api.answers.along_path import entities_of
from decoders.api.problem import Query
from decoders.api.result import Result
from decoders.common.arrays import Ints
from decoders.inference.unrolled import Unrolled
from decoders.model.tagging import Tags

PARTS = frozenset(
    {"step_scores", "segments", "entities", "log_likelihood", "marginals", "confidence"}
)


def rates_entities(query: Query) -> bool:
    """Whether entities need their probabilities, which only the passes over all states give."""
    return "entities" in query.include and "confidence" in query.include


def best_path(unrolled: Unrolled) -> tuple[Ints, float]:
    path, score = unrolled.best_path()
    if score == -math.inf:
        raise lost_at(unrolled.first_unreachable(), unrolled.steps)
    return path, score


def result_of(
    unrolled: Unrolled, path: Ints, score: float, query: Query, tags: Tags | None
) -> Result:
    """The result for a path over the unrolled states, with those of `PARTS` that are asked for."""
    result, include = Result(unrolled.labels[path], score), query.include
    result.algorithm, result.include = query.algorithm, include
    if "step_scores" in include:
        result.step_scores = unrolled.step_scores(path)
    if "segments" in include:
        result.segments = unrolled.segments(path)
    if "entities" in include:
        result.entities = entities_of(tags, result.path, np.array((0, len(path))))
    smoothed = None
    if "marginals" in include or "confidence" in include:
        smoothed = unrolled.smoothed(path, "marginals" in include)
        result.marginals = smoothed.marginals
    if "log_likelihood" in include:
        result.log_likelihood = smoothed.log_likelihood if smoothed else unrolled.log_likelihood()
    if smoothed and "confidence" in include:
        result.confidence = smoothed.confidence
        result.path_probability = smoothed.path_probability
        if result.segments is not None:
            result.segments = replace(result.segments, probability=smoothed.segments)
    return result

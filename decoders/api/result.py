"""What a decoding returns. Fields carry the names used over HTTP; states are indices."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.common.records import Records
from decoders.inference.paths import Alternative, Spans


class Entity(NamedTuple):
    label: str
    start: int
    end: int
    probability: float | None


@dataclass(frozen=True, eq=False)
class Entities(Records[Entity]):
    """Entities, as columns. Entity n holds the steps from `start[n]` up to `end[n]`."""

    row = Entity

    label: list[str]
    start: Ints
    end: Ints
    probability: Floats | None = None  # that exactly this entity occurs, with these bounds


class Result:
    """A path and its score. Every other part is None unless it was asked for and applies."""

    algorithm: str = "viterbi"
    include: tuple[str, ...] = ()  # the parts that were asked for
    path: Ints
    score: float  # the log of the product of all factors along the path
    # For semi-Markov kinds: each segment's length at its last step, and 0 at the other steps.
    segmentation: Ints | None = None

    step_scores: Floats | None = None
    backpointers: Array | None = None
    durations: Array | None = None
    trellis: Floats | None = None
    terms: Floats | None = None
    segments: Spans | None = None
    entities: Entities | None = None
    alternatives: list[Alternative] | None = None

    log_likelihood: float | None = None  # log of the sum over all paths
    marginals: Floats | None = None  # P(state at t | all steps)
    filtered: Floats | None = None  # P(state at t | steps 0…t)
    confidence: Floats | None = None  # the marginal of each chosen state
    path_probability: float | None = None
    step_log_likelihoods: Floats | None = None  # ln p(observation at t | steps before t)
    predicted: Floats | None = None  # each numeric feature's mean, given the steps before
    residuals: Floats | None = None  # each value's normal quantile under that prediction
    missing_covariates: int | None = None  # the moves for which a covariate took its centre

    def __init__(self, path: Ints, score: float, segmentation: Ints | None = None) -> None:
        self.path, self.score, self.segmentation = path, score, segmentation

    @property
    def feasible(self) -> bool:
        """Whether the model allows the path. Only `posterior` returns one that it does not."""
        return self.score > float("-inf")

    def __repr__(self) -> str:
        return f"<Result of {len(self.path)} steps, score {self.score:.6g}>"


def split(joined: Result, offsets: Ints) -> list[Result]:
    """The results of a batch, from one that holds its sequences end to end.

    There, an array has a row for each step, and a list a number for each sequence.
    """
    parts: dict[str, Any] = dict(vars(joined))
    bounds, path = offsets.tolist(), parts.pop("path")
    spans = zip(bounds, bounds[1:], parts.pop("score"), strict=False)
    results = [Result(path[first:stop], score) for first, stop, score in spans]
    for name, whole in parts.items():
        if isinstance(whole, np.ndarray):
            pieces = [whole[first:stop] for first, stop in pairwise(bounds)]
        elif isinstance(whole, Spans | Entities):
            pieces = _by_sequence(whole, offsets)
        elif whole == getattr(Result, name):  # the default
            continue
        else:
            pieces = whole if isinstance(whole, list) else [whole] * len(results)
        for result, piece in zip(results, pieces, strict=True):
            setattr(result, name, piece)
    return results


def _by_sequence(spans: Spans | Entities, offsets: Ints) -> list[Any]:
    firsts = spans.start.searchsorted(offsets)
    shift = offsets[:-1].repeat(np.diff(firsts))
    own = replace(spans, start=spans.start - shift, end=spans.end - shift)
    return [own[first:stop] for first, stop in pairwise(firsts.tolist())]

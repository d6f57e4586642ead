"""One sequence whose passes visit only some states at each step, and so need no table of them all.

A transcript and a lattice of candidates are both so. Their paths are over states of their own, and
`labels` maps those back to the model's.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.inference.paths import Spans


class PathPosterior(NamedTuple):
    """What forward-backward says of one path."""

    log_likelihood: float
    marginals: Floats | None  # T×Q, over the model's states
    confidence: Floats  # T: the marginal of the path's state
    path_probability: float
    segments: Floats  # for each of the path's segments, the probability of just those bounds


class Unrolled(ABC):
    steps: int
    labels: Ints

    @abstractmethod
    def best_path(self) -> tuple[Ints, float]:
        """Viterbi's path and score. Where the score is minus infinity, the path means nothing."""

    @abstractmethod
    def first_unreachable(self) -> int:
        """For a sequence that has no path: the first step that none reaches, or T if none ends."""

    @abstractmethod
    def step_scores(self, path: Ints) -> Floats:
        """The running totals of the factors along a path."""

    @abstractmethod
    def segments(self, path: Ints) -> Spans:
        """The segments of a path, with the model's states."""

    @abstractmethod
    def log_likelihood(self) -> float:
        """The logarithm of the sum over all paths."""

    @abstractmethod
    def smoothed(self, path: Ints, marginals: bool) -> PathPosterior:
        """The posterior of a sequence that has a path. The T×Q table is only made if asked for."""


def running_totals(terms: Floats, end: float) -> Floats:
    """From each step's transition and emission, T×2, in Viterbi's order; `end` counts last."""
    with np.errstate(over="ignore"):
        totals = terms.reshape(-1).cumsum()[1::2].copy()
        totals[-1] += end
    return totals

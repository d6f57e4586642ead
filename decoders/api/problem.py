"""What every algorithm and answer is given: sequences as log factors, and what is asked of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import Output, Posteriors, forward_backward
from decoders.model.model import Model
from decoders.model.tagging import Tags


class Query(NamedTuple):
    """The options, with their defaults filled in for one kind of model."""

    algorithm: str
    include: tuple[str, ...]  # in the order in which the parts are filled
    n_best: int | None
    arc_weights: str
    outputs: frozenset[Output]  # what the algorithm and the parts need of forward-backward


@dataclass(slots=True)
class Problem:
    factors: Factors
    emissions: EmissionScores
    query: Query
    tags: Tags | None
    offsets: Ints  # sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`
    source: tuple[Model, Any] | None = None  # the model, and the data that it has read
    threads: int | None = 1  # for a long sequence; None stands for one on each core
    _posteriors: Posteriors | None = None

    @property
    def posteriors(self) -> Posteriors:
        """The sums over all paths, which are computed once."""
        if self._posteriors is None:
            self._posteriors = forward_backward(
                self.factors, self.emissions, self.offsets, self.query.outputs, None, self.threads
            )
        return self._posteriors

    def by_sequence(self, numbers: Floats | Ints) -> Any:
        """A number for each sequence, as a result holds them: a list, unless there is only one."""
        return numbers.item() if len(numbers) == 1 else numbers.tolist()

    def missing_covariates(self) -> Any:
        """For each sequence, the moves for which a covariate took its centre, if any has one."""
        if self.source is None or (slopes := self.source[0].transition_slopes) is None:
            return None
        gaps = slopes.gaps(self.source[1], self.offsets)
        return self.by_sequence(np.diff(gaps.searchsorted(self.offsets)))

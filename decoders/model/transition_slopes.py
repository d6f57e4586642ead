"""Transitions that depend on covariates. Those of step t govern the move into step t."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from decoders.common.arrays import Floats, Ints, log
from decoders.errors import DOCUMENT
from decoders.factors.transitions import StepTransitions, Transitions
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.fields import SLOPE
from decoders.model.emissions.regression import log_probabilities
from decoders.model.emissions.table import Readings, TableScorer
from decoders.model.observations.covariates import EMITTED_LATER, Covariate, Covariates
from decoders.model.tables.reader import Reader
from decoders.model.tagging import Tags
from decoders.simd.vector import LANES


@dataclass(frozen=True)
class TransitionSlopes:
    """a[t][i] = weights[i] + slopes[i]·x, or for an `hmm` its log softmax; plus offsets."""

    emission: TableScorer  # it reads the covariates along with the observations
    covariates: Covariates
    weights: Floats  # Q×Q
    slopes: Floats  # Q×Q×C
    offsets: Floats  # Q×Q: minus infinity where tags forbid, and the share that `final` leaves
    generative: bool

    @classmethod
    def read(
        cls,
        covariates: Covariates,
        slopes: object,
        emission: Scorer,
        transitions: Transitions,
        exits: Floats,
        tags: Tags | None,
        reader: Reader,
    ) -> Self:
        if not emission.columns:
            raise DOCUMENT.at("emission").refuse(
                "Name the emission's 'features' (for scores, the 'states'): a model with "
                "covariates reads its columns by name."
            )
        scorer, states = TableScorer.of(emission, covariates), np.arange(q := reader.states.size)
        reader.limits.check("dense_states", q, "The number of states with a full matrix is")
        reader.reserve(4 * LANES * q * q)
        axes = [reader.states, reader.states, covariates.axis]
        table = reader.table("transition_slopes", slopes, axes, SLOPE)
        weights, offsets = np.full((q, q), -np.inf), np.zeros((q, q))
        weights[transitions.sources, transitions.targets] = transitions.weights
        if reader.generative:
            covariates.refuse_unlagged(scorer.modelled, EMITTED_LATER)
            sums = np.exp(weights).sum(axis=1)
            shared = np.abs(sums + exits - 1) < np.abs(sums - 1)
            offsets += log(np.where(shared, np.maximum(1 - exits, 0.0), 1.0))[:, None]
        if tags:
            offsets[~tags.may_follow(states[:, None], states)] = -np.inf
        return cls(scorer, covariates, weights, table, offsets, reader.generative)

    def matrices(self, data: Readings) -> Floats:
        """T×Q×Q: the log factors into each step. A covariate that is missing takes its centre."""
        x = self.emission.reader.values(self.covariates, data.arrays)
        x[np.isnan(x)] = 0.0
        if self.generative:
            matrices = log_probabilities(self.weights, self.slopes, x)
        else:
            matrices = np.tile(self.weights, (x.shape[1], 1, 1))
            for slopes, values in zip(np.moveaxis(self.slopes, 2, 0), x, strict=True):
                matrices += values[:, None, None] * slopes  # in one order, wherever a block ends
        return matrices + self.offsets if self.offsets.any() else matrices

    def along(self, data: Readings, steps: int) -> StepTransitions:
        def into(first: int, stop: int) -> Floats:
            return self.matrices(data[first:stop])

        return StepTransitions(len(self.weights), steps, into)

    @property
    def fed_back(self) -> list[Covariate]:
        """The covariates that come from the model's own features."""
        return [term for term in self.covariates.terms if term.column in self.emission.modelled]

    def gaps(self, data: Readings, offsets: Ints, terms: Sequence[Covariate] | None = None) -> Ints:
        """The steps, but for each sequence's first, at which one of these covariates is missing."""
        missing = np.zeros(len(data) + 1, bool)
        for source in {term.source for term in (self.covariates.terms if terms is None else terms)}:
            missing[:-1] |= np.isnan(data.arrays[source])
        missing[offsets] = False
        return np.flatnonzero(missing)

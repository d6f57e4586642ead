"""A mixture of normal laws for each state."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import Floats, log
from decoders.common.schema import Names, OptionalTable, Table
from decoders.factors.emission_scores import block_steps
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.clustering import SAMPLE, clusters
from decoders.model.emissions.estimation import (
    Estimator,
    Shares,
    Training,
    distributions,
    free_entries,
    log_dirichlet,
)
from decoders.model.emissions.gaussian import GaussianScorer
from decoders.model.emissions.normal import NormalScorer, read_normals
from decoders.model.emissions.normal_fitting import NormalEstimator
from decoders.model.kernels.moments import split_by_scores
from decoders.model.tables.reader import Reader
from decoders.simd.vector import LANES


class GaussianMixture(Emission):
    """An observation is N numbers, from one of the state's K components."""

    type: Literal["gaussian_mixture"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    weights: Table = Field(description="Q×K: each state's distribution over its components.")
    means: Table = Field(description="Q×K×N.")
    variances: OptionalTable = Field(None, description="Q×K×N, for independent features.")
    covariances: OptionalTable = Field(None, description="Q×K×N×N, in place of `variances`.")

    def prepare(self, reader: Reader) -> Scorer:
        axes = [reader.states, reader.axis("component", None, [self.weights, self.means])]
        weights = reader.distributions("weights", self.weights, axes)
        rows, means, spreads = read_normals(self, axes, reader)
        return GaussianMixtureScorer(rows, weights, means, spreads)

    @classmethod
    def estimator(cls, training: Training) -> Estimator:
        return GaussianMixtureEstimator(training)


class GaussianMixtureScorer(NormalScorer):
    type = "gaussian_mixture"


class GaussianMixtureEstimator(NormalEstimator):
    def __init__(self, training: Training) -> None:
        self.start = training.start
        self.components = self.start.weights.shape[1] if self.start else training.request.components
        training.keep("components", self.components)
        super().__init__(training, self.components)
        shared_among = training.states.size if training.labels is None else 1
        training.reserve_steps(shared_among * self.components)
        self.exact, self.present = False, ~np.isnan(self.data).all(axis=1)

    def estimate(self, shares: Shares, previous: Any, random: np.random.Generator) -> Scorer:
        old = previous or self._first_guess(shares, random)
        means, spreads = (a.reshape(-1, *a.shape[2:]) for a in (old.means, old.spreads))
        parts = self._split(shares, old.weights, GaussianScorer(self.rows, means, spreads))
        weights = distributions(
            parts.totals().reshape(old.weights.shape), self.pseudocount, old.weights
        )
        return self._scorer(weights, *self.improve(parts, means, spreads))

    def _split(self, shares: Shares, weights: Floats, components: Scorer) -> Shares:
        """Each state's share of a step, split by the posterior of its components."""
        steps, span = shares.weights.shape
        parts, size = np.empty((steps, span, self.components)), block_steps(weights.size)
        for first in range(0, steps, size):
            block = slice(first, first + size)
            scores = components.score(self.data[block])[0].reshape(-1, *weights.shape)
            scores += log(weights)
            if span < len(weights):
                scores = scores[np.arange(len(scores)), shares.firsts[block]]
            parts[block] = scores.reshape(-1, span, self.components)
        present = shares.weights * self.present[:, None]
        split_by_scores(
            present.ravel(), parts.reshape(-1, self.components), np.empty(LANES * self.components)
        )
        return Shares(shares.firsts * self.components, parts.reshape(steps, -1), weights.size)

    def _first_guess(self, shares: Shares, random: np.random.Generator) -> "GaussianMixtureScorer":
        """Each state's components, from the clusters of a sample of its steps."""
        count, laws = self.components, []
        for state in range(shares.n_states):
            chances = shares.of(state) + 1e-100
            sample = self.data[random.choice(len(chances), SAMPLE, p=chances / chances.sum())]
            # Each component takes a little of the whole sample, so that none starts on one point.
            weights = (clusters(sample, count, 10, random)[:, None] == np.arange(count)) + 0.01
            floors = self.floors[state * count]
            laws.append(self.guess(Shares.of_marginals(weights), sample, floors))
        means, spreads = map(np.concatenate, zip(*laws, strict=True))
        return self._scorer(np.full((shares.n_states, count), 1 / count), means, spreads)

    def _scorer(self, weights: Floats, means: Floats, spreads: Floats) -> "GaussianMixtureScorer":
        by_state = (a.reshape(*weights.shape, *a.shape[1:]) for a in (means, spreads))
        return GaussianMixtureScorer(self.rows, weights, *by_state)

    def document(self, scorer: NormalScorer) -> dict[str, Any]:
        return {"weights": scorer.weights} | self.fields(scorer.means, scorer.spreads)

    def count(self, scorer: NormalScorer) -> int:
        free = free_entries(self.start.weights if self.start else scorer.weights >= 0)
        return super().count(scorer) + free

    def log_prior(self, scorer: NormalScorer) -> float:
        return log_dirichlet(scorer.weights, self.pseudocount)

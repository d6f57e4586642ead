"""A mixture of normal laws for each state."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import Floats, log
from decoders.common.schema import Names, OptionalTable, Table
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import block_steps
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.clustering import SAMPLE, clustering_operations, clusters
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    distributions,
    log_dirichlet,
)
from decoders.model.emissions.normal import NormalScorer, read_normals
from decoders.model.emissions.normal_fitting import NormalEstimator
from decoders.model.families.gaussian import GaussianScorer
from decoders.model.kernels.moments import split_by_scores
from decoders.model.kernels.tiles import workspace
from decoders.model.tables.reader import Reader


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
    def estimator(cls, context: FitContext) -> Estimator:
        return GaussianMixtureEstimator(context)


class GaussianMixtureScorer(NormalScorer):
    type = "gaussian_mixture"


class GaussianMixtureEstimator(NormalEstimator):
    simplices = ("weights",)

    def __init__(self, context: FitContext) -> None:
        start, self.out_of_time = context.start, context.out_of_time
        self.random = np.random.default_rng(context.seed)
        self.components = start.weights.shape[1] if start else context.options.components
        context.keep("components", self.components)
        super().__init__(context, self.components)
        shared_among = context.states.size if context.labels is None else 1
        context.reserve_steps(shared_among * self.components)
        self.sampled = min(SAMPLE, 4 * len(self.data))  # draws that find nearly every step
        each = clustering_operations(self.sampled, self.components, self.data.shape[1])
        context.admit_work(each + 200 * len(self.data) * shared_among * self.components)
        self.exact, self.present = False, ~np.isnan(self.data).all(axis=1)

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        old = previous or self._first_guess(gamma)
        means, spreads = (a.reshape(-1, *a.shape[2:]) for a in (old.means, old.spreads))
        parts = self._split(gamma, old.weights, GaussianScorer(self.rows, means, spreads))
        weights = distributions(
            parts.totals().reshape(old.weights.shape), self.pseudocount, old.weights
        )
        return self._scorer(weights, *self.improve(parts, means, spreads))

    def _split(
        self, gamma: Responsibilities, weights: Floats, components: Scorer
    ) -> Responsibilities:
        """Each state's share of a step, split by the posterior of its components."""
        steps, span = gamma.weights.shape
        parts, size = np.empty((steps, span, self.components)), block_steps(weights.size)
        for first in range(0, steps, size):
            may_stop()
            block = slice(first, first + size)
            scores = components.score(self.data[block])[0].reshape(-1, *weights.shape)
            scores += log(weights)
            if span < len(weights):
                scores = scores[np.arange(len(scores)), gamma.firsts[block]]
            parts[block] = scores.reshape(-1, span, self.components)
        present = gamma.weights * self.present[:, None]
        split_by_scores(
            present.ravel(), parts.reshape(-1, self.components), workspace(self.components)
        )
        firsts = gamma.firsts * self.components
        return Responsibilities(firsts, parts.reshape(steps, -1), weights.size)

    def _first_guess(self, gamma: Responsibilities) -> "GaussianMixtureScorer":
        """Each state's components, from the clusters of a sample of its steps.

        Once time is up, the remaining states take a random step for each component.
        """
        count, random = self.components, self.random
        laws: list[tuple[Floats, Floats]] = []
        for state in range(gamma.n_states):
            chances, hurried = gamma.of(state) + 1e-100, state > 0 and self.out_of_time()
            size = count if hurried else self.sampled
            sample = self.data[random.choice(len(chances), size, p=chances / chances.sum())]
            own = slice(state * count, (state + 1) * count)
            if hurried:
                steps = Responsibilities.of_labels(np.arange(count), count)
                laws.append((self.guess(steps, sample, own)[0], laws[0][1]))
                continue
            # Each component takes a little of the whole sample, so that none starts on one point.
            weights = (clusters(sample, count, 10, random)[:, None] == np.arange(count)) + 0.01
            laws.append(self.guess(Responsibilities.of_marginals(weights), sample, own))
        means, spreads = map(np.concatenate, zip(*laws, strict=True))
        return self._scorer(np.full((gamma.n_states, count), 1 / count), means, spreads)

    def _scorer(self, weights: Floats, means: Floats, spreads: Floats) -> "GaussianMixtureScorer":
        by_state = (a.reshape(*weights.shape, *a.shape[1:]) for a in (means, spreads))
        return GaussianMixtureScorer(self.rows, weights, *by_state)

    def document(self, scorer: NormalScorer) -> dict[str, Any]:
        return {"weights": scorer.weights} | self.fields(scorer.means, scorer.spreads)

    def log_prior(self, scorer: NormalScorer) -> Floats | float:
        return log_dirichlet(scorer.weights, self.pseudocount)

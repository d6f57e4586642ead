"""The multinomial law: how a number of trials fell among N outcomes. Two make a binomial."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import Floats, Ints, log
from decoders.common.schema import Names, Table
from decoders.model.emissions.base import NO_COVARIATES, Emission, Scorer, TileScorer, mixed
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    RowEstimator,
    distributions,
    log_dirichlet,
    ratio,
)
from decoders.model.emissions.law import COUNT, NO_LOOKUP, beta_tail, count_tail
from decoders.model.kernels.densities import MULTINOMIAL, Densities, density_scores
from decoders.model.kernels.tiles import Tiling, workspace
from decoders.model.observations.rows import Rows
from decoders.model.tables.reader import Reader

TALLY = replace(COUNT, absent=0.0)
CELLS_PER_OUTCOME = 12


class Multinomial(Emission):
    """An observation is N counts from one draw. Their total is taken as given."""

    type: Literal["multinomial"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    probabilities: Table = Field(description="Q×N: each state's distribution over the outcomes.")

    def prepare(self, reader: Reader) -> Scorer:
        axes = [reader.states, reader.axis("feature", self.features, [self.probabilities])]
        reader.reserve(CELLS_PER_OUTCOME * axes[0].size * axes[1].size)
        table = reader.distributions("probabilities", self.probabilities, axes)
        return MultinomialScorer(Rows(axes[1], TALLY), table)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return MultinomialEstimator(context)


class MultinomialScorer(TileScorer):
    """A step that lacks a count has no total, and scores 0."""

    type = "multinomial"
    needs_totals = True

    def __init__(self, rows: Rows, probabilities: Floats) -> None:
        super().__init__(rows)
        self.probabilities, (self.n_states, width) = probabilities, probabilities.shape
        self.slopes, self.operations = np.empty((self.n_states, width, 0)), 8 + 4 * width
        terms = np.zeros((self.n_states, width, 7))
        terms[:, :, 2], terms[:, :, 5] = log(probabilities), probabilities
        terms[:, 0, 6] = probabilities.sum(axis=1) - 1
        self.densities = Densities(MULTINOMIAL, terms, NO_COVARIATES, False, NO_LOOKUP)

    def score_into(self, tiling: Tiling, out: Floats) -> None:
        density_scores(tiling, self.densities, workspace(sum(self.probabilities.shape)), out)

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        """It must have been `given` the totals."""
        shares = self.probabilities / self.probabilities.sum(axis=1, keepdims=True)
        return random.multinomial(self.covariates.ravel().astype(np.int64), shares[path])

    def predict(self, data: Floats, weights: Floats) -> Floats:
        means: Floats = data.sum(axis=1, keepdims=True) * (weights @ self.probabilities)
        return means

    def tail(self, data: Floats, weights: Floats, upper: bool) -> Floats:
        """Each count alone is binomial."""
        totals, p = data.sum(axis=1)[:, None, None], self.probabilities.clip(0, 1)

        def binomial(x: Floats, upper: bool) -> Floats:
            tail = beta_tail(totals - x, x + 1, 1 - p, p, upper)
            return np.where(x >= totals, float(not upper), tail)

        return mixed(weights, count_tail(binomial, data[:, None], upper))


class MultinomialEstimator(RowEstimator):
    cell = TALLY
    simplices = ("probabilities",)

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        totals = self.data.sum(axis=1, keepdims=True)
        self.counts = np.where(totals >= 0, self.data, np.nan)
        self.points = ratio(self.counts, np.nan_to_num(totals), np.nan)

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        counts = gamma.moments(self.counts)[1]
        old = previous.probabilities if previous else np.full(counts.shape, 1 / counts.shape[1])
        return MultinomialScorer(self.rows, distributions(counts, self.pseudocount, old))

    def document(self, scorer: MultinomialScorer) -> dict[str, Any]:
        return {"features": scorer.features, "probabilities": scorer.probabilities}

    def log_prior(self, scorer: MultinomialScorer) -> Floats | float:
        return log_dirichlet(scorer.probabilities, self.pseudocount)

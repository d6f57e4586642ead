"""Independent counts."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import Domain, Floats, Ints, log
from decoders.common.schema import Names, Table
from decoders.model.emissions.affine import CELLS_PER_TERM, AffineScorer
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    RowEstimator,
    log_dirichlet,
    ratio,
)
from decoders.model.observations.rows import Cell, Rows
from decoders.model.tables.reader import Reader

# Float64 holds every count that such a rate can give.
RATE = Domain("a rate from 0 to 1e15", 0.0, 1e15)
COUNT = Cell("a count (a whole number from 0 to 2e15) or null", 0.0, 2e15, whole=True)


class Poisson(Emission):
    """An observation is N counts."""

    type: Literal["poisson"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    rates: Table = Field(description="Q×N: the mean of each count.")

    def prepare(self, reader: Reader) -> Scorer:
        features = reader.axis("feature", self.features, [self.rates], optional=True)
        reader.reserve(CELLS_PER_TERM * reader.states.size * features.size)
        rates = reader.table("rates", self.rates, [reader.states, features], RATE)
        return PoissonScorer(Rows(features, COUNT), rates)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return PoissonEstimator(context)


class PoissonScorer(AffineScorer):
    type = "poisson"
    counts = True

    def __init__(self, rows: Rows, rates: Floats) -> None:
        super().__init__(rows, log(rates), -rates, -rates)
        self.rates = rates

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        return random.poisson(self.rates[path])


class PoissonEstimator(RowEstimator):
    """The pseudocount is events, spread over the steps in which the overall rate gives so many."""

    cell = COUNT

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        self.usual = np.where(self.overall[0] > 0, self.overall[0], 1 / len(self.data))

    def estimate(
        self, gamma: Responsibilities, previous: Any, random: np.random.Generator
    ) -> Scorer:
        steps, events, _ = gamma.moments(self.data)
        old = previous.rates if previous else self.usual
        rates = ratio(events + self.pseudocount, steps + self.pseudocount / self.usual, old)
        return PoissonScorer(self.rows, np.minimum(rates, RATE.high) * (old > 0))

    def document(self, scorer: PoissonScorer) -> dict[str, Any]:
        return {"features": scorer.features, "rates": scorer.rates}

    def count(self, scorer: PoissonScorer) -> int:
        return scorer.rates.size

    def log_prior(self, scorer: PoissonScorer) -> Floats | float:
        ratios = scorer.rates / self.usual
        totals: Floats = ratios.sum(axis=1)
        return log_dirichlet(ratios, self.pseudocount) - self.pseudocount * totals

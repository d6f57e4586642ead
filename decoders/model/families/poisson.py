"""The Poisson law: counts of independent events."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from decoders.common.arrays import Floats, Ints
from decoders.common.schema import Table
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    RowEstimator,
    log_dirichlet,
    ratio,
)
from decoders.model.emissions.fields import LawEmission, WithCovariates, WithZeros
from decoders.model.emissions.law import COUNT, RAREST, RATE, Law, LawScorer
from decoders.model.emissions.regression import WeightedValues


@dataclass
class PoissonLaw(Law):
    rates: Floats

    type = "poisson"
    cell = COUNT
    linked = "rates"
    link = "log"
    operations = 3
    domains: ClassVar = {"rates": RATE}
    limits: ClassVar = {"rates": (RAREST, RATE.high)}

    def terms(self) -> list[Floats]:
        return [np.zeros(1), np.log(self.rates), -self.rates, -self.rates, self.rates]

    def mean(self) -> Floats:
        return self.rates

    def tail(self, x: Floats, upper: bool) -> Any:
        return scipy.special.pdtrc(x, self.rates) if upper else scipy.special.pdtr(x, self.rates)

    def draw(self, random: np.random.Generator) -> Ints:
        return random.poisson(self.rates)

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(mean)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return x - self.rates, self.rates

    def maximized(self, values: WeightedValues) -> Self:
        return self if values.shifted else self.replaced(rates=values.mean(values.x))


class Poisson(LawEmission, WithCovariates, WithZeros):
    """An observation is N counts. Covariates act on the logarithm of the rate."""

    law = PoissonLaw

    type: Literal["poisson"] = Field(description="The emission family.")
    rates: Table = Field(description="Q×N: the mean of each count.")

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        inflated = context.options.zero_inflated or (
            context.start and context.start.zeros is not None
        )
        general = inflated or context.covariates
        return super().estimator(context) if general else PoissonEstimator(context)


class PoissonEstimator(RowEstimator):
    """All features at once, in closed form, where there are no covariates and no extra zeros.

    The pseudocount is events, spread over the steps in which the overall rate gives so many.
    """

    cell = COUNT

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        self.usual = np.where(self.overall[0] > 0, self.overall[0], 1 / len(self.data))

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        steps, events, _ = gamma.moments(self.data)
        old = previous.law.rates if previous else self.usual
        rates = ratio(events + self.pseudocount, steps + self.pseudocount / self.usual, old)
        return LawScorer(self.rows, PoissonLaw(np.minimum(rates, RATE.high) * (old > 0)))

    def document(self, scorer: Any) -> dict[str, Any]:
        return {"features": scorer.features, "rates": scorer.law.rates}

    def log_prior(self, scorer: Any) -> Floats | float:
        ratios = scorer.law.rates / self.usual
        totals: Floats = ratios.sum(axis=1)
        return log_dirichlet(ratios, self.pseudocount) - self.pseudocount * totals

"""The negative binomial law: counts that vary more than Poisson counts do."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from decoders.common.arrays import Floats, Ints
from decoders.common.schema import Table
from decoders.model.emissions.fields import LawEmission, WithCovariates, WithZeros
from decoders.model.emissions.law import COUNT, RAREST, RATE, SHAPE, Law, beta_tail
from decoders.model.emissions.regression import WeightedValues
from decoders.model.kernels.densities import TABULATED, log_peak


@dataclass
class NegativeBinomialLaw(Law):
    means: Floats
    dispersions: Floats

    type = "negative_binomial"
    cell = COUNT
    linked = "means"
    link = "log"
    operations = 24
    size = TABULATED + 6
    domains: ClassVar = {"means": RATE, "dispersions": SHAPE}
    limits: ClassVar = {"means": (RAREST, RATE.high), "dispersions": (1e-4, 1e7)}

    def terms(self) -> list[Floats]:
        m, r = self.means, self.dispersions
        totals = np.add.outer(np.arange(TABULATED), r)
        rests = log_peak(totals) + np.log(totals)
        return [rests[0], m, np.log(m), r, *rests]

    def mean(self) -> Floats:
        return self.means

    def tail(self, x: Floats, upper: bool) -> Floats:
        m = self.means
        r = np.minimum(self.dispersions, 1e8 * (m + 1))  # Poisson by then, and r/(m + r) is not 1
        return beta_tail(r, x + 1, r / (m + r), m / (m + r), upper)

    def draw(self, random: np.random.Generator) -> Ints:
        rates = random.gamma(self.dispersions, self.means / self.dispersions)
        return random.poisson(np.minimum(rates, COUNT.high))

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(mean, mean**2 / np.maximum(variance - mean, 0.1 * mean))

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        share = self.dispersions / (self.means + self.dispersions)
        return share * (x - self.means), share * (1 - share) * (x + self.dispersions)

    def maximized(self, values: WeightedValues) -> Self:
        law = self if values.shifted else self.replaced(means=values.mean(values.x))
        return law.replaced(dispersions=values.improved(law, "dispersions"))


class NegativeBinomial(LawEmission, WithCovariates, WithZeros):
    """An observation is N counts. Covariates act on the logarithm of the mean."""

    law = NegativeBinomialLaw

    type: Literal["negative_binomial"] = Field(description="The emission family.")
    means: Table = Field(description="Q×N: the mean m of each count.")
    dispersions: Table = Field(description="Q×N: r, with which the variance is m + m²/r.")

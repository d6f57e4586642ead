"""The lognormal law: positive amounts whose logarithm is normal, such as response times."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from decoders.common.arrays import FINITE, POSITIVE, Floats
from decoders.common.schema import Table
from decoders.model.emissions.fields import LawEmission, WithCovariates, WithZeros
from decoders.model.emissions.law import AMOUNT, Law
from decoders.model.emissions.regression import WeightedValues


@dataclass
class LognormalLaw(Law):
    means: Floats
    variances: Floats

    type = "lognormal"
    cell = AMOUNT
    linked = "means"
    domains: ClassVar = {"means": FINITE, "variances": POSITIVE}

    def terms(self) -> list[Floats]:
        return [-0.5 * np.log(math.tau * self.variances), self.means, -0.5 / self.variances]

    def mean(self) -> Floats:
        return np.exp(self.means + self.variances / 2)

    def spread(self) -> tuple[Floats, Floats]:
        return np.exp(self.means), np.exp(2 * self.means) * self.variances

    def tail(self, x: Floats, upper: bool) -> Any:
        z = (np.log(x) - self.means) / np.sqrt(self.variances)
        return scipy.special.ndtr(-z if upper else z)

    def draw(self, random: np.random.Generator) -> Floats:
        return random.lognormal(self.means, np.sqrt(self.variances))

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(np.log(mean), variance / mean**2)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return (np.log(x) - self.means) / self.variances, 1 / self.variances

    def maximized(self, values: WeightedValues) -> Self:
        logs = values.of(np.log) - values.shift
        means = values.mean(logs)
        least = np.minimum(values.floor * np.exp(-2 * means), self.variances)
        variances = np.maximum(values.mean((logs - means) ** 2), least)
        return self.replaced(means=means, variances=variances)


class Lognormal(LawEmission, WithCovariates, WithZeros):
    """An observation is N numbers above 0. Covariates act on the mean of the logarithm."""

    law = LognormalLaw

    type: Literal["lognormal"] = Field(description="The emission family.")
    means: Table = Field(description="Q×N: those of the logarithm.")
    variances: Table = Field(description="Q×N: those of the logarithm.")

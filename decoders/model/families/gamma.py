"""The gamma law: positive amounts, such as step lengths, waiting times and rainfall."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from decoders.common.arrays import POSITIVE, Floats
from decoders.common.schema import Table
from decoders.model.emissions.fields import LawEmission, WithCovariates, WithZeros
from decoders.model.emissions.law import AMOUNT, SHAPE, Law
from decoders.model.emissions.regression import WeightedValues
from decoders.model.kernels.densities import log_peak


@dataclass
class GammaLaw(Law):
    shapes: Floats
    scales: Floats

    type = "gamma"
    cell = AMOUNT
    linked = "scales"
    link = "log"
    domains: ClassVar = {"shapes": SHAPE, "scales": POSITIVE}

    def terms(self) -> list[Floats]:
        constant = log_peak(self.shapes) + np.log(self.shapes)
        return [constant, self.shapes, 1 / self.scales, np.log(self.mean())]

    def mean(self) -> Floats:
        return self.shapes * self.scales

    def spread(self) -> tuple[Floats, Floats]:
        return self.mean(), self.mean() * self.scales

    def tail(self, x: Floats, upper: bool) -> Any:
        function = scipy.special.gammaincc if upper else scipy.special.gammainc
        return function(self.shapes, x / self.scales)

    def draw(self, random: np.random.Generator) -> Floats:
        return random.gamma(self.shapes, self.scales)

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(mean**2 / variance, variance / mean)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return x / self.scales - self.shapes, x / self.scales

    def maximized(self, values: WeightedValues) -> Self:
        """Solves ln k - ψ(k) = ln mean(x) - mean(ln x) for the shape k, by Minka's method."""
        x, logs = values.x, values.of(np.log)
        if values.shifted:
            x, logs = x * np.exp(-values.shift), logs - values.shift
        means = values.mean(x)
        gap = np.maximum(np.log(means) - values.mean(logs), 1e-13)
        shapes = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            miss = np.log(shapes) - scipy.special.digamma(shapes) - gap
            shapes /= 1 + miss / (1 - shapes * scipy.special.zeta(2, shapes))
        shapes = np.minimum(shapes, np.maximum(means**2 / values.floor, self.shapes))
        return self.replaced(shapes=shapes, scales=means / shapes)


class Gamma(LawEmission, WithCovariates, WithZeros):
    """An observation is N numbers above 0. Covariates act on the logarithm of the scale."""

    law = GammaLaw

    type: Literal["gamma"] = Field(description="The emission family.")
    shapes: Table = Field(description="Q×N.")
    scales: Table = Field(description="Q×N; the mean is shape × scale.")

"""Student's t: numbers with heavy tails, so that an outlier does not force a change of state."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from decoders.common.arrays import FINITE, POSITIVE, Floats
from decoders.common.schema import Table
from decoders.model.emissions.fields import LawEmission, WithCovariates
from decoders.model.emissions.law import SHAPE, Law
from decoders.model.emissions.normal import MEASUREMENT
from decoders.model.emissions.regression import WeightedValues
from decoders.model.kernels.densities import log_peak


@dataclass
class StudentTLaw(Law):
    means: Floats
    scales: Floats
    degrees: Floats

    type = "student_t"
    cell = MEASUREMENT
    linked = "means"
    domains: ClassVar = {"means": FINITE, "scales": POSITIVE, "degrees": SHAPE}
    limits: ClassVar = {"degrees": (0.5, 1000.0)}
    heavy_tailed = True

    def terms(self) -> list[Floats]:
        half = self.degrees / 2
        # ln Γ(half + ½) - ln Γ(half) - ½·ln half, without the huge terms that cancel
        gammas = (half - 0.5) * np.log1p(0.5 / half) - 0.5 + log_peak(half) - log_peak(half + 0.5)
        constant = gammas - np.log(math.sqrt(math.tau) * self.scales)
        return [constant, self.means, 1 / (self.scales * np.sqrt(self.degrees)), -half - 0.5]

    def mean(self) -> Floats:
        return np.where(self.degrees > 1, self.means, np.nan)

    def spread(self) -> tuple[Floats, Floats]:
        return self.means, self.scales**2

    def tail(self, x: Floats, upper: bool) -> Any:
        z = (x - self.means) / self.scales
        return scipy.special.stdtr(self.degrees, -z if upper else z)

    def draw(self, random: np.random.Generator) -> Floats:
        return self.means + self.scales * random.standard_t(self.degrees)

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(mean, np.sqrt(variance), np.full_like(mean, 5.0))

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        gaps = x - self.means
        precisions = (self.degrees + 1) / (self.degrees * self.scales**2 + gaps * gaps)
        return precisions * gaps, precisions

    def maximized(self, values: WeightedValues) -> Self:
        """A value far out counts for less (Kent, Tyler and Vardi, 1994); then the degrees."""
        x = values.x - values.shift
        pulls, precisions = self.derivatives(x)
        total = values.mean(precisions)
        move = values.mean(pulls) / total
        variances = values.mean(pulls * (x - self.means)) / total - move**2
        scales = np.sqrt(np.maximum(variances, np.minimum(values.floor, self.scales**2)))
        law = self.replaced(means=self.means + move, scales=scales)
        return law.replaced(degrees=values.improved(law, "degrees"))


class StudentT(LawEmission, WithCovariates):
    """An observation is N numbers. Covariates act on the mean."""

    law = StudentTLaw

    type: Literal["student_t"] = Field(description="The emission family.")
    means: Table = Field(description="Q×N.")
    scales: Table = Field(description="Q×N.")
    degrees: Table = Field(description="Q×N degrees of freedom; the fewer, the heavier the tails.")

"""The von Mises law: angles, such as an animal's turns or the direction of the wind."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from decoders.common.arrays import Domain, Floats
from decoders.common.schema import Table
from decoders.model.emissions.base import mixed
from decoders.model.emissions.fields import LawEmission
from decoders.model.emissions.law import SHAPE, Law, LawScorer
from decoders.model.emissions.regression import WeightedValues
from decoders.model.observations.rows import Cell

RADIANS = Domain("an angle in radians, from -4π to 4π", -2 * math.tau, 2 * math.tau)
SERIES_UP_TO = 50  # above this concentration, SciPy has a quick approximation
DEGREES = "If these are degrees, multiply them by π/180."
ANGLE = Cell(f"{RADIANS.wording}, or null", RADIANS.low, RADIANS.high, advice=DEGREES)


@dataclass
class VonMisesLaw(Law):
    means: Floats
    concentrations: Floats

    type = "von_mises"
    cell = ANGLE
    domains: ClassVar = {
        "means": RADIANS,
        "concentrations": Domain("a number from 0 to 1e18", 0.0, SHAPE.high),
    }

    def terms(self) -> list[Floats]:
        constant = -np.log(math.tau * scipy.special.i0e(self.concentrations))
        return [constant, self.means, -2 * self.concentrations]

    def mean(self) -> Any:
        """That of exp(ix), a complex number."""
        return _resultant(self.concentrations) * np.exp(1j * self.means)

    def spread(self) -> tuple[Floats, Floats]:
        return self.means, 1 / np.maximum(self.concentrations, 1e-100)

    def tail(self, x: Floats, upper: bool) -> Any:
        """From or to the angle opposite the mean, gaining 1 with each further turn."""
        angle, kappa = (self.means - x if upper else x - self.means), self.concentrations
        if kappa.max() > SERIES_UP_TO:
            return scipy.stats.vonmises.cdf(angle, np.maximum(kappa, 1e-100))
        # ½ + θ/2π + Σ Iₖ(κ)/I₀(κ)·sin(kθ)/kπ, by Horner's rule in exp(iθ)
        turn, series = np.exp(1j * angle), np.zeros(angle.shape, complex)
        orders = np.arange(10 + int(8 * math.sqrt(kappa.max())), 0, -1)[:, None, None]
        for coefficient in scipy.special.ive(orders, kappa) / scipy.special.i0e(kappa) / orders:
            series += coefficient
            series *= turn
        return 0.5 + angle / math.tau + series.imag / math.pi

    def draw(self, random: np.random.Generator) -> Floats:
        return random.vonmises(self.means, self.concentrations)

    @staticmethod
    def coordinates(data: Floats) -> Floats:
        return np.hstack([np.cos(data), np.sin(data)])

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(mean, 1 / variance)

    def maximized(self, values: WeightedValues) -> Self:
        """Solves I₁(κ)/I₀(κ) = |mean(exp(ix))| by Newton's method, from Banerjee's estimate."""
        cosines, sines = (values.mean(values.of(part)) for part in (np.cos, np.sin))
        length = np.minimum(np.maximum(np.hypot(cosines, sines), 1e-12), 1 - 1e-14)
        kappa = length * (2 - length**2) / (1 - length**2)
        for _ in range(3):
            reached = _resultant(kappa)
            step = (reached - length) / (1 - reached / kappa - reached**2)
            kappa = np.where(kappa < 1e6, kappa - step, kappa)  # beyond, the estimate is exact
        kappa = np.minimum(kappa, np.maximum(1 / values.floor, self.concentrations))
        return self.replaced(means=np.arctan2(sines, cosines), concentrations=kappa)


def _resultant(kappa: Floats) -> Floats:
    """The mean of cos(x - μ)."""
    lengths: Floats = scipy.special.i1e(kappa) / scipy.special.i0e(kappa)
    return lengths


class VonMisesScorer(LawScorer):
    """The mean of angles is circular, and their tails begin opposite that mean."""

    def predict(self, data: Floats, weights: Floats) -> Floats:
        return np.angle(mixed(weights, self.law.mean()))

    def tail(self, data: Floats, weights: Floats, upper: bool) -> Floats:
        cut = self.predict(data, weights) - math.pi
        x, end = cut + (data - cut) % math.tau, cut + math.tau if upper else cut
        return mixed(weights, self.law.tail(x[:, None], upper) - self.law.tail(end[:, None], upper))


class VonMises(LawEmission):
    """An observation is N angles in radians."""

    law, scorer_class = VonMisesLaw, VonMisesScorer

    type: Literal["von_mises"] = Field(description="The emission family.")
    means: Table = Field(description="Q×N angles in radians.")
    concentrations: Table = Field(description="Q×N; at 0, every angle is as likely.")

"""The beta law: shares between 0 and 1."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from decoders.common.arrays import Floats
from decoders.common.schema import Table
from decoders.model.emissions.fields import LawEmission, WithZeros
from decoders.model.emissions.law import AMOUNT, SHAPE, Law, beta_tail
from decoders.model.emissions.regression import WeightedValues, safe_step
from decoders.model.kernels.densities import log_peak

SHARE = replace(AMOUNT, wording="a number above 0 and below 1, or null", high=math.nextafter(1, 0))


def _log_rest(x: Floats) -> Floats:
    return np.log1p(-x)


@dataclass
class BetaLaw(Law):
    alphas: Floats
    betas: Floats

    type = "beta"
    cell = SHARE
    domains: ClassVar = {"alphas": SHAPE, "betas": SHAPE}

    def terms(self) -> list[Floats]:
        a, b, total = self.alphas, self.betas, self.alphas + self.betas
        constant = log_peak(a) + log_peak(b) - log_peak(total) + np.log(a * b / total)
        return [constant, a, b, np.log(a / total), np.log(b / total)]

    def mean(self) -> Floats:
        return self.alphas / (self.alphas + self.betas)

    def spread(self) -> tuple[Floats, Floats]:
        total = self.alphas + self.betas
        return self.mean(), self.alphas * self.betas / (total**2 * (total + 1))

    def tail(self, x: Floats, upper: bool) -> Floats:
        return beta_tail(self.alphas, self.betas, x, 1 - x, upper)

    def draw(self, random: np.random.Generator) -> Floats:
        return random.beta(self.alphas, self.betas)

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        total = np.maximum(mean * (1 - mean) / variance - 1, 0.01)
        return cls(mean * total, (1 - mean) * total)

    def maximized(self, values: WeightedValues) -> Self:
        """A Newton step on (α, β), which stops short of the floor under the variance."""
        logs = np.hstack([values.mean(values.of(log)) for log in (np.log, _log_rest)])
        old = np.hstack([self.alphas, self.betas])
        least = np.minimum(values.floor, self.spread()[1])[:, 0]

        def objective(step: Floats) -> Floats:
            new = old + step
            fits = (new * logs).sum(axis=1) - scipy.special.betaln(*new.T)
            allowed = (new > 0).all(axis=1) & (BetaLaw(*new.T).spread()[1] >= least)
            return np.where(allowed, fits, -np.inf)

        total = self.alphas + self.betas
        gradient = logs - scipy.special.digamma(old) + scipy.special.digamma(total)
        # The curvature is diag(own) less a constant, which Sherman and Morrison's formula inverts.
        own, common = scipy.special.zeta(2, old), scipy.special.zeta(2, total)
        pull = (gradient / own).sum(axis=1) / (1 / common[:, 0] - (1 / own).sum(axis=1))
        step = (gradient + pull[:, None]) / own
        new = old + safe_step(objective, step, objective(0 * old))
        return self.replaced(alphas=new[:, :1], betas=new[:, 1:])


class Beta(LawEmission, WithZeros):
    """An observation is N numbers between 0 and 1."""

    law = BetaLaw

    type: Literal["beta"] = Field(description="The emission family.")
    alphas: Table = Field(description="Q×N.")
    betas: Table = Field(description="Q×N; the mean is α / (α + β).")

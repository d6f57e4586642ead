"""Independent switches, such as the binary sensors of a home."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from decoders.common.arrays import PROBABILITY, Floats
from decoders.common.schema import Table
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    RowEstimator,
    distributions,
    log_dirichlet,
)
from decoders.model.emissions.fields import LawEmission, WithCovariates
from decoders.model.emissions.law import RAREST, Law, LawScorer
from decoders.model.emissions.regression import WeightedValues
from decoders.model.observations.rows import Cell

SWITCH = Cell("0, 1, false, true or null", 0.0, 1.0, whole=True, switch=True, absent=0.0)
JEFFREYS = 0.5  # a pseudocount with which one stray switch does not rule a state out


@dataclass
class BernoulliLaw(Law):
    probabilities: Floats

    type = "bernoulli"
    cell = SWITCH
    linked = "probabilities"
    link = "logit"
    operations = 2
    domains: ClassVar = {"probabilities": PROBABILITY}
    limits: ClassVar = {"probabilities": (RAREST, 1 - RAREST)}

    def terms(self) -> list[Floats]:
        p = self.probabilities
        return [np.zeros(1), np.zeros(p.shape), np.log(p), np.log1p(-p)]

    def mean(self) -> Floats:
        return self.probabilities

    def tail(self, x: Floats, upper: bool) -> Floats:
        at_zero = self.probabilities if upper else 1 - self.probabilities
        return np.where(x > 0, float(not upper), at_zero)

    def draw(self, random: np.random.Generator) -> Any:
        return random.random(self.probabilities.shape) < self.probabilities

    @classmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        return cls(mean.clip(0.01, 0.99))

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        return x - self.probabilities, self.probabilities * (1 - self.probabilities)

    def maximized(self, values: WeightedValues) -> Self:
        return self if values.shifted else self.replaced(probabilities=values.mean(values.x))


class Bernoulli(LawEmission, WithCovariates):
    """An observation is N values 0 or 1, or the list of the names that are on.

    Covariates act on the logit of the probability.
    """

    law = BernoulliLaw

    type: Literal["bernoulli"] = Field(description="The emission family.")
    probabilities: Table = Field(description="Q×N: the probability that each feature is on.")

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return super().estimator(context) if context.covariates else BernoulliEstimator(context)


class BernoulliEstimator(RowEstimator):
    """All features at once, in closed form, where there are no covariates."""

    cell = SWITCH

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        if context.by_default:
            self.pseudocount = JEFFREYS

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        counts, on, _ = gamma.moments(self.data)
        old = _outcomes(previous.law.probabilities if previous else np.full(on.shape, 0.5))
        table = distributions(np.stack([on, counts - on], axis=-1), self.pseudocount, old)
        return LawScorer(self.rows, BernoulliLaw(table[:, :, 0]))

    def document(self, scorer: Any) -> dict[str, Any]:
        return {"features": scorer.features, "probabilities": scorer.law.probabilities}

    def log_prior(self, scorer: Any) -> Floats | float:
        return log_dirichlet(_outcomes(scorer.law.probabilities), self.pseudocount)


def _outcomes(probabilities: Floats) -> Floats:
    """The distribution over on and off."""
    return np.stack([probabilities, 1 - probabilities], axis=-1)

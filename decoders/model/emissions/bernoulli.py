"""Independent switches, such as the binary sensors of a home."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import PROBABILITY, Floats, Ints, log
from decoders.common.schema import Names, Table
from decoders.model.emissions.affine import CELLS_PER_TERM, AffineScorer
from decoders.model.emissions.base import Emission, Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    RowEstimator,
    distributions,
    log_dirichlet,
)
from decoders.model.observations.rows import Cell, Rows
from decoders.model.tables.reader import Reader

SWITCH = Cell("0, 1, false, true or null", 0.0, 1.0, whole=True, switch=True, absent=0.0)
JEFFREYS = 0.5  # a pseudocount with which one stray switch does not rule a state out


class Bernoulli(Emission):
    """An observation is N values 0 or 1, or the list of the names that are on."""

    type: Literal["bernoulli"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    probabilities: Table = Field(description="Q×N: the probability that each feature is on.")

    def prepare(self, reader: Reader) -> Scorer:
        features = reader.axis("feature", self.features, [self.probabilities], optional=True)
        reader.reserve(CELLS_PER_TERM * reader.states.size * features.size)
        axes = [reader.states, features]
        table = reader.table("probabilities", self.probabilities, axes, PROBABILITY)
        return BernoulliScorer(Rows(features, SWITCH), table)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return BernoulliEstimator(context)


class BernoulliScorer(AffineScorer):
    type = "bernoulli"

    def __init__(self, rows: Rows, probabilities: Floats) -> None:
        with np.errstate(divide="ignore"):
            super().__init__(rows, 0.0, log(probabilities), np.log1p(-probabilities))
        self.probabilities = probabilities

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        chances = self.probabilities[path]
        return (random.random(chances.shape) < chances).astype(np.int64)


class BernoulliEstimator(RowEstimator):
    cell = SWITCH

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        if context.by_default:
            self.pseudocount = JEFFREYS

    def estimate(
        self, gamma: Responsibilities, previous: Any, random: np.random.Generator
    ) -> Scorer:
        counts, on, _ = gamma.moments(self.data)
        old = _outcomes(previous.probabilities if previous else np.full(on.shape, 0.5))
        table = distributions(np.stack([on, counts - on], axis=-1), self.pseudocount, old)
        return BernoulliScorer(self.rows, table[:, :, 0])

    def document(self, scorer: BernoulliScorer) -> dict[str, Any]:
        return {"features": scorer.features, "probabilities": scorer.probabilities}

    def count(self, scorer: BernoulliScorer) -> int:
        return scorer.probabilities.size

    def log_prior(self, scorer: BernoulliScorer) -> Floats | float:
        return log_dirichlet(_outcomes(scorer.probabilities), self.pseudocount)


def _outcomes(probabilities: Floats) -> Floats:
    """The distribution over on and off."""
    return np.stack([probabilities, 1 - probabilities], axis=-1)

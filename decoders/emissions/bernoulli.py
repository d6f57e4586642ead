"""Independent switches, such as the binary sensors of a home."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.arrays import PROBABILITY, Floats, Ints, log
from decoders.document.tables import Reader
from decoders.emissions.affine import CELLS_PER_TERM, AffineScorer
from decoders.emissions.base import Emission, Scorer
from decoders.observations.rows import Cell, Rows
from decoders.schema import Names, Table

SWITCH = Cell("0, 1, false, true or null", 0.0, 1.0, whole=True, switch=True, absent=0.0)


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


class BernoulliScorer(AffineScorer):
    type = "bernoulli"

    def __init__(self, rows: Rows, probabilities: Floats) -> None:
        with np.errstate(divide="ignore"):
            super().__init__(rows, 0.0, log(probabilities), np.log1p(-probabilities))
        self.probabilities = probabilities

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        chances = self.probabilities[path]
        return (random.random(chances.shape) < chances).astype(np.int64)

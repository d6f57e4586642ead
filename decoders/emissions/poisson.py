"""Independent counts."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.arrays import Domain, Floats, Ints, log
from decoders.document.tables import Reader
from decoders.emissions.affine import CELLS_PER_TERM, AffineScorer
from decoders.emissions.base import Emission, Scorer
from decoders.observations.rows import Cell, Rows
from decoders.schema import Names, Table

# Float64 holds every count that such a rate can give.
RATE = Domain("a rate from 0 to 1e15", 0.0, 1e15)
COUNT = Cell("a count (a whole number from 0 to 2e15) or null", 0.0, 2e15, whole=True)


class Poisson(Emission):
    """An observation is N counts."""

    type: Literal["poisson"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    rates: Table = Field(description="Q×N: the mean of each count.")

    def prepare(self, reader: Reader) -> Scorer:
        features = reader.axis("feature", self.features, [self.rates], optional=True)
        reader.reserve(CELLS_PER_TERM * reader.states.size * features.size)
        rates = reader.table("rates", self.rates, [reader.states, features], RATE)
        return PoissonScorer(Rows(features, COUNT), rates)


class PoissonScorer(AffineScorer):
    type = "poisson"
    counts = True

    def __init__(self, rows: Rows, rates: Floats) -> None:
        super().__init__(rows, log(rates), -rates, -rates)
        self.rates = rates

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        return random.poisson(self.rates[path])

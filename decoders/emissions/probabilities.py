"""Probabilities that were computed elsewhere: a classifier's posteriors, or likelihoods."""

from typing import Literal

import numpy as np
from pydantic import Field

from decoders.arrays import MASS, POSITIVE, Floats, log
from decoders.document.tables import Reader
from decoders.emissions.base import Emission, RowScorer, Scorer
from decoders.factors.evidence import Block, in_order
from decoders.observations.rows import Cell, Rows
from decoders.schema import OptionalTable

FACTOR = Cell(MASS.wording, 0.0, gaps=False, absent=0.0)


class Probabilities(Emission):
    """An observation is Q non-negative numbers; 0 forbids that state at that step."""

    type: Literal["probabilities"] = Field(description="The emission family.")
    priors: OptionalTable = Field(
        None, description="Q positive numbers, by which each step is divided."
    )

    def prepare(self, reader: Reader) -> Scorer:
        priors = np.ones(reader.states.size)
        if self.priors is not None:
            priors = reader.table("priors", self.priors, [reader.states], POSITIVE)
        return ProbabilitiesScorer(Rows(reader.states, FACTOR), priors)


class ProbabilitiesScorer(RowScorer):
    type = "probabilities"
    operations = 30

    def __init__(self, rows: Rows, priors: Floats) -> None:
        super().__init__(rows)
        self.log_priors = log(priors)

    def score(self, data: Floats) -> Block:
        table = log(data)
        table -= self.log_priors
        table[np.isnan(data[:, 0])] = 0.0
        return in_order(table)

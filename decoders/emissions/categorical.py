"""One symbol at each step."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.arrays import Floats, Ints, log
from decoders.document.tables import Reader
from decoders.emissions.base import Emission, Scorer
from decoders.errors import OBSERVATIONS
from decoders.factors.evidence import Block
from decoders.schema import Names, Table


class Categorical(Emission):
    """An observation is one of M symbols."""

    type: Literal["categorical"] = Field(description="The emission family.")
    symbols: Names | None = Field(None, description="M unique names.")
    probabilities: Table = Field(description="Q×M: each state's distribution over the symbols.")

    def prepare(self, reader: Reader) -> Scorer:
        symbols = reader.axis("symbol", self.symbols, [self.probabilities])
        table = reader.distributions("probabilities", self.probabilities, [reader.states, symbols])
        return CategoricalScorer(table, symbols.names)


class CategoricalScorer(Scorer):
    type = "categorical"
    tabulated = True

    def __init__(self, probabilities: Floats, symbols: tuple[str, ...] | None) -> None:
        self.symbols = symbols
        self.table = np.ascontiguousarray(np.pad(log(probabilities.T), ((0, 1), (0, 0))))

    def read(self, observations: Any, lenient: bool) -> Ints:
        if not isinstance(observations, np.ndarray):
            names = self.symbols or ()
            observations = [names.index(o) if isinstance(o, str) else o for o in observations]
        rows = np.ascontiguousarray(observations, np.int64)
        if rows.size and rows.view(np.uint64).max() >= len(self.table) - 1:
            raise OBSERVATIONS.refuse("A symbol is unknown.")
        return rows

    def score(self, data: Ints) -> Block:
        return self.table, data

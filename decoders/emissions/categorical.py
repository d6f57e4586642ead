"""One symbol at each step."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictStr

from decoders.arrays import Floats, Ints, log
from decoders.document.tables import Reader
from decoders.emissions.base import Emission, Scorer, draw
from decoders.errors import quoted
from decoders.factors.evidence import Block
from decoders.observations.symbols import Symbols
from decoders.schema import Names, Table

CELLS_PER_SYMBOL = 40  # its entries in the tables that translate names and integers


class Categorical(Emission):
    """An observation is one of M symbols."""

    type: Literal["categorical"] = Field(description="The emission family.")
    symbols: Names | None = Field(None, description="M unique names.")
    missing_symbols: Annotated[list[StrictStr], Field(strict=False, fail_fast=True)] | None = Field(
        None, description="Names that stand for a missing observation, such as N in DNA."
    )
    probabilities: Table = Field(description="Q×M: each state's distribution over the symbols.")

    def prepare(self, reader: Reader) -> Scorer:
        symbols = reader.axis("symbol", self.symbols, [self.probabilities])
        for index, name in enumerate(missing := self.missing_symbols or []):
            if name in symbols.positions:
                place = reader.place.at("missing_symbols", index)
                raise place.refuse(f"{quoted(name)} is a symbol, so it cannot also mean missing.")
        reader.reserve((reader.states.size + CELLS_PER_SYMBOL) * (symbols.size + 1))
        table = reader.distributions("probabilities", self.probabilities, [reader.states, symbols])
        return CategoricalScorer(Symbols(symbols, missing), table)


class CategoricalScorer(Scorer):
    type = "categorical"
    tabulated = True

    def __init__(self, alphabet: Symbols, probabilities: Floats) -> None:
        self.alphabet, self.symbols = alphabet, alphabet.axis.names
        self.probabilities = probabilities
        self.table = np.zeros((alphabet.size + 1, len(probabilities)))  # the last row is missing
        self.table[:-1] = log(probabilities.T)

    def read(self, observations: Any, lenient: bool) -> Ints:
        return self.alphabet.read(observations, lenient)

    def score(self, data: Ints) -> Block:
        return self.table, data

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        indices = draw(self.probabilities, path, random)
        return np.array(self.symbols, object)[indices].tolist() if self.symbols else indices

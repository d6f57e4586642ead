"""One symbol at each step."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictStr

from decoders.common.arrays import Floats, Ints, log
from decoders.common.schema import Names, Table
from decoders.errors import REQUEST, Place, quoted
from decoders.factors.emission_scores import Block
from decoders.model.emissions.base import Emission, Scorer, draw
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    distributions,
    free_entries,
    log_dirichlet,
    ratio,
)
from decoders.model.kernels.moments import add_symbols
from decoders.model.observations.survey import find_symbols
from decoders.model.observations.symbols import Symbols
from decoders.model.tables.axes import Axis
from decoders.model.tables.reader import Reader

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
        reader.reserve((reader.states.size + CELLS_PER_SYMBOL) * (symbols.size + 1))
        table = reader.distributions("probabilities", self.probabilities, [reader.states, symbols])
        return CategoricalScorer(_alphabet(symbols, self.missing_symbols, reader.place), table)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return CategoricalEstimator(context)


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


class CategoricalEstimator(Estimator):
    simplices = ("probabilities",)

    def __init__(self, context: FitContext) -> None:
        request, place = context.options, REQUEST.at("emission")
        if context.start:
            self.alphabet: Symbols = context.start.alphabet
        else:
            if request.symbols:
                axis = Axis.named("symbol", request.symbols, place.at("symbols"))
            else:
                axis = find_symbols(context.sequences, request.missing_symbols or ())
            self.alphabet = _alphabet(axis, request.missing_symbols, place)
        context.reserve(context.states.size * self.alphabet.size)
        self.data = context.read(self.alphabet)
        self.pseudocount, self.start = context.pseudocount, context.start

    def estimate(
        self, gamma: Responsibilities, previous: Any, random: np.random.Generator
    ) -> Scorer:
        size = self.alphabet.size
        old = previous.probabilities if previous else np.full((1, size), 1 / size)
        table = distributions(self._counts(gamma), self.pseudocount, old)
        return CategoricalScorer(self.alphabet, table)

    def _counts(self, gamma: Responsibilities) -> Floats:
        """Q×M: each state's weight on each symbol."""
        counts = np.zeros((self.alphabet.size + 1, gamma.n_states))
        add_symbols(self.data, gamma.firsts, gamma.weights, counts)
        return counts[:-1].T

    def document(self, scorer: CategoricalScorer) -> dict[str, Any]:
        names = {"symbols": scorer.symbols, "missing_symbols": self.alphabet.missing or None}
        return names | {"probabilities": scorer.probabilities}

    def count(self, scorer: CategoricalScorer) -> int:
        return free_entries(self.start.probabilities if self.start else scorer.probabilities >= 0)

    def levels(self, gamma: Responsibilities) -> Floats:
        """The mean index of the symbol; for DNA and RNA, the share of G and C."""
        names = [name.upper().replace("U", "T") for name in self.alphabet.axis.names or ()]
        is_dna = set("ACGT") <= set(names) <= set("ACGTN")
        values = np.isin(names, ["G", "C"]) if is_dna else np.arange(self.alphabet.size)
        counts = self._counts(gamma)
        return ratio(counts @ values, counts.sum(axis=1), np.inf)

    def log_prior(self, scorer: CategoricalScorer) -> Floats | float:
        return log_dirichlet(scorer.probabilities, self.pseudocount)


def _alphabet(symbols: Axis, missing: list[str] | None, place: Place) -> Symbols:
    for index, name in enumerate(missing or ()):
        if name in symbols.positions:
            detail = f"{quoted(name)} is a symbol, so it cannot also mean missing."
            raise place.at("missing_symbols", index).refuse(detail)
    return Symbols(symbols, missing or ())

"""One symbol at each step."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictStr

from decoders.common.arrays import Floats, Ints, log
from decoders.common.schema import Names, Table
from decoders.errors import REQUEST, Place, quoted
from decoders.factors.emission_scores import BLOCK_CELLS, Block, in_order
from decoders.model.emissions.base import Scorer, draw
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Free,
    Responsibilities,
    distributions,
    log_dirichlet,
    ratio,
)
from decoders.model.emissions.fields import WithCovariates
from decoders.model.emissions.regression import log_probabilities
from decoders.model.emissions.softmax_regression import SoftmaxRegression
from decoders.model.kernels.moments import add_symbols
from decoders.model.observations.survey import find_symbols
from decoders.model.observations.symbols import Symbols
from decoders.model.tables.axes import Axis
from decoders.model.tables.reader import Reader
from decoders.simd.vector import LANES

CELLS_PER_SYMBOL = 40  # its entries in the tables that translate names and integers


class Categorical(WithCovariates):
    """An observation is one of M symbols. Covariates act on each symbol's log-probability."""

    type: Literal["categorical"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="The name of its one column.")
    symbols: Names | None = Field(None, description="M unique names.")
    missing_symbols: Annotated[list[StrictStr], Field(strict=False, fail_fast=True)] | None = Field(
        None, description="Names that stand for a missing observation, such as N in DNA."
    )
    probabilities: Table = Field(description="Q×M: each state's distribution over the symbols.")

    def prepare(self, reader: Reader) -> Scorer:
        symbols = reader.axis("symbol", self.symbols, [self.probabilities])
        reader.reserve((reader.states.size + CELLS_PER_SYMBOL) * (symbols.size + 1))
        table = reader.distributions("probabilities", self.probabilities, [reader.states, symbols])
        alphabet = _alphabet(symbols, self.missing_symbols, self.features, reader.place)
        if self.covariates is None:
            return self.regressed(lambda _: CategoricalScorer(alphabet, table), symbols, reader)
        reader.reserve(3 * LANES * table.size + BLOCK_CELLS)  # and a table over levels
        return self.regressed(partial(SoftmaxScorer, alphabet, table), symbols, reader)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return SoftmaxEstimator(context) if context.covariates else CategoricalEstimator(context)


class CategoricalScorer(Scorer):
    type = "categorical"
    tabulated = True
    alphabet: Symbols

    def __init__(self, alphabet: Symbols, probabilities: Floats) -> None:
        self.alphabet = alphabet
        self.symbols = alphabet.axis.names
        self.features = alphabet.features
        self.probabilities, self.n_states = probabilities, len(probabilities)
        self.table = np.zeros((alphabet.size + 1, len(probabilities)))  # the last row is missing
        self.table[:-1] = log(probabilities.T)

    def read(self, observations: Any, lenient: bool) -> Ints:
        return self.alphabet.read(observations, lenient)

    def score(self, data: Ints) -> Block:
        return self.table, data

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        indices = self._draw(path, random)
        return np.array(self.symbols, object)[indices].tolist() if self.symbols else indices

    def _draw(self, path: Ints, random: np.random.Generator) -> Ints:
        return draw(self.probabilities, path, random)

    def density(self, feature: int, grid: Any) -> Floats:
        return np.exp(self.table[self.alphabet.read(grid, False)])


class SoftmaxScorer(CategoricalScorer):
    """A symbol's probability is the softmax of ln `probabilities` + slopes·covariates."""

    tabulated = False

    def __init__(self, alphabet: Symbols, probabilities: Floats, slopes: Floats) -> None:
        super().__init__(alphabet, probabilities)
        self.logits, self.slopes = log(probabilities), slopes
        self.operations = 30 + alphabet.size * (20 + slopes.shape[2])

    def score(self, data: Ints) -> Block:
        return in_order(log_probabilities(self.logits, self.slopes, self.covariates, data))

    def _draw(self, path: Ints, random: np.random.Generator) -> Ints:
        steps = np.arange(len(path))
        logs = log_probabilities(self.logits, self.slopes, self.covariates)[steps, path]
        return draw(np.exp(logs), steps, random)


class CategoricalEstimator(Estimator):
    simplices = ("probabilities",)

    def __init__(self, context: FitContext) -> None:
        self.alphabet = alphabet_for(context)
        context.reserve(context.states.size * self.alphabet.size)
        self.data = context.read(self.alphabet)
        self.pseudocount = context.pseudocount

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        size = self.alphabet.size
        old = previous.probabilities if previous else np.full((1, size), 1 / size)
        table = distributions(gamma.by_group(self.data, self.alphabet.size), self.pseudocount, old)
        return CategoricalScorer(self.alphabet, table)

    def document(self, scorer: CategoricalScorer) -> dict[str, Any]:
        names = {"symbols": scorer.symbols, "missing_symbols": self.alphabet.missing or None}
        return {"features": scorer.features} | names | {"probabilities": scorer.probabilities}

    def levels(self, gamma: Responsibilities) -> Floats:
        """The mean index of the symbol; for DNA and RNA, the share of G and C."""
        names = [name.upper().replace("U", "T") for name in self.alphabet.axis.names or ()]
        is_dna = set("ACGT") <= set(names) <= set("ACGTN")
        values = np.isin(names, ["G", "C"]) if is_dna else np.arange(self.alphabet.size)
        counts = gamma.by_group(self.data, self.alphabet.size)
        return ratio(counts @ values, counts.sum(axis=1), np.inf)

    def log_prior(self, scorer: CategoricalScorer) -> Floats | float:
        return log_dirichlet(scorer.probabilities, self.pseudocount)


class SoftmaxEstimator(CategoricalEstimator):
    """Steps with equal covariates are counted together, so levels and lags cost next to nothing.

    The pseudocount is added at the centres.
    """

    exact = False

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        design, size = context.design(len(self.data)), self.alphabet.size
        scored = design.complete & (self.data < size)
        patterns, firsts = np.zeros(scored.sum(), np.int64), np.empty(0, np.int64)
        for values in design.values[:, scored]:
            distinct, ranks = np.unique(values, return_inverse=True)
            _, firsts, patterns = np.unique(patterns * len(distinct) + ranks, True, True)
        self.cells = np.full(len(self.data), len(firsts) * size)  # pattern·M + symbol
        self.cells[scored] = patterns * size + self.data[scored]
        at_patterns = design.values[:, np.flatnonzero(scored)[firsts]]
        self.design = replace(design, values=np.pad(at_patterns, ((0, 0), (0, 1))))
        states, unknowns = context.states.size, size * len(self.design.matrix)
        context.reserve(states * unknowns * (1 + unknowns // 8))
        context.reserve_steps(4 * states * size * len(firsts) // len(self.data) + 1)
        context.admit_work(states * unknowns**2 * (10 * len(firsts) + unknowns))

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        size, (count, patterns) = self.alphabet.size, self.design.values.shape
        sums = np.zeros((patterns * size, gamma.n_states))
        add_symbols(self.cells, gamma.firsts, gamma.weights, sums)
        counts = np.ascontiguousarray(sums.reshape(patterns, size, -1).swapaxes(1, 2))
        if previous:
            logits, slopes = previous.logits, previous.slopes
        else:
            logits = log(distributions(counts.sum(axis=0), 0.1, np.full((1, size), 1 / size)))
            slopes = np.zeros((*logits.shape, count))
        counts[-1] = self.pseudocount * (logits > -np.inf)
        moments = np.tensordot(counts, self.design.values, (0, 1))
        regression = SoftmaxRegression(
            self.design, counts.sum(axis=0), moments, counts.sum(axis=2).T
        )
        first = (logits > -np.inf).argmax(axis=1)
        logits, slopes = regression.improved(logits, slopes, first, self.pseudocount)
        return SoftmaxScorer(self.alphabet, np.exp(logits), slopes)

    def document(self, scorer: Any) -> dict[str, Any]:
        return super().document(scorer) | {"slopes": scorer.slopes}

    def free(self, scorer: Any) -> list[Free]:
        probabilities, slopes = super().free(scorer)
        possible = scorer.probabilities > 0
        moving = possible & (possible.cumsum(axis=1) > 1)  # the first symbol is the reference
        return [probabilities, slopes.only(moving[:, :, None])]

    def log_prior(self, scorer: Any) -> Floats | float:
        return super().log_prior(scorer) - self.design.penalty(scorer.slopes, self.pseudocount)


def alphabet_for(context: FitContext) -> Symbols:
    """That of a fit: the starting model's, the one asked for, or else the symbols that occur."""
    options, place = context.options, REQUEST.at("emission")
    if context.start:
        alphabet: Symbols = context.start.alphabet
        return alphabet
    if options.symbols:
        axis = Axis.named("symbol", options.symbols, place.at("symbols"))
    else:
        axis = find_symbols(context.sequences, options.missing_symbols or (), options.features)
    return _alphabet(axis, options.missing_symbols, options.features, place)


def _alphabet(
    symbols: Axis, missing: list[str] | None, features: list[str] | None, place: Place
) -> Symbols:
    for index, name in enumerate(missing or ()):
        if name in symbols.positions:
            detail = f"{quoted(name)} is a symbol, so it cannot also mean missing."
            raise place.at("missing_symbols", index).refuse(detail)
    if features and len(features) > 1:
        detail = "Name one column here. For several, use 'independent', with a part for each."
        raise place.at("features").refuse(detail)
    return Symbols(symbols, missing or (), features[0] if features else None)

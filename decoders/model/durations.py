"""The duration laws of semi-Markov models. Each gives `d[j][l]`, where column 0 is length 1."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import FINITE, POSITIVE, RATE, Domain, Floats, log
from decoders.common.schema import OptionalTable, Schema, Table
from decoders.model.tables.axes import Axis
from decoders.model.tables.reader import Reader

SUCCESS = Domain("a probability above 0 and up to 1", 1e-100, 1.0)

# The censored tables, and each kernel's layout of them, are prepared from every cell.
CELLS_PER_LENGTH = 48


class TableDuration(Schema):
    """Each length's probability or weight, written out."""

    type: Literal["table"] = Field(description="The duration law.")
    probabilities: OptionalTable = Field(None, description="For `hsmm`: Q×D; column 0 is length 1.")
    weights: OptionalTable = Field(None, description="For `semi_crf`: Q×D; column 0 is length 1.")

    def log_factors(self, reader: Reader) -> Floats:
        name, other = ("probabilities", "weights")[:: 1 if reader.generative else -1]
        if getattr(self, other) is not None:
            raise reader.place.refuse(f"For this kind, give the table as '{name}', not '{other}'.")
        if getattr(self, name) is None:
            raise reader.place.at(name).refuse(f"Add the required field '{name}'.")
        lengths = reader.axis("length", None, self.tables())
        _admit(lengths.size, reader)
        return reader.log_factors(name, getattr(self, name), [reader.states, lengths])


class ParametricDuration(Schema):
    """A law that is evaluated at the lengths 1…max and rescaled to sum to 1."""

    type: str
    max: int = Field(ge=1, lt=2**62, description="D, the longest length.")

    @abstractmethod
    def log_shape(self, reader: Reader, lengths: Floats) -> Floats:
        """The Q×D log probabilities of `lengths`, up to a constant for each state."""

    def log_factors(self, reader: Reader) -> Floats:
        _admit(self.max, reader)
        with np.errstate(over="ignore"):
            shape = self.log_shape(reader, np.arange(1.0, self.max + 1))
        shape -= shape.max(axis=1, keepdims=True)
        return shape - log(np.exp(shape).sum(axis=1, keepdims=True))

    def column(self, name: str, domain: Domain, reader: Reader) -> Floats:
        axes = [reader.states, Axis("number", 1, optional=True)]
        return reader.table(name, getattr(self, name), axes, domain)


class PoissonDuration(ParametricDuration):
    """The length minus 1 is Poisson."""

    type: Literal["poisson"] = Field(description="The duration law.")
    rates: Table = Field(description="Q means of the length minus 1.")

    def log_shape(self, reader: Reader, lengths: Floats) -> Floats:
        return _from_ratios(self.column("rates", RATE, reader) / lengths[:-1])


class NegativeBinomialDuration(ParametricDuration):
    """The length minus 1 counts the failures before a number of successes."""

    type: Literal["negative_binomial"] = Field(description="The duration law.")
    successes: Table = Field(description="Q numbers of successes, which need not be whole.")
    probabilities: Table = Field(description="Q probabilities of one success.")

    def log_shape(self, reader: Reader, lengths: Floats) -> Floats:
        successes = self.column("successes", POSITIVE, reader)
        failure = 1 - self.column("probabilities", SUCCESS, reader)
        return _from_ratios((lengths[:-1] - 1 + successes) / lengths[:-1] * failure)


class GammaDuration(ParametricDuration):
    """The gamma density at each length."""

    type: Literal["gamma"] = Field(description="The duration law.")
    shapes: Table = Field(description="Q shapes.")
    scales: Table = Field(description="Q scales; the mean is shape × scale.")

    def log_shape(self, reader: Reader, lengths: Floats) -> Floats:
        shapes, scales = (self.column(name, POSITIVE, reader) for name in ("shapes", "scales"))
        return (shapes - 1) * log(lengths) - lengths / scales


class GaussianDuration(ParametricDuration):
    """The normal density at each length."""

    type: Literal["gaussian"] = Field(description="The duration law.")
    means: Table = Field(description="Q mean lengths.")
    variances: Table = Field(description="Q variances.")

    def log_shape(self, reader: Reader, lengths: Floats) -> Floats:
        means = self.column("means", FINITE, reader)
        # Measured from the nearest length, the square keeps its digits however far the mean is.
        nearest = means.round().clip(1, self.max)
        squares: Floats = (lengths - nearest) * (lengths + nearest - 2 * means)
        return -0.5 * squares / self.column("variances", POSITIVE, reader)


Duration = Annotated[
    TableDuration | PoissonDuration | NegativeBinomialDuration | GammaDuration | GaussianDuration,
    Field(discriminator="type"),
]


def _from_ratios(ratios: Floats) -> Floats:
    """Log probabilities, up to a constant, from p(l + 1) / p(l)."""
    return np.pad(log(ratios).cumsum(axis=1), ((0, 0), (1, 0)))


def _admit(longest: int, reader: Reader) -> None:
    reader.limits.check("duration", longest, "The longest duration is")
    reader.reserve(CELLS_PER_LENGTH * (reader.states.size + 16) * longest)

"""What a family provides to be fitted, by counting and by EM alike, and the sums that it uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from decoders.common.arrays import Array, Floats, Ints, log
from decoders.common.schema import Names, Schema
from decoders.errors import REQUEST
from decoders.model.kernels.moments import Weighted, add_moments, add_symbols
from decoders.model.observations.rows import Cell, Rows
from decoders.model.observations.survey import find_features
from decoders.model.tables.axes import Axis
from decoders.simd.memory import padded
from decoders.simd.vector import LANES


class EmissionOptions(Schema):
    """What a fit's request says of the emission."""

    type: str
    symbols: Names | None = Field(
        None, description="For `categorical`: the names. By default, those in the sequences."
    )
    missing_symbols: Names | None = Field(
        None, description="For `categorical`: the names that stand for a missing observation."
    )
    features: Names | None = Field(
        None, description="The features' names. By default those in the sequences, if any."
    )
    covariance: Literal["diagonal", "full"] = Field(
        "diagonal", description="For the Gaussian families: `variances` or `covariances`."
    )
    components: int = Field(
        2, ge=1, le=1024, description="For `gaussian_mixture`: K, the components of each state."
    )


class Responsibilities(NamedTuple):
    """γ, the weight of each step in each state's estimate, from labels or from the posterior.

    Step t gives weights[t][w] to the state firsts[t] + w, so labels need no T×Q table.
    """

    firsts: Ints
    weights: Floats
    n_states: int

    @classmethod
    def of_labels(cls, labels: Ints, n_states: int) -> Self:
        return cls(labels, np.ones((len(labels), 1)), n_states)

    @classmethod
    def of_marginals(cls, marginals: Floats) -> Self:
        return cls(np.zeros(len(marginals), np.int64), marginals, marginals.shape[1])

    def of(self, state: int, steps: Ints | slice = slice(None)) -> Floats:
        """One state's weight at these steps."""
        weights, columns = self.weights[steps], state - self.firsts[steps]
        inside = (columns >= 0) & (columns < weights.shape[1])
        return np.where(inside, weights[np.arange(len(weights)), columns * inside], 0.0)

    def totals(self) -> Floats:
        """Each state's weight over all steps."""
        counts = np.zeros((1, self.n_states))
        add_symbols(np.zeros_like(self.firsts), self.firsts, self.weights, counts)
        return counts.ravel()

    def moments(
        self, data: Floats, centres: Floats | float = 0.0, full: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """Σ weight, Σ weight·d and Σ weight·d², each Q×N, where d = x - centre is not NaN.

        If `full`, the last is Q×N×N: Σ weight·d·dᵀ, for data without NaN.
        """
        width = data.shape[1]
        origins = np.zeros((self.n_states, padded(width)))
        origins[:, :width] = centres
        sums = np.zeros((self.n_states, 2 + (width if full else 1), origins.shape[1]))
        add_moments(Weighted(data, self.firsts, self.weights, origins), full, sums.reshape(-1))
        sums = sums[:, :, :width]
        if not full:
            return sums[:, 0], sums[:, 1], sums[:, 2]
        return sums[:, 0], sums[:, 1], np.triu(sums[:, 2:]) + np.triu(sums[:, 2:], 1).mT


@dataclass(frozen=True)
class FitContext:
    """What an estimator is told of a fit."""

    options: EmissionOptions
    states: Axis
    sequences: Sequence[Any]  # the observations of each
    labels: Ints | None
    pseudocount: float
    by_default: bool  # whether the caller left the pseudocount out
    start: Any  # the scorer of the starting model, if there is one
    read: Callable[[Any], Any]  # gives the data of all steps, as this reader reads them
    reserve: Callable[[int], None]  # must be told of parameters before they take memory,
    reserve_steps: Callable[[int], None]  # this of the cells that are kept for each step,
    admit_work: Callable[[int], None]  # and this of an estimate's operations, if they are many

    def keep(self, option: str, value: object) -> None:
        """Refuse an option that asks for something else than the starting model has."""
        if option in self.options.model_fields_set and getattr(self.options, option) != value:
            detail = f"Remove {option!r}: the starting model's, {value!r}, is kept."
            raise REQUEST.at("emission", option).refuse(detail)


class Estimator(ABC):
    """Estimates one family's scorer from the data of one fit, as often as it is asked."""

    data: Any
    points: Floats | None = None  # the steps as T×N coordinates, if they can be clustered
    exact = True  # whether one estimate from labels is final, so that a second would repeat it

    @abstractmethod
    def estimate(self, gamma: Responsibilities, previous: Any, random: np.random.Generator) -> Any:
        """A scorer with the zeros of `previous`, if given, and no lower an objective than it."""

    @abstractmethod
    def document(self, scorer: Any) -> dict[str, Any]:
        """The emission's fields but `type`. Each array has the states as its first axis."""

    @abstractmethod
    def count(self, scorer: Any) -> int:
        """The number of free parameters."""

    def levels(self, scorer: Any) -> Floats | None:
        """Each state's mean of the first feature, which EM puts in rising order."""
        return None

    def log_prior(self, scorer: Any) -> float:
        """What smoothing adds to the log-likelihood that `estimate` raises."""
        return 0.0


class RowEstimator(Estimator):
    """For a family whose observations are rows of numbers, one for each feature."""

    cell: Cell

    def __init__(self, context: FitContext) -> None:
        self.pseudocount, names = context.pseudocount, context.options.features
        if context.start:
            axis = context.start.rows.axis
        elif names:
            axis = Axis.named("feature", names, REQUEST.at("emission", "features"))
        else:
            axis = find_features(context.sequences)
        context.reserve(context.states.size * (axis.size + LANES))
        self.rows = Rows(axis, self.cell)
        context.reserve_steps(axis.size)
        self.points = self.data = context.read(self.rows)

    @cached_property
    def overall(self) -> tuple[Floats, Floats]:
        """Each feature's mean and variance over all steps."""
        gamma = Responsibilities.of_labels(np.zeros(len(self.data), np.int64), 1)
        counts, sums, _ = gamma.moments(self.data)
        means = ratio(sums, counts, 0.0)
        return means[0], ratio(gamma.moments(self.data, means)[2], counts, 0.0)[0]


def ratio(top: Floats, bottom: Floats, otherwise: Floats | float) -> Floats:
    """top / bottom, and `otherwise` where there is nothing to divide by."""
    quotients = np.full(top.shape, otherwise)
    np.divide(top, bottom, quotients, where=bottom > 1e-200)
    return quotients


def distributions(counts: Floats, pseudocount: Floats | float, previous: Floats) -> Floats:
    """Rows of relative frequencies with the zeros of `previous`, which fills any empty row."""
    counts = np.where(previous > 0, counts + pseudocount, 0.0)
    return ratio(counts, counts.sum(axis=-1, keepdims=True), previous)


def log_dirichlet(table: Floats, pseudocount: float) -> float:
    """The log prior, up to a constant, under which a pseudocount gives the likeliest table."""
    return pseudocount * float(log(table[table > 0]).sum()) if pseudocount else 0.0


def free_entries(allowed: Array) -> int:
    """The free parameters of rows that sum to 1, and are 0 wherever `allowed` is."""
    return int(np.count_nonzero(allowed) - np.count_nonzero(allowed.any(axis=-1)))


class FixedEstimator(Estimator):
    """For scores that were computed elsewhere, of which there is nothing to learn."""

    def __init__(self, context: FitContext, scorer: Any) -> None:
        context.reserve_steps(context.states.size)
        self.scorer, self.data = scorer, context.read(scorer)

    def estimate(self, gamma: Responsibilities, previous: Any, random: np.random.Generator) -> Any:
        return self.scorer

    def document(self, scorer: Any) -> dict[str, Any]:
        return {}

    def count(self, scorer: Any) -> int:
        return 0

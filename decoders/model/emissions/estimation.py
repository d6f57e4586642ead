"""What a family provides to be fitted, by counting and by EM alike, and the sums that it uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.schema import Names, Schema
from decoders.errors import REQUEST
from decoders.model.emissions.collapse import regression_floors, variance_floors
from decoders.model.emissions.regression import Design
from decoders.model.kernels.frequencies import NOTHING, relative_frequencies, sum_logarithms
from decoders.model.kernels.moments import Weighted, add_moments, add_symbols
from decoders.model.observations.columns import each_sequence
from decoders.model.observations.covariates import CovariateNames
from decoders.model.observations.rows import Cell, Rows
from decoders.model.observations.survey import find_features
from decoders.model.tables.axes import Axis
from decoders.simd.memory import padded
from decoders.simd.vector import LANES

Path = tuple[str | int, ...]  # into a document

NO_FIRSTS = np.empty(0, np.int64)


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
    covariates: CovariateNames | None = Field(
        None, description="As in a model. A text column stands for all its levels."
    )
    tied: bool = Field(
        False, description="For `gaussian`: all states share one variance or covariance."
    )
    zero_inflated: bool = Field(
        False, description="For `poisson` and `negative_binomial`: fit a further mass at zero."
    )


class Responsibilities(NamedTuple):
    """γ, the weight of each step in each state's estimate, from labels or from the posterior.

    Step t gives weights[t][w] to the state firsts[t] + w, so labels need no T×Q table. Marginals
    are such a table, and have no `firsts`.
    EM runs S starts side by side as one emission, in which state j of start s is number j·S + s.
    """

    firsts: Ints
    weights: Floats
    n_states: int  # of all starts together
    n_starts: int = 1

    @classmethod
    def of_labels(cls, labels: Ints, n_states: int) -> Self:
        return cls(labels, np.ones((len(labels), 1)), n_states)

    @classmethod
    def of_marginals(cls, marginals: Floats, n_starts: int = 1) -> Self:
        return cls(NO_FIRSTS, marginals, marginals.shape[1], n_starts)

    def of(self, state: int, steps: Ints | slice = slice(None)) -> Floats:
        """One state's weight at these steps."""
        if not len(self.firsts):
            return self.weights[steps, state]
        weights, columns = self.weights[steps], state - self.firsts[steps]
        inside = (columns >= 0) & (columns < weights.shape[1])
        return np.where(inside, weights[np.arange(len(weights)), columns * inside], 0.0)

    def by_state(self) -> Floats:
        """Q×T: each state's weight at each step."""
        if not len(self.firsts):
            return np.ascontiguousarray(self.weights.T)
        return np.array([self.of(state) for state in range(self.n_states)])

    def by_group(self, groups: Ints, count: int) -> Floats:
        """Q×count: each state's weight on the steps of each group. Group `count` is left out."""
        sums = np.zeros((count + 1, self.n_states))
        add_symbols(groups, self.firsts, self.weights, sums)
        return np.ascontiguousarray(sums[:-1].T)

    def totals(self) -> Floats:
        """Each state's weight over all steps."""
        if not len(self.firsts):
            return np.ones(len(self.weights)) @ self.weights
        return self.by_group(np.zeros_like(self.firsts), 1)[:, 0]

    def stays(self) -> Floats:
        """About how often each state follows itself: the sum of γ[t-1]·γ[t]."""
        both = self.weights[1:] * self.weights[:-1]
        both[np.flatnonzero(np.diff(self.firsts))] = 0
        return self._replace(firsts=self.firsts[1:], weights=both).totals()

    def means(self, values: Floats) -> Floats:
        """Each state's weighted mean of T values, or infinity if it has no weight."""
        counts, sums, _ = self.moments(np.ascontiguousarray(values[:, None]))
        return ratio(sums, counts, np.inf)[:, 0]

    def pooled(self, sums: Floats) -> Floats:
        """Each state's row of `sums`, replaced by the total over all states of its start."""
        totals: Floats = sums.reshape(-1, self.n_starts, *sums.shape[1:]).sum(axis=0)
        return totals[np.arange(self.n_states) % self.n_starts]

    def normals(
        self, data: Floats, mean: Floats | float = 0.0, variance: Floats | float = 0.0
    ) -> tuple[Floats, Floats, Floats]:
        """Q×N weights, means and variances. A state without weight takes those that are given."""
        counts, sums, _ = self.moments(data)
        means = ratio(sums, counts, mean)
        return counts, means, ratio(self.moments(data, means)[2], counts, variance)

    def moments(
        self, data: Floats, centres: Floats | None = None, full: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """Σ weight, Σ weight·d and Σ weight·d², each Q×N, where d = x - centre is not NaN.

        If `full`, the last is Q×N×N: Σ weight·d·dᵀ, and a step has all its features or none.
        """
        states, width = self.n_states, data.shape[1]
        centres = np.zeros((states, width)) if centres is None else np.ascontiguousarray(centres)
        sums = np.zeros((states, 2 + (width if full else 1), padded(width)))
        add_moments(Weighted(data, self.firsts, self.weights, centres, full), sums)
        sums = sums[:, :, :width].swapaxes(0, 1).copy()
        if not full:
            return sums[0], sums[1], sums[2]
        products, features = sums[2:].swapaxes(0, 1), np.arange(width)
        return sums[0], sums[1], np.where(features[:, None] <= features, products, products.mT)


@dataclass(frozen=True)
class FitContext:
    """What an estimator is told of a fit."""

    options: EmissionOptions
    states: Axis
    sequences: Sequence[Any]  # the observations of each
    labels: Ints | None  # only if every step has one
    pseudocount: float
    by_default: bool  # whether the caller left the pseudocount out
    seed: int
    start: Any  # the scorer of the starting model, if there is one
    reserve: Callable[[int], None]  # must be told of parameters before they take memory,
    reserve_steps: Callable[[int], None]  # this of the cells that are kept for each step,
    admit_work: Callable[[int], None]  # and this of an estimate's operations, if they are many
    out_of_time: Callable[[], bool]  # long work asks this between blocks, and then cuts it short
    covariates: Design | None = None  # those of the family that is fitted

    def read(self, reader: Any) -> Any:
        """The data of all steps, as this reader reads them."""
        parts = each_sequence(lambda steps: reader.read(steps, False), self.sequences)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def design(self, steps: int) -> Design:
        """The covariates of all steps, of which there may be none."""
        return self.covariates or Design(np.empty((0, steps)), np.empty(0, bool), np.empty(0))

    def keep(self, option: str, value: object) -> None:
        """Refuse an option that asks for something else than the starting model has."""
        if option in self.options.model_fields_set and getattr(self.options, option) != value:
            detail = f"Remove {option!r}: the starting model's, {value!r}, is kept."
            raise REQUEST.at("emission", option).refuse(detail)


class Free(NamedTuple):
    """How the entries of one field of a document depend on the parameters that a fit is free in."""

    path: Path
    values: Floats
    numbers: Ints  # shaped like the field: equal numbers are one parameter, and -1 is none
    simplex: bool = False  # whether each row along the last axis sums to 1

    @classmethod
    def each(cls, path: Path, field: Floats, simplex: bool = False) -> Self:
        """Every entry is a parameter of its own."""
        return cls(path, field, np.arange(field.size).reshape(field.shape), simplex)

    def within(self, *path: str | int) -> "Free":
        return Free((*path, *self.path), *self[1:])

    def only(self, learned: Bools) -> "Free":
        """The same field, in which no other entry is a parameter."""
        return Free(self.path, self.values, np.where(learned, self.numbers, -1), self.simplex)

    def without_zeros(self) -> "Free":
        """A zero in a distribution stays 0."""
        return self.only(self.values > 0) if self.simplex else self

    def size(self) -> int:
        """The number of parameters. A row that sums to 1 has one fewer than its entries."""
        learned = self.numbers >= 0
        if self.simplex:
            return int(np.count_nonzero(learned) - np.count_nonzero(learned.any(axis=-1)))
        return int(np.count_nonzero(np.bincount(self.numbers[learned])))


class Estimator(ABC):
    """Estimates one family's scorer from the data of one fit, as often as it is asked."""

    data: Any
    points: Floats | None = None  # the steps as T×N coordinates, if they can be clustered
    exact = True  # whether one estimate from labels is final, so that a second would repeat it
    learns = True  # whether the scorer depends on γ at all
    simplices: tuple[str, ...] = ()  # the fields whose rows sum to 1

    @abstractmethod
    def estimate(self, gamma: Responsibilities, previous: Any) -> Any:
        """A scorer with the zeros of `previous`, if given, and no lower an objective than it.

        It has `gamma.n_states` states, which may be those of several starts.
        """

    @abstractmethod
    def document(self, scorer: Any) -> dict[str, Any]:
        """The emission's fields but `type`. Each array has the states as its first axis."""

    def free(self, scorer: Any) -> list[Free]:
        """The fields of `document` that are estimated, to be counted, fixed or given errors."""
        return [
            Free.each((name,), field, name in self.simplices)
            for name, field in self.document(scorer).items()
            if isinstance(field, np.ndarray)
        ]

    @property
    def grouped_points(self) -> Floats | None:
        """The `points`, less any trend that would hide how the states group them."""
        return self.points

    def levels(self, gamma: Responsibilities) -> Floats | None:
        """Each state's weighted mean of the first feature, which EM puts in rising order."""
        return None if self.points is None else gamma.means(self.points[:, 0])

    def log_prior(self, scorer: Any) -> Floats | float:
        """What smoothing adds to the log-likelihood that `estimate` raises, for each state."""
        return 0.0

    def collapsed(self, gamma: Responsibilities, scorer: Any) -> Bools:
        """The states whose likelihood rests on a floor under their variance: see `collapse`."""
        return np.zeros(gamma.n_states, bool)

    def scored_steps(self) -> list[int]:
        """For each part, the steps that it scores: all but those where it lacks a covariate."""
        return [len(self.data)]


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
        self.rows, self.n_states = Rows(axis, self.cell), context.states.size
        self.regressed = context.covariates is not None
        context.reserve_steps(axis.size)
        self.points = self.data = context.read(self.rows)

    @cached_property
    def floors(self) -> Floats:
        """Each feature's least variance, for a continuous family."""
        return (regression_floors if self.regressed else variance_floors)(self.data, self.n_states)

    @cached_property
    def overall(self) -> tuple[Floats, Floats]:
        """Each feature's mean and variance over all steps."""
        gamma = Responsibilities.of_marginals(np.ones((len(self.data), 1)))
        _, means, variances = gamma.normals(self.data)
        return means[0], variances[0]


def ratio(top: Floats, bottom: Floats, otherwise: Floats | float) -> Floats:
    """top / bottom, and `otherwise` where there is nothing to divide by."""
    divisible = bottom > NOTHING
    if np.count_nonzero(divisible) == divisible.size:
        return top / bottom
    return np.asarray(np.divide(top, bottom, np.full(top.shape, otherwise), where=divisible))


def distributions(counts: Floats, pseudocount: float, previous: Floats) -> Floats:
    """Rows of relative frequencies with the zeros of `previous`, which fills any empty row."""
    table, size = np.array(counts, np.float64, order="C"), counts.shape[-1]
    old = np.ascontiguousarray(previous, np.float64).reshape(-1, size)
    relative_frequencies(table.reshape(-1, size), float(pseudocount), old)
    return table


def log_dirichlet(table: Floats, pseudocount: float) -> Floats | float:
    """For each state, the log prior under which a pseudocount gives the likeliest table.

    A constant is left out, and so are the table's zeros.
    """
    if not pseudocount:
        return 0.0
    sums = np.empty(len(table))
    sum_logarithms(np.ascontiguousarray(table).reshape(len(table), -1), float(pseudocount), sums)
    return sums


class FixedEstimator(Estimator):
    """For scores that were computed elsewhere, of which there is nothing to learn."""

    learns = False

    def __init__(self, context: FitContext, scorer: Any) -> None:
        context.reserve_steps(context.states.size)
        self.scorer, self.data = scorer, context.read(scorer)

    def estimate(self, gamma: Responsibilities, previous: Any) -> Any:
        return self.scorer

    def document(self, scorer: Any) -> dict[str, Any]:
        return {}

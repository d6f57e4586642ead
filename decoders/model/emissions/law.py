"""The laws of single numbers, and the scorer of N independent features that follow one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy

from decoders.common.arrays import POSITIVE, Domain, Floats, Ints
from decoders.model.emissions.base import NO_COVARIATES, TileScorer, mixed
from decoders.model.emissions.regression import WeightedValues
from decoders.model.kernels.densities import FAMILIES, Densities, density_scores
from decoders.model.kernels.tiles import Tiling, workspace
from decoders.model.observations.rows import Cell, Rows
from decoders.model.tables.axes import Axis
from decoders.simd.vector import LANES

COUNT = Cell("a count (a whole number from 0 to 2e15) or null", 0.0, 2e15, whole=True)
NO_ZEROS = "A 0 needs the model's 'zero_probabilities'."
AMOUNT = Cell("a number above 0 and up to 1e100, or null", 1e-300, advice=NO_ZEROS)
# Float64 holds every count that such a rate can give.
RATE = Domain("a rate from 0 to 1e15", 0.0, 1e15)
SHAPE = POSITIVE._replace(wording="a positive number from 1e-100 to 1e18", high=1e18)
LOOKED_UP = 512  # counts below this are scored from a table
NO_LOOKUP = np.empty((0, 0))
RAREST = 1e-10  # a fit leaves no rate or probability nearer to impossible than this


class Law(ABC):
    """A family's parameters, as a dataclass of arrays that broadcast together, and its formulas.

    The arrays are Q×N in a scorer, T×Q×N once covariates have moved them, and Q×1 in a fit.
    """

    type: ClassVar[str]  # one of the `FAMILIES` in `kernels/densities.py`, which has its density
    cell: ClassVar[Cell]  # what a value may be
    domains: ClassVar[dict[str, Domain]]  # what each parameter may be
    limits: ClassVar[dict[str, tuple[float, float]]] = {}  # narrower ones, for a fit
    linked: ClassVar[str]  # the parameter on which covariates act,
    link: ClassVar[Literal["identity", "log", "logit"]] = "identity"  # and on what scale
    operations: ClassVar[int] = 8  # roughly, to score one value for one state
    size: ClassVar[int] = 6  # the most `terms` that it has
    heavy_tailed: ClassVar[bool] = False  # a state keeps outliers, which would drag its mean

    @abstractmethod
    def terms(self) -> Sequence[Floats]:
        """The log density's constant, and then the terms that its formula lists."""

    @abstractmethod
    def mean(self) -> Floats:
        """NaN where there is none."""

    @abstractmethod
    def tail(self, x: Floats, upper: bool) -> Floats:
        """P(X ≤ x), or if `upper` P(X > x), which keeps its digits where it is small."""

    @abstractmethod
    def draw(self, random: np.random.Generator) -> Any:
        """A value for each entry of the parameters."""

    @classmethod
    @abstractmethod
    def near(cls, mean: Floats, variance: Floats) -> Self:
        """A law with roughly these moments, from which a fit starts."""

    @abstractmethod
    def maximized(self, values: WeightedValues) -> Self:
        """The M-step: a law under which the weighted values are at least as likely."""

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        """Of ln f(x) by the linked parameter: the first, and about minus the second."""
        raise NotImplementedError

    @staticmethod
    def coordinates(data: Floats) -> Floats:
        """T×N values as points that can be clustered."""
        return data

    def spread(self) -> tuple[Floats, Floats] | None:
        """The centre and roughly the variance of a continuous law, which may collapse."""
        return None

    def map(self, change: Callable[[Floats], Floats]) -> Self:
        return self.replaced(**{name: change(array) for name, array in vars(self).items()})

    def replaced(self, **parameters: Floats) -> Self:
        law = object.__new__(self.__class__)
        law.__dict__.update(vars(self), **parameters)
        return law

    def shifted(self, shift: Floats) -> Self:
        """The law in which `shift` has been added to the linked parameter, on the link's scale."""
        value, domain = getattr(self, self.linked), self.domains[self.linked]
        if self.link == "identity":
            value = value + shift
        elif self.link == "log":
            value = value * np.exp(np.minimum(shift, 460.0))
        else:
            value = scipy.special.expit(scipy.special.logit(value) + shift)
        return self.replaced(**{self.linked: value.clip(domain.low, domain.high)})


def count_tail(tail: Callable[[Floats, bool], Floats], x: Floats, upper: bool) -> Floats:
    """The middle of the jump that a `tail` makes at the count x."""
    return (np.where(x > 0, tail(x - 1, upper), float(upper)) + tail(x, upper)) / 2


def beta_tail(a: Floats, b: Floats, x: Floats, rest: Floats, upper: bool) -> Floats:
    """That of the beta law at x, where `rest` is 1 - x."""
    tail: Floats = scipy.special.betainc(b, a, rest) if upper else scipy.special.betainc(a, b, x)
    return tail


def with_zero(cell: Cell) -> Cell:
    """What a value may be once the law has a mass at zero."""
    return replace(cell, wording=cell.wording.replace("above 0", "from 0"), low=0.0, advice="")


def lookup_cells(law: Law | type[Law], laws: int, has_zeros: bool) -> int:
    """The size of the table of small counts for so many laws, where one pays."""
    dear = law.type == "negative_binomial" or (law.type == "poisson" and has_zeros)
    return LOOKED_UP * laws if dear and laws <= 128 else 0


class LawScorer(TileScorer):
    """A feature's factor is z·[x = 0] + (1 - z)·f(x), where f is the law and z is in `zeros`."""

    def __init__(
        self, rows: Rows, law: Law, zeros: Floats | None = None, slopes: Floats | None = None
    ) -> None:
        super().__init__(rows)
        self.type, self.law, self.zeros = law.type, law, zeros
        with np.errstate(divide="ignore"):
            constant, *own = law.terms()
            self.n_states, width = own[0].shape
            terms = np.zeros((self.n_states, width, 2 + len(own)))
            terms[:, :, 0] = constant
            if zeros is not None:
                terms[:, :, 0] += np.log1p(-zeros)
                terms[:, :, 1] = zeros
        terms[:, :, 2:] = np.array(own).transpose(1, 2, 0)
        self.slopes = np.empty((self.n_states, width, 0)) if slopes is None else slopes
        count = self.slopes.shape[2]
        rows_of_slopes = np.ascontiguousarray(self.slopes).reshape(self.n_states * width, count)
        family = FAMILIES.index(law.type)
        self.densities = Densities(family, terms, rows_of_slopes, zeros is not None, NO_LOOKUP)
        self.vectors = width + count + self.n_states
        each = law.operations + 10 * (zeros is not None) + (20 + count) * (count > 0)
        self.operations = 8 + width * each

    def score_into(self, tiling: Tiling, out: Floats) -> None:
        laws = self._tabulated if tiling.tiles * LANES > 2 * LOOKED_UP else self.densities
        density_scores(tiling, laws, workspace(self.vectors), out)

    @cached_property
    def _tabulated(self) -> Densities:
        """For long input: with the kernel's own scores of small counts, which it then looks up."""
        laws, count = self.densities, len(self.densities.slopes)
        if self.slopes.size or not lookup_cells(self.law, count, self.zeros is not None):
            return laws
        counts, lookup = np.arange(float(LOOKED_UP))[:, None], np.empty((LOOKED_UP, count))
        apart = laws._replace(terms=laws.terms.reshape(count, 1, -1))
        density_scores(Tiling.of(counts, NO_COVARIATES), apart, workspace(1 + count), lookup)
        return laws._replace(lookup=lookup)

    def summands(self, data: Floats) -> Iterator[Floats]:
        rows = Rows(Axis("feature", 1), self.rows.cell)
        for n in range(data.shape[1]):
            column = itemgetter(np.s_[:, [n]])
            zeros = None if self.zeros is None else column(self.zeros)
            alone = LawScorer(rows, self.law.map(column), zeros, column(self.slopes))
            yield alone.given(self.covariates).table_of(column(data))

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        law, cell = self.law.map(lambda array: array[path]), self.law.cell
        law = law.shifted(self.shifts(path)) if self.slopes.size else law
        values = np.clip(law.draw(random), cell.low, cell.high)
        if self.zeros is not None:
            values[random.random(values.shape) < self.zeros[path]] = 0
        return values.astype(np.int64) if cell.whole else values

    def _by_step(self) -> Law:
        return self.law.shifted(self.shifts()) if self.slopes.size else self.law

    def predict(self, data: Floats, weights: Floats) -> Floats:
        means = self._by_step().mean()
        return mixed(weights, means if self.zeros is None else means * (1 - self.zeros))

    def _tail_at(self, x: Floats, upper: bool) -> Floats:
        """T×Q×N."""
        law = self._by_step()
        tail = count_tail(law.tail, x, upper) if law.cell.whole else law.tail(x, upper)
        if self.zeros is None:
            return tail
        return tail * (1 - self.zeros) + self.zeros * np.where(x > 0, float(not upper), 0.5)

    def tail(self, data: Floats, weights: Floats, upper: bool) -> Floats:
        top = np.fmax.reduce(data, axis=None, initial=0.0)
        if self.law.cell.whole and not self.slopes.size and top < len(data):  # each count once
            table = self._tail_at(np.arange(top + 1)[:, None, None], upper)
            tails = np.take_along_axis(table, np.nan_to_num(data[:, None]).astype(np.int64), 0)
        else:
            tails = self._tail_at(data[:, None], upper)
        return np.where(np.isnan(data), np.nan, mixed(weights, tails))

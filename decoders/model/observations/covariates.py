"""Covariates: columns, or their earlier values, on which a model's parameters depend."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field, StrictStr

from decoders.common.arrays import LARGEST, Floats, Ints
from decoders.common.schema import Schema
from decoders.errors import Place, quoted
from decoders.model.observations.columns import Columns
from decoders.model.observations.rows import Cell
from decoders.model.observations.symbols import Symbols
from decoders.model.tables.axes import Axis

LONGEST_LAG = 10_000  # a stream's cursor carries this many values
LAGGED = re.compile(r"(.*)\[-([0-9]{1,9})\]", re.DOTALL)
NUMBER = Cell("a number from -1e100 to 1e100, or null", switch=True)
# Why a feature cannot be a covariate at its own step: of its own part, and of the transitions.
OWN_FEATURE = "cannot be a covariate of itself"
EMITTED_LATER = "is emitted after the move that it would govern"

Source: TypeAlias = tuple[str, int]  # a column and a lag


class CovariateName(Schema):
    """A covariate that cannot be written in the short form `column[-lag]=level`."""

    column: str = Field(description="The column's name.")
    lag: int = Field(0, ge=0, description="How many steps earlier its value is taken.")
    level: str | None = Field(None, description="For a text column: the level that gives 1.")


CovariateNames = Annotated[
    list[StrictStr | CovariateName], Field(strict=False, fail_fast=True, min_length=1)
]
Centres = Annotated[
    list[Annotated[float, Field(ge=-LARGEST, le=LARGEST, allow_inf_nan=False)]],
    Field(strict=False, fail_fast=True),
]


class Covariate(NamedTuple):
    column: str
    lag: int = 0
    level: str | None = None

    @classmethod
    def of(cls, name: "str | CovariateName | Covariate") -> Self:
        if not isinstance(name, str):
            return cls(name.column, name.lag, name.level)
        column, has_level, level = name.partition("=")
        lagged = LAGGED.fullmatch(column)
        column, lag = (lagged[1], int(lagged[2])) if lagged else (column, 0)
        return cls(column, lag, level if has_level else None)

    @property
    def source(self) -> Source:
        return self.column, self.lag

    @property
    def name(self) -> str:
        level = "" if self.level is None else f"={self.level}"
        return self.column + f"[-{self.lag}]" * (self.lag > 0) + level

    @property
    def written(self) -> str | dict[str, Any]:
        """As a document holds it: by its name, unless that would be read as another."""
        if Covariate.of(self.name) == self:
            return self.name
        return {field: value for field, value in self._asdict().items() if value not in (0, None)}


def covariate_of(name: str | CovariateName, columns: Collection[str]) -> Covariate:
    """As a fit reads a name: a column of exactly that name comes first."""
    return Covariate(name) if isinstance(name, str) and name in columns else Covariate.of(name)


@dataclass(frozen=True)
class Covariates:
    """The C covariates of one part of an emission, or of the transitions."""

    terms: tuple[Covariate, ...]
    centres: Floats
    place: Place  # that of their names

    @classmethod
    def of(
        cls,
        names: Sequence[str | CovariateName | Covariate],
        centres: Sequence[float] | None,
        place: Place,
    ) -> Self:
        terms = tuple(map(Covariate.of, names))
        for index, term in enumerate(terms):
            if term.lag > LONGEST_LAG:
                raise place.at(index).refuse(f"Give a lag of at most {LONGEST_LAG:,} steps.")
        covariates = cls(terms, np.array(centres or [0.0] * len(terms), np.float64), place)
        covariates.axis  # noqa: B018  # it refuses a name that comes twice
        return covariates

    @cached_property
    def axis(self) -> Axis:
        return Axis.named("covariate", [term.name for term in self.terms], self.place, True)

    def refuse_unlagged(self, features: Iterable[str], why: str) -> None:
        known = set(features)
        for index, term in enumerate(self.terms):
            if not term.lag and term.column in known:
                earlier = quoted(term._replace(lag=1).name)
                detail = f"{quoted(term.column)} {why}. For its previous value, write {earlier}."
                raise self.place.at(index).refuse(detail)


class CovariateReader:
    """Reads the columns that a model's covariates come from, once for each lag that they use.

    A source is T floats: numbers, or the indices of levels, and NaN where one is missing.
    """

    def __init__(self, sets: Sequence[Covariates], features: Mapping[str, Symbols | None]) -> None:
        """`features` are the modelled columns, each with its alphabet if it is text."""
        terms = [term for covariates in sets for term in covariates.terms]
        self.lags: dict[str, set[int]] = {}
        levels: dict[str, dict[str, None]] = {}
        for column, lag, level in terms:
            self.lags.setdefault(column, set()).add(lag)
            if level is not None:
                levels.setdefault(column, {})[level] = None
        self.alphabets = {
            column: Symbols(Axis("level", len(names), tuple(names)), indexed=False)
            for column, names in levels.items()
            if column not in features
        } | {column: symbols for column, symbols in features.items() if symbols}
        for covariates in sets:
            for index, term in enumerate(covariates.terms):
                self._check(term, covariates.place.at(index))
        self.depths = {column: max(lags) for column, lags in self.lags.items() if max(lags)}

    def _check(self, term: Covariate, place: Place) -> None:
        alphabet, column = self.alphabets.get(term.column), quoted(term.column)
        if alphabet and term.level is None:
            example = quoted(term._replace(level=next(iter(alphabet.axis.positions))).name)
            raise place.refuse(f"The column {column} holds text; name a level, as in {example}.")
        if term.level is not None and not alphabet:
            raise place.refuse(f"The column {column} holds numbers, so it has no levels.")
        if alphabet:
            alphabet.axis.index(term.level, place)

    def column(self, columns: Columns, name: str, lenient: bool) -> Floats:
        if (alphabet := self.alphabets.get(name)) is None:
            return columns.read(name, NUMBER.read_column)
        return as_source(alphabet.read_column(columns, name, lenient), alphabet)

    def sources(self, columns: Mapping[str, Floats]) -> dict[Source, Floats]:
        """Each column at each lag that is used. A lagged one is also kept as it is."""
        sources = {}
        for name, lags in self.lags.items():
            sources[name, 0] = values = columns[name]
            for lag in lags - {0}:
                earlier = np.full(min(lag, len(values)), math.nan), values[:-lag]
                sources[name, lag] = np.concatenate(earlier)
        return sources

    def values(self, covariates: Covariates, sources: Mapping[Any, Any]) -> Floats:
        """C×T: each covariate less its centre, and NaN where it is missing."""
        steps = len(sources[covariates.terms[0].source])
        table = np.empty((len(covariates.terms), steps))
        for row, term, centre in zip(table, covariates.terms, covariates.centres, strict=True):
            source = sources[term.column, term.lag]
            if term.level is not None:
                code = self.alphabets[term.column].axis.positions[term.level]
                source = (source == code) + 0.0 * source
            np.subtract(source, centre, out=row)
        return table

    def separate(self, sources: Mapping[Any, Any], starts: Ints) -> None:
        """Blank the lagged values that reach back past one of these steps."""
        for name in self.depths:
            steps = len(sources[name, 0])
            lengths = np.diff(starts, append=steps)
            ages = np.arange(steps) - starts.repeat(lengths)
            for lag in self.lags[name] - {0}:
                sources[name, lag][ages < lag] = math.nan

    def resume(self, sources: Mapping[Any, Any], history: Floats) -> Floats:
        """Fill in the lags that reach into `history`, and return the history after these steps.

        A history is the last values of each lagged column, as many as its longest lag.
        """
        after, first = [np.empty(0)], 0
        for name, depth in self.depths.items():
            before, values = history[first : first + depth], sources[name, 0]
            if alphabet := self.alphabets.get(name):  # it comes from a cursor, and is not trusted
                before = np.where(np.isin(before, range(alphabet.size)), before, math.nan)
            for lag in self.lags[name] - {0}:
                sources[name, lag][:lag] = before[depth - lag :][: len(values)]
            after.append(np.concatenate([before, values[-depth:]])[-depth:])
            first += depth
        return np.concatenate(after)


def as_source(indices: Ints, alphabet: Symbols) -> Floats:
    return np.where(indices < alphabet.size, indices, math.nan)

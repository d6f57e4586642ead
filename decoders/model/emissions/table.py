"""The emission of a model that reads a table by column: it has parts, covariates, or both."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.errors import DOCUMENT, quoted
from decoders.factors.emission_scores import Block, in_order
from decoders.model.emissions.base import RowScorer, Scorer, feature_index
from decoders.model.observations.columns import (
    Columns,
    KeyedSteps,
    LoneColumn,
    columns_of,
    is_keyed,
)
from decoders.model.observations.covariates import CovariateReader, Covariates, as_source
from decoders.model.observations.steps import steps_of


class Part(NamedTuple):
    scorer: Scorer
    covariates: Covariates | None = None


class Readings:
    """A table as it has been read: each part's data by its number, and the covariates' sources."""

    __slots__ = ("arrays",)

    def __init__(self, arrays: dict[Any, Any]) -> None:
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, steps: slice) -> "Readings":
        return Readings({key: array[steps] for key, array in self.arrays.items()})


class TableScorer(Scorer):
    """obs[t][j] is the sum of its parts' scores. It also reads the transitions' covariates."""

    def __init__(
        self,
        family: str,
        parts: Sequence[Part],
        chain: Covariates | None = None,
        reader: CovariateReader | None = None,
    ) -> None:
        """`reader` spares the checks, where the covariates are those of an earlier scorer."""
        self.type, self.parts, self.chain = family, parts, chain
        scorers = [part.scorer for part in parts]
        sets = [covariates for covariates in (*(p.covariates for p in parts), chain) if covariates]
        alphabets = {name: scorer.alphabet for scorer in scorers for name in scorer.columns}
        self.reader = reader or CovariateReader(sets, alphabets)
        self.features = tuple(name for scorer in scorers for name in scorer.features or ()) or None
        self.symbols = scorers[0].symbols if len(scorers) == 1 else None
        self.predicts = any(scorer.predicts for scorer in scorers)
        self.history = sum(self.reader.depths.values())
        covariates = sum(len(covariates.terms) for covariates in sets)
        self.width = len(alphabets) + len(self.reader.lags) + 2 * covariates
        self.operations = sum(scorer.operations + 4 for scorer in scorers) + 30 * covariates

    @classmethod
    def of(cls, scorer: Scorer, chain: Covariates | None = None) -> "TableScorer":
        """Any emission in this form, with the covariates of the transitions."""
        if isinstance(scorer, TableScorer) and chain is None:
            return scorer
        return cls(scorer.type, cls.parts_of(scorer), chain)

    @staticmethod
    def parts_of(scorer: Scorer) -> Sequence[Part]:
        return scorer.parts if isinstance(scorer, TableScorer) else [Part(scorer)]

    @cached_property
    def columns(self) -> dict[str, str]:
        modelled = {name: kind for p in self.parts for name, kind in p.scorer.columns.items()}
        text = self.reader.alphabets
        return modelled | {name: "text" if name in text else "number" for name in self.reader.lags}

    @property
    def texts(self) -> list[Iterable[str]]:
        return [alphabet.axis.positions for alphabet in self.reader.alphabets.values()]

    @property
    def by_name(self) -> bool:
        return len(self.columns) > 1

    @property
    def numeric_features(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.scorer.numeric_features or ())

    def in_causal_order(self) -> list[Part]:
        """The parts, each after those whose features of the same step are its covariates."""
        owners = {name: n for n, part in enumerate(self.parts) for name in part.scorer.columns}
        causes = {
            n: {owners[t.column] for t in part.covariates.terms if not t.lag and t.column in owners}
            if part.covariates
            else set()
            for n, part in enumerate(self.parts)
        }
        try:
            return [self.parts[n] for n in TopologicalSorter(causes).static_order()]
        except CycleError as cycle:
            part = self.parts[cycle.args[1][0]]
            place = part.covariates.place if part.covariates else DOCUMENT
            raise place.refuse(
                f"{quoted(next(iter(part.scorer.columns)))} comes to depend on itself at the same "
                "step, through these covariates. Remove one, or give it a lag."
            ) from None

    def read(self, observations: Any, lenient: bool) -> Readings:
        columns = self._by_column(observations, lenient)
        arrays: dict[Any, Any] = {}
        known: dict[str, Floats] = {}
        for number, (scorer, _) in enumerate(self.parts):
            arrays[number] = data = scorer.read(self._share(scorer, columns), lenient)
            for n, name in enumerate(scorer.columns):
                if name in self.reader.lags and scorer.alphabet:
                    known[name] = as_source(data, scorer.alphabet)
                elif name in self.reader.lags and _has_gaps(scorer):
                    known[name] = data[:, n]
        for name in self.reader.lags:
            if name not in known:
                known[name] = self.reader.column(columns, name, lenient)
        return Readings(arrays | self.reader.sources(known))

    def _by_column(self, observations: Any, lenient: bool) -> Columns:
        if (columns := columns_of(observations)) is not None:
            return columns
        first = self.parts[0].scorer
        if self.by_name or (first.alphabet and is_keyed(observations)):
            absent: dict[str, Any] = dict.fromkeys(self.columns)
            for scorer, _ in self.parts:
                if isinstance(scorer, RowScorer) and not math.isnan(scorer.rows.cell.absent):
                    absent |= dict.fromkeys(scorer.columns, scorer.rows.cell.absent)
            return KeyedSteps(list(steps_of(observations)), absent)
        values = observations if first.alphabet else first.read(observations, lenient)
        return LoneColumn(next(iter(self.columns)), values)

    def _share(self, scorer: Scorer, columns: Columns) -> Any:
        """What a part reads. One that tells a null step from a null number needs keyed steps."""
        if not isinstance(columns, KeyedSteps) or scorer.alphabet or _has_gaps(scorer):
            return columns
        own = scorer.columns
        return [step and {key: step[key] for key in step if key in own} for step in columns.given]

    def read_in_slices(self, observations: Any, lenient: bool) -> Readings:
        data: Readings = super().read_in_slices(observations, lenient)
        if self.history and type(observations) is list:  # lags reach across the slices
            whole = {name: data.arrays[name, 0] for name in self.reader.lags}
            data.arrays |= self.reader.sources(whole)
        return data

    def read_joined(self, observations: Any, offsets: Ints, lenient: bool) -> Readings:
        data = self.read(observations, lenient)
        self.reader.separate(data.arrays, offsets[:-1])
        return data

    def resume(self, data: Readings, history: Floats) -> Floats:
        return self.reader.resume(data.arrays, history)

    def join(self, parts: Sequence[Readings]) -> Readings:
        joins = {number: part.scorer.join for number, part in enumerate(self.parts)}
        return Readings(
            {
                key: joins.get(key, np.concatenate)([one.arrays[key] for one in parts])
                for key in parts[0].arrays
            }
        )

    def _each(self, data: Readings) -> list[tuple[Scorer, Any]]:
        """Each part's scorer, given the covariates of these steps, and its own data."""
        return [
            (scorer.given(self.reader.values(covariates, data.arrays)) if covariates else scorer,
             data.arrays[number])
            for number, (scorer, covariates) in enumerate(self.parts)
        ]  # fmt: skip

    def score(self, data: Readings) -> Block:
        blocks = [scorer.score(own) for scorer, own in self._each(data)]
        if len(blocks) == 1:
            return blocks[0]
        tables = [
            table.take(rows, axis=0) if part.scorer.tabulated else table
            for part, (table, rows) in zip(self.parts, blocks, strict=True)
        ]
        for table in tables[1:]:
            tables[0] += table
        return in_order(tables[0])

    def predict(self, data: Readings, weights: Floats) -> Floats:
        return np.hstack([scorer.predict(own, weights) for scorer, own in self._each(data)])

    def tails(self, data: Readings, weights: Floats) -> Floats:
        tables = [scorer.tails(own, weights) for scorer, own in self._each(data)]
        return np.concatenate(tables, axis=2)

    def density(self, feature: str | int, grid: Any) -> Floats:
        names = self.features or ()
        name = names[feature_index(feature, names, len(names))]
        scorer = next(part.scorer for part in self.parts if name in part.scorer.columns)
        return scorer.density(name, grid)


def _has_gaps(scorer: Scorer) -> bool:
    """Whether its data are rows of numbers, in which any one may be missing."""
    return isinstance(scorer, RowScorer) and scorer.rows.cell.gaps

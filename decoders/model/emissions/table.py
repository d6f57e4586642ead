"""The emission of a model that reads a table by column: it has parts, covariates, or both."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, starmap
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.errors import DOCUMENT, quoted
from decoders.factors.emission_scores import BLOCK_CELLS, Arrange, Block, in_order
from decoders.model.emissions.base import RowScorer, Scorer
from decoders.model.observations.columns import (
    Columns,
    KeyedSteps,
    LoneColumn,
    columns_of,
    is_keyed,
)
from decoders.model.observations.covariates import CovariateReader, Covariates, Source, as_source
from decoders.model.observations.steps import steps_of

LONG = 2048  # from so many steps on, a `Lookup` pays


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

    def __getitem__(self, steps: slice | Ints) -> "Readings":
        return Readings({key: array[steps] for key, array in self.arrays.items()})


class Lookup(NamedTuple):
    """The scores in every case of a symbol that depends on levels alone, as on earlier symbols."""

    table: Floats
    sources: list[Source]
    shape: list[int]  # of the cases: each source's levels and then the symbols, missing included

    def rows(self, data: Readings, symbols: Ints) -> Ints:
        rows: Any = 0.0
        for source, (size, inner) in zip(self.sources, pairwise(self.shape), strict=True):
            rows = (rows + np.fmin(data.arrays[source], size - 1)) * inner
        return symbols + np.asarray(rows, np.int64)


class TableScorer(Scorer):
    """b[t][j] is the sum of its parts' scores. It also reads the transitions' covariates."""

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
        self.modelled = {name: scorer.alphabet for scorer in scorers for name in scorer.columns}
        self.reader = reader or CovariateReader(sets, self.modelled)
        self.features = tuple(name for scorer in scorers for name in scorer.features or ()) or None
        self.symbols = scorers[0].symbols if len(scorers) == 1 else None
        self.predicts = any(scorer.predicts for scorer in scorers)
        self.components = max(scorer.components for scorer in scorers)
        self.history = sum(self.reader.depths.values())
        covariates = sum(len(covariates.terms) for covariates in sets)
        self.width = len(self.modelled) + len(self.reader.lags) + 2 * covariates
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
        names, text = [*self.modelled, *self.reader.lags], self.reader.alphabets
        return {name: "text" if name in text else "number" for name in names}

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

    def _given(self, part: Part, data: Readings) -> Scorer:
        """A part's scorer for these steps."""
        if part.covariates is None:
            return part.scorer
        return part.scorer.given(self.reader.values(part.covariates, data.arrays))

    def by_part(self, data: Readings) -> list[tuple[Scorer, Any]]:
        return [(self._given(part, data), data.arrays[n]) for n, part in enumerate(self.parts)]

    @cached_property
    def _lookups(self) -> list[Lookup | None]:
        return [self._lookup(part) for part in self.parts]

    def _lookup(self, part: Part) -> Lookup | None:
        terms, alphabet = part.covariates.terms if part.covariates else (), part.scorer.alphabet
        if not (alphabet and terms and all(term.level is not None for term in terms)):
            return None
        sources = {term.source: self.reader.alphabets[term.column] for term in terms}
        shape = [levels.size + 1 for levels in (*sources.values(), alphabet)]
        if math.prod(shape) * (part.scorer.n_states + len(terms)) > BLOCK_CELLS:
            return None
        *codes, symbols = np.indices(shape).reshape(len(shape), -1)
        cases = Readings(dict(zip(sources, map(as_source, codes, sources.values()), strict=True)))
        return Lookup(self._given(part, cases).score(symbols)[0], list(sources), shape)

    def _looked_up(self, number: int, data: Readings) -> Block | None:
        lookup = self._lookups[number] if len(data) >= LONG else None
        return lookup and (lookup.table, lookup.rows(data, data.arrays[number]))

    def score(self, data: Readings) -> Block:
        total: Any = None
        for number, part in enumerate(self.parts):
            found = self._looked_up(number, data)
            table, rows = found or self._given(part, data).score(data.arrays[number])
            if len(self.parts) == 1:
                return table, rows
            own = table.take(rows, axis=0) if found or part.scorer.tabulated else table
            total = own if total is None else np.add(total, own, out=total)
        return in_order(total)

    def score_lanes(self, data: Readings, arrange: Arrange) -> Floats:
        def scores(number: int, part: Part) -> Floats:
            if found := self._looked_up(number, data):
                return arrange(*found)
            return self._given(part, data).score_lanes(data.arrays[number], arrange)

        total: Floats = reduce(iadd, starmap(scores, enumerate(self.parts)))
        return total


def _has_gaps(scorer: Scorer) -> bool:
    """Whether its data are rows of numbers, in which any one may be missing."""
    return isinstance(scorer, RowScorer) and scorer.rows.cell.gaps

"""Draws observations along a path, for any emission: with parts, covariates, lags and totals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.common.stopping import may_stop
from decoders.errors import REQUEST, InvalidObservation, InvalidRequest, quoted
from decoders.factors.emission_scores import BLOCK_CELLS
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.law import COUNT
from decoders.model.emissions.table import Readings, TableScorer
from decoders.model.observations.columns import Columns, columns_of
from decoders.model.observations.covariates import as_source

PLACE = REQUEST.at("columns")
ROUND = Cost(operations=10**6)  # Python's share, for one part in one block of steps


class Drawing:
    """One sequence, drawn in blocks so short that no step needs a value from its own block."""

    def __init__(self, emission: Scorer, steps: int, columns: Any) -> None:
        """`columns` holds what cannot be drawn: covariates, and the totals of multinomials."""
        self.emission, self.table, self.steps = emission, TableScorer.of(emission), steps
        counted = [part.scorer for part in self.table.parts if part.scorer.needs_totals]
        self.totals = {s: "total" + f"_{n + 1}" * (n > 0) for n, s in enumerate(counted)}
        for scorer, _ in self.table.parts:
            if not (scorer.predicts or scorer.alphabet):  # without a law, it may refuse at once
                scorer.sample(np.empty(0, np.int64), np.random.default_rng(0))
        self.given = self._read(columns)
        blank = {name: np.full(steps, math.nan) for name in self.table.reader.lags}
        self.data = Readings(self.table.reader.sources(blank | self.given))

    def _read(self, columns: Any) -> dict[str, Floats]:
        reader = self.table.reader
        needed = [name for name in reader.lags if name not in self.table.modelled]
        if not (names := [*needed, *self.totals.values()]):
            if columns is not None:
                raise PLACE.refuse("Remove 'columns': this model draws all that it reads.")
            return {}
        if columns is None:
            listed = ", ".join(map(quoted, names[:12]))
            raise PLACE.refuse(f"Add 'columns' with {listed}, which the model cannot draw.")
        try:
            table = columns_of({"columns": columns} if isinstance(columns, dict) else columns)
            if table is None or len(table) != self.steps:
                raise PLACE.refuse(f"Give an object with {self.steps:,} values for each column.")
            given = {name: reader.column(table, name, False) for name in needed}
            return given | {name: _totals(table, name) for name in self.totals.values()}
        except InvalidObservation as error:
            path = PLACE.path + (error.path or ())[2:]
            raise InvalidRequest(error.detail, path=path, step=error.step) from None

    def observations(
        self, path: Ints, random: np.random.Generator, walk: Callable[[slice], None] | None = None
    ) -> Any:
        """Those along `path`. If given, `walk(steps)` first fills in each block of the path."""
        parts, span = self.table.in_causal_order(), span_of(self.emission)
        pieces: dict[Scorer, list[Any]] = {part.scorer: [] for part in parts}
        for first in range(0, self.steps or 1, span):
            may_stop()
            steps = slice(first, min(first + span, self.steps))
            if walk:
                walk(steps)
            for scorer, covariates in parts:
                given = scorer
                if covariates:  # one that is missing, as a lag is at the start, takes its centre
                    values = self.table.reader.values(covariates, self.data[steps].arrays)
                    given = scorer.given(np.where(values == values, values, 0.0))
                elif scorer.needs_totals:
                    given = scorer.given(self.given[self.totals[scorer]][None, steps])
                pieces[scorer].append(drawn := given.sample(path[steps], random))
                self._feed_back(scorer, drawn, first)
        whole = {scorer: _joined(blocks) for scorer, blocks in pieces.items()}
        return self._by_column(whole) if self.table is self.emission else whole[parts[0].scorer]

    def _feed_back(self, scorer: Scorer, drawn: Any, first: int) -> None:
        """Make what was drawn from step `first` on a source of covariates, at each of its lags."""
        for n, name in enumerate(scorer.columns):
            if lags := self.table.reader.lags.get(name):
                alphabet = scorer.alphabet
                values = (
                    as_source(alphabet.read(drawn, False), alphabet) if alphabet else drawn[:, n]
                )
                for lag in lags:
                    later = self.data.arrays[name, lag][first + lag : first + lag + len(values)]
                    later[:] = values[: len(later)]

    def _by_column(self, drawn: dict[Scorer, Any]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for scorer, _ in self.table.parts:
            values = [drawn[scorer]] if scorer.alphabet else np.ascontiguousarray(drawn[scorer].T)
            columns |= zip(scorer.columns, values, strict=True)
        for name in self.table.reader.lags:
            if name not in columns and (alphabet := self.table.reader.alphabets.get(name)):
                levels = np.array([*alphabet.axis.positions, None], object)
                columns[name] = levels[np.nan_to_num(self.given[name], nan=-1).astype(int)].tolist()
            elif name not in columns:
                columns[name] = self.given[name]
        return {"columns": columns}


def span_of(emission: Scorer) -> int:
    """The steps that are drawn at a time: no more than the shortest lag of a modelled column."""
    if not isinstance(emission, TableScorer):
        return 2**62
    lags = [lag for name in emission.modelled for lag in emission.reader.lags.get(name, ()) if lag]
    return min([*lags, max(BLOCK_CELLS // emission.operations, 1)])


def cost(emission: Scorer, steps: int) -> Cost:
    """An upper estimate for the observations of so many steps."""
    numbers, parts = steps * (emission.width or 1), len(TableScorer.parts_of(emission))
    rounds = parts * (steps // span_of(emission) + 1)
    work = Cost(500 * numbers + 20 * steps * emission.operations, 48 * numbers + 256 * rounds)
    return work + ROUND * rounds + Cost(response_numbers=numbers)


def _totals(table: Columns, name: str) -> Floats:
    totals = table.read(name, COUNT.read_column)
    if (gaps := np.flatnonzero(np.isnan(totals))).size:
        raise PLACE.at(name, int(gaps[0])).refuse("Give a count here: a total cannot be missing.")
    return totals


def _joined(blocks: list[Any]) -> Any:
    if isinstance(blocks[0], list):
        return [symbol for block in blocks for symbol in block]
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

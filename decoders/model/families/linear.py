"""A weighted sum of features, which is how a CRF scores a step."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import FINITE, Floats, Ints, is_packed
from decoders.common.schema import Names, OptionalTable, Table
from decoders.errors import OBSERVATIONS, quoted
from decoders.factors.emission_scores import Block, in_order
from decoders.model.emissions.base import Emission, RowScorer, Scorer
from decoders.model.kernels.linear import dense_scores
from decoders.model.observations.sparse import Features, SparseRows
from decoders.model.observations.steps import steps_of
from decoders.model.tables.reader import Reader

COEFFICIENT = FINITE._replace(absent=0.0)
CELLS_PER_NAME = 24
STRANGERS = 20  # so many distinct names, of which the model knows none, are a mistake


class Linear(Emission):
    """An observation is N numbers, a list of the names that are on, or `{"name": value}`."""

    type: Literal["linear"] = Field(description="The emission family. For CRF kinds only.")
    features: Names | None = Field(
        None, description="N unique names. Without them, the keys of `weights` are the names."
    )
    weights: Table = Field(description='Q×N, or `{"state": {"feature": weight}}`.')
    bias: OptionalTable = Field(None, description="Q weights, added at each step that is there.")

    def prepare(self, reader: Reader) -> Scorer:
        if reader.generative:
            place = reader.place.at("type")
            raise place.refuse("The emission 'linear' needs the kind 'crf' or 'semi_crf'.")
        keys = None if self.features else self._keys()
        features = reader.axis("feature", self.features or keys, [self.weights], optional=True)
        reader.reserve(CELLS_PER_NAME * features.size)
        weights = reader.table("weights", self.weights, [reader.states, features], COEFFICIENT)
        table = np.zeros((features.size + 1, reader.states.size))
        table[:-1] = weights.T
        if self.bias is not None:
            table[-1] = reader.table("bias", self.bias, [reader.states], COEFFICIENT)
        return LinearScorer(Features(features, ordered=not keys), table)

    def _keys(self) -> list[str] | None:
        """The names that keyed weights use, unless all are indices."""
        rows = self.weights.values() if isinstance(self.weights, dict) else self.weights
        if is_packed(self.weights) or not isinstance(self.weights, dict | list | tuple):
            return None
        if not all(isinstance(row, dict) and not is_packed(row) for row in rows):
            return None
        keys = set(map(str, chain.from_iterable(rows)))
        return None if keys and all(map(str.isdecimal, keys)) else sorted(keys) or [""]


class LinearScorer(RowScorer):
    type = "linear"
    sparse = True

    def __init__(self, rows: Features, table: Floats) -> None:
        """`table` is (N + 1)×Q, and its last row is the bias."""
        super().__init__(rows)
        self.table = table
        self.width = rows.axis.size if rows.ordered else None
        # A wide row costs more to read than to score.
        self.operations = 8 + min(rows.axis.size, 300)

    def read(self, observations: Any, lenient: bool) -> Any:
        return self.read_joined(observations, None, lenient)

    def read_joined(self, observations: Any, offsets: Ints | None, lenient: bool) -> Any:
        data = self.rows.read(observations, lenient)
        if isinstance(data, SparseRows) and not lenient:
            # A step without a known name has one entry at most, which is the bias.
            if offsets is None:
                suspects = [(0, len(data))] * (len(data.features) <= len(data))
            else:
                sparse = np.flatnonzero(np.diff(data.starts[offsets]) <= np.diff(offsets))
                suspects = [(offsets[n], offsets[n + 1]) for n in sparse]
            for first, stop in suspects:
                self._refuse_strangers(steps_of(observations)[first:stop], data[first:stop])
        return data

    def _refuse_strangers(self, steps: Any, data: SparseRows) -> None:
        if (data.features[data.starts[0] : data.starts[-1]] < self.rows.axis.size).any():
            return
        rows = (step for step in steps if isinstance(step, list | tuple | dict))
        names = dict.fromkeys(filter(str.__instancecheck__, chain.from_iterable(rows)))
        if len(names) >= STRANGERS:
            given, known = (
                ", ".join(map(quoted, islice(some, 3)))
                for some in (names, self.rows.axis.positions)
            )
            raise OBSERVATIONS.refuse(
                f"The model knows none of these {len(names):,} feature names ({given}, …); its own "
                f"are like {known}. Name the features as in training, or set 'unknown_symbols' to "
                "'missing' to decode without them."
            )

    def score(self, data: Floats | SparseRows) -> Block:
        if isinstance(data, SparseRows):
            return in_order(data.times(self.table))
        out = np.empty((len(data), self.table.shape[1]))
        dense_scores(data, self.table, out)
        return in_order(out)

    def join(self, parts: Sequence[Any]) -> Any:
        if all(isinstance(part, np.ndarray) for part in parts):
            return super().join(parts)
        return SparseRows.join(list(map(SparseRows.of, parts)))

"""The training sequences, as one concatenation with offsets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np

from decoders.common.arrays import Array, Bools, Ints, numbers
from decoders.common.limits import Limits
from decoders.errors import OBSERVATIONS, REQUEST
from decoders.inference.paths import Spans, segments
from decoders.learning.labels import LabelReader
from decoders.learning.request import FitRequest
from decoders.model.families import FAMILIES
from decoders.model.observations.columns import columns_of, each_sequence
from decoders.model.observations.steps import column_names, steps_of
from decoders.model.tables.axes import Axis

T = TypeVar("T")


@dataclass(frozen=True)
class Corpus:
    observations: Sequence[Any]  # each sequence's, unpacked: a list, string, array or `Columns`
    lengths: Ints  # the steps of each
    states: Axis
    labels: Ints | None  # a state index for each step, or -1 where it is unknown; None if all are

    @classmethod
    def of(cls, request: FitRequest, limits: Limits) -> Self:
        given = [one.observations for one in request.sequences]
        features = request.emission.features
        observations = each_sequence(partial(_unpacked, features, request.generative), given)
        lengths = np.fromiter(map(len, observations), np.int64, len(observations))
        if not lengths.any():
            raise OBSERVATIONS.refuse("There is no step to learn from.").within("sequences", 0)
        states, labels = LabelReader(request, lengths, limits).read()
        fields = FAMILIES[request.emission.type].model_fields
        by_state = "features" not in fields and "parts" not in fields
        if by_state and any(map(column_names, given)):
            unpacked = partial(_unpacked, states.names, request.generative)
            observations = each_sequence(unpacked, given)
        elif by_state and states.names and not request.states and labels is not None:
            _check_order(observations, labels, states.size)
        return cls(observations, lengths, states, labels)

    @cached_property
    def offsets(self) -> Ints:
        """The first step of each sequence that has any, and then the number of steps."""
        return np.concatenate([[0], self.lengths[self.lengths > 0].cumsum()])

    @cached_property
    def steps(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def longest(self) -> int:
        """The steps of the longest sequence."""
        return int(self.lengths.max())

    @cached_property
    def labelled(self) -> bool:
        """Whether every step has a label."""
        return self.labels is not None and bool(self.labels.min() >= 0)

    @cached_property
    def lasts(self) -> Bools:
        """Whether each step is the last of its sequence."""
        lasts = np.zeros(self.steps, bool)
        lasts[self.offsets[1:] - 1] = True
        return lasts

    @cached_property
    def complete(self) -> Bools:
        """Whether each step lies in a sequence whose labels are all known."""
        assert self.labels is not None
        known: Bools = np.logical_and.reduceat(self.labels >= 0, self.offsets[:-1])
        return known.repeat(np.diff(self.offsets))

    def each(self, read: Callable[[Any], T]) -> list[T]:
        """`read` on each sequence's observations. Its errors come to point at that sequence."""
        return each_sequence(read, self.observations)

    def runs(self) -> Spans:
        """The runs of equal labels, none of which crosses into the next sequence."""
        assert self.labels is not None
        return segments(self.labels, self.lasts | (self.labels != np.roll(self.labels, -1)))


def _check_order(observations: Sequence[Any], labels: Ints, q: int) -> None:
    """Refuse unnamed columns of scores that plainly do not follow the sorted labels."""
    tables = [numbers(steps, -np.inf) for steps in observations if len(steps)]
    if any(table is None or table.shape[1:] != (q,) for table in tables):
        return  # they are keyed by state, or their reader will refuse them
    favoured = np.concatenate([table.argmax(axis=1) for table in tables if table is not None])
    pairs = np.bincount((labels * q + favoured)[labels >= 0], minlength=q * q).reshape(q, q)
    enough = pairs.trace() + max(pairs.sum() / 4, 2 * pairs.sum() ** 0.5)
    if pairs.max(axis=1).sum() >= enough and pairs[np.arange(q), matching(pairs)].sum() >= enough:
        raise REQUEST.at("states").refuse(
            "Add 'states', in the order of the columns. The labels are taken in sorted order, and "
            "the scores agree with them far better in another."
        )


def matching(overlap: Array) -> Ints:
    """A column for each row of a square table, with the highest sum."""
    from scipy.optimize import linear_sum_assignment  # only here, since it is slow to import

    columns: Ints = linear_sum_assignment(overlap, maximize=True)[1]
    return columns


def _unpacked(names: Sequence[str] | None, keep_columns: bool, observations: Any) -> Any:
    if keep_columns and (columns := columns_of(observations)) is not None:
        return columns
    return observations if isinstance(observations, str) else steps_of(observations, names)

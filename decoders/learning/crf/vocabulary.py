"""The features that training sequences use, and the sequences as rows over them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, compress
from operator import length_hint
from typing import Any

import numpy as np

from decoders.common.cost import Cost
from decoders.errors import REQUEST, InvalidObservation
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.model.observations.sparse import Features, SparseRows
from decoders.model.observations.steps import by_kind, first_cells
from decoders.model.tables.axes import Axis

BYTES_PER_CELL = 120  # at the height of reading
SIZED = (list, tuple, dict, np.ndarray)


def read_features(
    names: Sequence[str] | None, earlier: Axis | None, corpus: Corpus, budget: Budget
) -> tuple[Axis, SparseRows]:
    """Without `names`, the features are the `earlier` ones and then those that the steps add."""
    listed = [part for part in corpus.observations if isinstance(part, list | tuple)]
    arrays = [part for part in corpus.observations if isinstance(part, np.ndarray)]
    steps = list(chain.from_iterable(listed))
    groups = {kind: group for kind, _, group in by_kind(steps, steps)}
    sized = (group for kind, group in groups.items() if issubclass(kind, SIZED))
    cells = sum(map(length_hint, chain.from_iterable(sized))) + sum(array.size for array in arrays)
    budget.admit(Cost(bytes=BYTES_PER_CELL * (cells + corpus.steps)))

    if names is not None:
        reader = Features(Axis.named("feature", names, REQUEST.at("emission", "features"), True))
    elif earlier is not None and earlier.names is None:
        reader = Features(earlier)
    elif found := _names(groups, earlier.names or () if earlier else ()):
        reader = Features(Axis("feature", len(found), found), ordered=False)
    else:
        reader = Features(Axis("feature", _width(arrays, steps), optional=True))
    if len(steps) == corpus.steps:
        with suppress(InvalidObservation):  # then it is found again below, in its sequence
            return reader.axis, SparseRows.of(reader.read(steps))
    return reader.axis, SparseRows.join(corpus.each(lambda part: SparseRows.of(reader.read(part))))


def _names(groups: dict[type, Any], earlier: Sequence[str]) -> tuple[str, ...]:
    """The keys of keyed steps and the names in lists, in the order in which they first come."""
    found: dict[Any, None] = dict.fromkeys(earlier)
    is_text = str.__instancecheck__
    for kind, group in groups.items():
        if issubclass(kind, list | tuple):
            named = list(compress(group, map(is_text, first_cells(group))))
            try:
                found |= dict.fromkeys(chain.from_iterable(named))
            except TypeError:  # something is no name, which reading will point at
                found |= dict.fromkeys(filter(is_text, chain.from_iterable(named)))
        elif issubclass(kind, dict):
            found |= dict.fromkeys(chain.from_iterable(group))
    return tuple(dict.fromkeys(map(str, found)))


def _width(arrays: list[Any], steps: list[Any]) -> int:
    """The length of the first row of numbers."""
    rows = (array[0] for array in arrays if len(array))
    sized = (row for row in chain(rows, steps) if isinstance(row, SIZED))
    return next(filter(None, map(length_hint, sized)), 1)

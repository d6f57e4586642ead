"""Reads the tables of one document, in any of their forms: lists, keyed objects or arrays."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from decoders.common.arrays import MASS, WEIGHT, Domain, Floats, log, numbers, unwrap
from decoders.common.cost import Admit, Cost, ignore
from decoders.common.limits import Limits
from decoders.errors import DOCUMENT, Place, quoted
from decoders.model.tables.axes import Axis, extent
from decoders.model.tables.distributions import check_rows, normalized


@dataclass(frozen=True)
class Reader:
    """Reads the tables at one `place` of a document, given its states, kind and limits."""

    states: Axis
    generative: bool  # whether the kind's numbers are probabilities, and not weights
    normalize: bool
    limits: Limits
    admit: Admit = ignore
    place: Place = DOCUMENT
    reserved: list[int] = field(default_factory=list)

    def at(self, name: str | int) -> Self:
        return replace(self, place=self.place.at(name))

    def reserve(self, cells: int) -> None:
        """Count float64 cells against the limit on a model's memory, before they are taken."""
        self.reserved.append(8 * cells)
        self.limits.check("model_bytes", sum(self.reserved), "This model's bytes would reach")
        self.admit(Cost(bytes=8 * cells))

    def axis(
        self,
        noun: str,
        names: Sequence[str] | None,
        tables: Iterable[Any],
        depth: int = 1,
        optional: bool = False,
    ) -> Axis:
        """The axis with these names; without any, axis number `depth` of the tables."""
        if names is not None:
            return Axis.named(noun, names, self.place.at(f"{noun}s"), optional)
        size = max(extent(tables, depth) or 1, 1)
        self.reserve(size * 16)  # its keys, should a table be keyed
        return Axis(noun, size, optional=optional)

    def table(self, name: str, value: Any, axes: Sequence[Axis], domain: Domain) -> Floats:
        """The field `name` as a new array over `axes`."""
        self.reserve(math.prod(axis.size for axis in axes))
        return np.array(read_table(value, axes, domain, self.place.at(name)))

    def distributions(
        self, name: str, value: Any, axes: Sequence[Axis], exits: Floats | None = None
    ) -> Floats:
        """A table whose last axis holds probabilities that sum to 1."""
        table = self.table(name, value, axes, MASS)
        if self.normalize:
            table = normalized(table)
        check_rows(table, value, axes, self.place.at(name), exits=exits)
        return table

    def log_factors(
        self, name: str, value: Any, axes: Sequence[Axis], exits: Floats | None = None
    ) -> Floats:
        """A table in the kind's own numbers, distributions or weights, as logarithms."""
        if self.generative:
            return log(self.distributions(name, value, axes, exits))
        return self.table(name, value, axes, WEIGHT)


def read_table(value: Any, axes: Sequence[Axis], domain: Domain, place: Place) -> Floats:
    """`value` as an array over `axes`, which may share its memory.

    A regular nest is read in one pass. Anything else is taken apart, which reads the keyed forms
    and finds the place of a fault.
    """
    value = unwrap(value, place)
    shape = tuple(axis.size for axis in axes)
    array = numbers(value, domain.null)
    if array is not None and (array.shape == shape or _fits(array.shape, axes)):
        return domain.check(array, place).reshape(shape)
    if not axes:
        raise domain.refusal(quoted(value), place)
    axis, inner = axes[0], axes[1:]
    if isinstance(value, dict):
        return _read_keyed(value, axes, domain, place)
    if not isinstance(value, list | tuple | np.ndarray):
        raise place.refuse(f"Give a list with an entry for each {axis.noun}, not {quoted(value)}.")
    if len(value) != axis.size:
        entries = "entry" if axis.size == 1 else "entries"
        raise place.refuse(
            f"Give {axis.size} {entries} here, one for each {axis.noun}, not {len(value)}."
        )
    rows = [read_table(row, inner, domain, place.at(index)) for index, row in enumerate(value)]
    return np.array(rows).reshape(shape)


def _read_keyed(
    value: dict[Any, Any], axes: Sequence[Axis], domain: Domain, place: Place
) -> Floats:
    axis, inner = axes[0], axes[1:]
    indices = axis.indices(value, place)
    if domain.absent is None and (absent := set(range(axis.size)) - set(indices.tolist())):
        raise place.refuse(f"Add an entry for {axis.label(min(absent))}: none may be left out.")
    table = np.full([axis.size for axis in axes], domain.absent, np.float64)
    rows = numbers(list(value.values()), domain.null)
    if rows is not None and _fits(rows.shape[1:], inner) and domain.holds(rows):
        table[indices] = rows.reshape(len(rows), *table.shape[1:])
    else:
        for index, (key, row) in zip(indices, value.items(), strict=True):
            table[index] = read_table(row, inner, domain, place.at(str(key)))
    return table


def _fits(shape: tuple[int, ...], axes: Sequence[Axis]) -> bool:
    """Whether `shape` is that of the axes, with or without the last ones that may be left out."""
    sizes = tuple(axis.size for axis in axes)
    left_out = axes[len(shape) :]
    return shape == sizes[: len(shape)] and all(a.optional and a.size == 1 for a in left_out)

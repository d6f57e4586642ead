"""Reads the factors between states: `transitions`, `second_order` and `step_transitions`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from decoders.common.arrays import MASS, WEIGHT, Floats, is_packed, log, numbers
from decoders.errors import REQUEST
from decoders.factors.transitions import (
    SPARSE_SHARE,
    SPARSE_STATES,
    DenseTransitions,
    SparseTransitions,
    Transitions,
    transitions_of,
)
from decoders.model.tables.axes import Axis
from decoders.model.tables.distributions import NonZeros, check_rows, normalized
from decoders.model.tables.reader import Reader, read_table
from decoders.simd.vector import LANES

# Cells of memory for each arc, in all the layouts that the algorithms may ask for.
CELLS_PER_DENSE_ARC = 12
CELLS_PER_SPARSE_ARC = 48


def read_transitions(value: Any, exits: Floats, reader: Reader) -> Transitions:
    """`exits` are the probabilities in `final`, with which a row may sum to 1."""
    q = reader.states.size
    if value is None and reader.generative:
        raise reader.place.at("transitions").refuse("Add 'transitions': this kind needs them.")
    if _is_sparse(value, reader):
        return _read_arcs(value, exits, reader)
    reader.limits.check("dense_states", q, "The number of states with a full matrix is")
    reader.reserve(CELLS_PER_DENSE_ARC * q * (q + LANES))
    if value is None:
        return DenseTransitions(np.zeros((q, q)))
    return transitions_of(_read_dense("transitions", value, [reader.states] * 2, exits, reader))


def read_second_order(value: Any, exits: Floats, reader: Reader) -> Floats:
    reader.reserve(CELLS_PER_SPARSE_ARC * reader.states.size**3)
    return _read_dense("second_order", value, [reader.states] * 3, exits, reader)


def read_step_transitions(value: Any, count: int, states: Axis, exits: Floats | None) -> Floats:
    """`count` matrices of log factors: of probabilities if there are `exits`, else of weights."""
    place, axes = REQUEST.at("step_transitions"), [Axis("move", count), states, states]
    if exits is None:
        return read_table(value, axes, WEIGHT, place)
    table = read_table(value, axes, MASS, place)
    advice = "For factors that are not probabilities, use the kind 'crf' with their logarithms."
    check_rows(table, value, axes, place, exits=exits, advice=advice)
    return log(table)


def _read_dense(
    name: str, value: Any, axes: Sequence[Axis], exits: Floats, reader: Reader
) -> Floats:
    if not reader.generative:
        return reader.table(name, value, axes, WEIGHT)
    table = reader.table(name, value, axes, MASS)
    if reader.normalize:
        table = normalized(table)
    check_rows(table, value, axes, reader.place.at(name), exits=exits)
    return log(table)


def _is_sparse(value: Any, reader: Reader) -> bool:
    """Whether `value` is keyed at both levels, and would be better off without a Q×Q table."""
    if not isinstance(value, dict) or is_packed(value) or reader.states.size < SPARSE_STATES:
        return False
    if not all(isinstance(row, dict) and not is_packed(row) for row in value.values()):
        return False
    return sum(map(len, value.values())) <= SPARSE_SHARE * reader.states.size**2


def _read_arcs(rows: dict[Any, dict[Any, Any]], exits: Floats, reader: Reader) -> Transitions:
    states, place = reader.states, reader.place.at("transitions")
    domain = MASS if reader.generative else WEIGHT
    counts = list(map(len, rows.values()))
    reader.reserve(CELLS_PER_SPARSE_ARC * sum(counts))
    sources = states.indices(rows, place).repeat(counts)
    values = numbers(list(chain.from_iterable(map(dict.values, rows.values()))), domain.null)
    keys = map(str, chain.from_iterable(rows.values()))
    targets = None
    with suppress(KeyError):
        targets = np.fromiter(map(states.positions.__getitem__, keys), np.int64)
    if targets is None or values is None or values.ndim > 1 or not domain.holds(values):
        # Arc by arc, which finds the place of the fault.
        cells = [(place.at(str(i), str(j)), j, row[j]) for i, row in rows.items() for j in row]
        targets = np.array([states.index(j, at) for at, j, _ in cells], np.int64)
        values = np.array([read_table(cell, [], domain, at) for at, _, cell in cells])
    if reader.generative:
        if reader.normalize:
            sums = np.bincount(sources, values, states.size)
            values = values / np.where(sums > 0, sums, 1.0)[sources]
        check_rows(NonZeros(sources, targets, values), rows, [states] * 2, place, exits=exits)
        values = log(values)
    return SparseTransitions(states.size, sources, targets, values)

"""Reads the factors between states: `transitions`, `second_order` and `step_transitions`."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np

from decoders.common.arrays import MASS, WEIGHT, Domain, Floats, Ints, is_packed, log, numbers
from decoders.errors import REQUEST, Place
from decoders.factors.lattice import StepArcs
from decoders.factors.transitions import (
    SPARSE_SHARE,
    SPARSE_STATES,
    FreeTransitions,
    SparseTransitions,
    Transitions,
    transitions_of,
)
from decoders.model.observations.steps import UNKNOWN, lengths_of, look_up
from decoders.model.tables.axes import Axis
from decoders.model.tables.distributions import NonZeros, check_rows, valid_rows
from decoders.model.tables.reader import Reader, read_table
from decoders.simd.vector import LANES

# Cells of memory for each arc, in all the layouts that the algorithms may ask for.
CELLS_PER_DENSE_ARC = 12
CELLS_PER_SPARSE_ARC = 48
STEP_ADVICE = "For factors that are not probabilities, use the kind 'crf' with their logarithms."

Keyed: TypeAlias = dict[Any, dict[Any, Any]]  # {from: {to: number}}


def read_transitions(value: Any, exits: Floats, reader: Reader) -> Transitions:
    """`exits` are the probabilities in `final`, with which a row may sum to 1."""
    q = reader.states.size
    if value is None and reader.generative:
        raise reader.place.at("transitions").refuse("Add 'transitions': this kind needs them.")
    if _is_sparse(value, reader):
        return _read_arcs(value, exits, reader)
    if value is None and q > reader.limits.dense_states:  # it serves candidates and transcripts
        what = "Except for candidates and transcripts, this takes a full matrix. Its states number"
        return FreeTransitions(q, partial(reader.limits.check, "dense_states", q, what))
    reader.limits.check("dense_states", q, "The number of states with a full matrix is")
    reader.reserve(CELLS_PER_DENSE_ARC * q * (q + LANES))
    if value is None:
        return FreeTransitions(q)
    return transitions_of(reader.log_factors("transitions", value, [reader.states] * 2, exits))


def read_second_order(value: Any, exits: Floats, reader: Reader) -> Floats:
    reader.reserve(CELLS_PER_SPARSE_ARC * reader.states.size**3)
    return reader.log_factors("second_order", value, [reader.states] * 3, exits)


def read_step_transitions(value: Any, count: int, states: Axis, exits: Floats | None) -> Floats:
    """`count` matrices of log factors: of probabilities if there are `exits`, else of weights."""
    place, axes = REQUEST.at("step_transitions"), [Axis("move", count), states, states]
    if exits is None:
        return read_table(value, axes, WEIGHT, place)
    table = read_table(value, axes, MASS, place)
    check_rows(table, value, axes, place, exits=exits, advice=STEP_ADVICE)
    return log(table)


def keyed_moves(value: Any, count: int) -> list[Keyed] | None:
    """`step_transitions` as a list, if it has `count` matrices, all keyed at both levels."""
    if isinstance(value, dict) and len(value) == count:
        value = [value.get(str(move), value.get(move)) for move in range(count)]
    listed = isinstance(value, list | tuple) and len(value) == count
    return list(value) if listed and all(map(_is_keyed, value)) else None


def read_step_arcs(moves: list[Keyed], states: Axis, exits: Floats | None, first: int) -> StepArcs:
    """As `read_step_transitions`, but only the listed arcs of the moves from `first` on."""
    place, q = REQUEST.at("step_transitions"), states.size
    places = [place.at(first + move) for move in range(len(moves))]
    domain = WEIGHT if exits is None else MASS
    move, sources, targets, values = _listed(moves, states, domain, places)
    if exits is None:
        return StepArcs(first + move + 1, sources, targets, values)
    keys, rows = np.unique(move * q + sources, return_inverse=True)
    valid = valid_rows(NonZeros(rows, targets, values), len(keys), exits[keys % q])
    for wrong in (keys[~valid][:1] // q).tolist():
        own = NonZeros(*(column[move == wrong] for column in (sources, targets, values)))
        check_rows(own, moves[wrong], [states] * 2, places[wrong], exits=exits, advice=STEP_ADVICE)
    return StepArcs(first + move + 1, sources, targets, log(values))


def _is_sparse(value: Any, reader: Reader) -> bool:
    """Whether `value` is keyed at both levels, and would be better off without a Q×Q table."""
    if reader.states.size < SPARSE_STATES or not _is_keyed(value):
        return False
    return sum(map(len, value.values())) <= SPARSE_SHARE * reader.states.size**2


def _is_keyed(matrix: Any) -> bool:
    if not isinstance(matrix, dict) or not all(map(isinstance, matrix.values(), repeat(dict))):
        return False
    return not any(is_packed(row) for row in matrix.values() if "base64" in row)


def _listed(
    matrices: list[Keyed], states: Axis, domain: Domain, places: list[Place]
) -> tuple[Ints, Ints, Ints, Floats]:
    """For each arc of some keyed matrices: the number of its matrix, its two ends and its value."""
    rows = list(chain.from_iterable(map(dict.values, matrices)))
    sources, targets = _indices(matrices, states), _indices(rows, states)
    values = numbers(list(chain.from_iterable(map(dict.values, rows))), domain.null)
    sound = values is not None and values.ndim == 1 and domain.holds(values)
    if values is None or not sound or UNKNOWN in sources or UNKNOWN in targets:
        sources, targets, values = _arc_by_arc(matrices, states, domain, places)
    owners, counts = np.arange(len(matrices)).repeat(lengths_of(matrices)), lengths_of(rows)
    return owners.repeat(counts), sources.repeat(counts), targets, values


def _indices(keyed: Sequence[dict[Any, Any]], states: Axis) -> Ints:
    """The states of the keys of all these objects, or `UNKNOWN`. Keys may be Python's integers."""
    keys = list(chain.from_iterable(keyed))
    names = keys if keys and isinstance(keys[0], str) else list(map(str, keys))
    return look_up(names, states.positions, UNKNOWN)


def _arc_by_arc(
    matrices: list[Keyed], states: Axis, domain: Domain, places: list[Place]
) -> tuple[Ints, Ints, Floats]:
    """Slowly, which finds the place of a fault: the source of each row, and the arcs."""
    sources, targets, values = [], [], []
    for matrix, place in zip(matrices, places, strict=True):
        for source, row in matrix.items():
            sources.append(states.index(source, place.at(str(source))))
            for target, value in row.items():
                targets.append(states.index(target, at := place.at(str(source), str(target))))
                values.append(read_table(value, [], domain, at))
    return np.array(sources, np.int64), np.array(targets, np.int64), np.array(values)


def _read_arcs(rows: Keyed, exits: Floats, reader: Reader) -> Transitions:
    states, place = reader.states, reader.place.at("transitions")
    reader.reserve(CELLS_PER_SPARSE_ARC * sum(map(len, rows.values())))
    domain = MASS if reader.generative else WEIGHT
    _, sources, targets, values = _listed([rows], states, domain, [place])
    if reader.generative:
        if reader.normalize:
            sums = np.bincount(sources, values, states.size)
            values = values / np.where(sums > 0, sums, 1.0)[sources]
        check_rows(NonZeros(sources, targets, values), rows, [states] * 2, place, exits=exits)
        values = log(values)
    return SparseTransitions(states.size, sources, targets, values)

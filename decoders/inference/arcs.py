"""The transitions, listed by source, for kernels that follow single paths."""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.transitions import DenseTransitions, Transitions
from decoders.simd.jit import Floats1, Ints1, inline
from decoders.simd.lanes import item


class Arcs(NamedTuple):
    """The arcs out of state i are those numbered from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Ints1
    targets: Ints1  # rising within each state; empty for a dense matrix, which has every arc
    weights: Floats1
    per_step: int  # cells from one matrix to the next; 0 where all steps are alike


@inline
def target_of(arcs: Arcs, source: int, arc: int) -> int:
    target: int = item(arcs.targets, arc) if len(arcs.targets) else arc - arcs.offsets[source]
    return target


@inline
def weight_of(arcs: Arcs, matrix: int, arc: int) -> float:
    weight: float = item(arcs.weights, matrix * arcs.per_step + arc)
    return weight


@inline
def move(arcs: Arcs, matrix: int, source: int, target: int) -> float:
    """a[source][target]. `matrix` only counts where there is one for each step."""
    low, stop = item(arcs.offsets, source), item(arcs.offsets, source + 1)
    if low < stop and not len(arcs.targets):
        return weight_of(arcs, matrix, low + target)
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if item(arcs.targets, middle) < target:
            low = middle + 1
        else:
            high = middle
    found = low < stop and item(arcs.targets, low) == target
    return weight_of(arcs, matrix, low) if found else -math.inf


@derived
def arcs_of(transitions: Transitions) -> Arcs:
    states, weights = np.arange(transitions.n_states + 1), transitions.weights.reshape(-1)
    if isinstance(transitions, DenseTransitions):
        per_step = transitions.count * transitions.per_step
        return Arcs(states * transitions.n_states, states[:0], weights, per_step)
    return Arcs(np.searchsorted(transitions.sources, states), transitions.targets, weights, 0)

"""A lattice: a first-order chain in which each step has its own few candidates among the states."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.stopping import may_stop
from decoders.factors.factors import Factors
from decoders.factors.transitions import FreeTransitions, SparseTransitions, Transitions
from decoders.simd.jit import Floats1, Ints1

Moves: TypeAlias = tuple[Any, ...]  # the source and target nodes of some arcs, and their weights

BLOCK_TARGETS = 2**11


class Nodes:
    """The candidates, in the order of their keys, step·Q + state.

    One more node comes first and stands for the start, at step -1, and one for the end, at step T.
    """

    def __init__(self, keys: Ints, steps: int, n_states: int) -> None:
        self.keys = np.concatenate([[-n_states], keys, [steps * n_states]])
        self.n_states = n_states
        self.steps, self.states = np.divmod(self.keys, n_states)
        # Step t has the nodes from `bounds[t + 1]` up to `bounds[t + 2]`.
        self.bounds = self.steps.searchsorted(np.arange(-1, steps + 2))

    def at(self, steps: Ints, states: Ints) -> Ints:
        """The node of each state at its step, or -1."""
        keys = steps * self.n_states + states
        found = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[found] == keys, found, -1)


class StepArcs(NamedTuple):
    """Arcs between states, each into one step."""

    steps: Ints
    sources: Ints
    targets: Ints
    weights: Floats


class Lattice(NamedTuple):
    """The arcs into node n are those from `firsts[n]` up to `stops[n]`, by rising source.

    Where any move is free, all nodes of a step share one such list.
    """

    scores: Floats1  # each node's emission score
    firsts: Ints1
    stops: Ints1
    sources: Ints1  # for each arc
    weights: Floats1


def lattice_of(
    factors: Factors, nodes: Nodes, scores: Floats, given: Iterable[StepArcs] | None
) -> Lattice:
    """The lattice of the model's own transitions, or of the blocks of arcs `given` in their place.

    It is built a block of steps at a time, so that only the lattice itself takes fresh memory.
    """
    count, bounds, states = len(nodes.keys), nodes.bounds, nodes.states
    opening, closing = np.arange(1, bounds[2]), np.arange(bounds[-3], count - 1)
    holders = np.arange(count)  # the node whose list of arcs each one uses
    moves: Iterable[Moves]
    if given is not None:
        moves = (
            (nodes.at(steps - 1, sources), nodes.at(steps, targets), weights)
            for steps, sources, targets, weights in given
        )
    elif isinstance(factors.transitions, FreeTransitions):
        holders[bounds[2] :] = bounds[nodes.steps[bounds[2] :] + 1]
        sources = np.arange(1, bounds[-3])
        first, stop = (bounds[nodes.steps[sources] + n] for n in (2, 3))
        moves = [(sources, np.where(first < stop, first, -1), np.zeros(len(sources)))]
    else:
        blocks = np.array_split(np.arange(bounds[2], count - 1), count // BLOCK_TARGETS + 1)
        moves = (_own_moves(factors.transitions, nodes, targets) for targets in blocks)
    starts = np.zeros_like(opening), opening, factors.start[states[opening]]
    ends = closing, np.full_like(closing, count - 1), factors.end[states[closing]]
    offsets, arcs = np.zeros(count + 1, np.int64), []
    for sources, targets, weights in chain([starts], moves, [ends]):
        may_stop()
        kept = np.flatnonzero((sources >= 0) & (targets >= 0) & (weights > -np.inf))
        kept = kept[(targets[kept] * count + sources[kept]).argsort()]
        np.add.at(offsets, targets[kept] + 1, 1)
        arcs.append((sources[kept], weights[kept]))
    offsets, scores = offsets.cumsum(), np.concatenate([[0.0], scores, [0.0]])
    sources, weights = map(np.concatenate, zip(*arcs, strict=True))
    return Lattice(scores, offsets[holders], offsets[holders + 1], sources, weights)


def _own_moves(transitions: Transitions, nodes: Nodes, targets: Ints) -> Moves:
    """For each target, try all nodes of the step before or all arcs into its state: the fewer."""
    low, high = (nodes.bounds[nodes.steps[targets] + n] for n in (0, 1))
    found = []
    if isinstance(transitions, SparseTransitions):
        into = transitions.transposed
        first, stop = (into.sources.searchsorted(nodes.states[targets] + n) for n in (0, 1))
        by_arcs = stop - first < high - low
        owners, arcs = ranges(first[by_arcs], stop[by_arcs])
        owners = targets[by_arcs][owners]
        sources = nodes.at(nodes.steps[owners] - 1, into.targets[arcs])
        found.append((sources, owners, into.weights[arcs]))
        targets, low, high = targets[~by_arcs], low[~by_arcs], high[~by_arcs]
    owners, sources = ranges(low, high)
    owners = targets[owners]
    found.append(
        (sources, owners, transitions.between(nodes.states[sources], nodes.states[owners]))
    )
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def ranges(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """The ranges from `firsts[n]` up to `stops[n]`, end to end: each member's n, and the member."""
    counts = stops - firsts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (stops - counts.cumsum())[owners]

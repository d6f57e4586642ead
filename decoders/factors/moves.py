"""`move[i][j]`, the log factors between steps: a dense matrix or a list of arcs.

Both hand kernels the same layouts, each made on first use, so algorithms never tell them apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from decoders.arrays import Bools, Floats, Ints
from decoders.kernels.arcs import Arcs
from decoders.kernels.strips import Strips, dense_strips, sparse_strips
from decoders.kernels.viterbi.pruning import NO_BOUNDS, Bounds, bounds_of

# A matrix of at least so many states, with at most this share of its arcs allowed, is sparse.
SPARSE_STATES = 48
SPARSE_SHARE = 0.25


class Moves(ABC):
    n_states: int
    sources: Ints  # these three broadcast together: each arc's ends, and its log factor
    targets: Ints
    weights: Floats
    per_step = False  # whether the weights have one matrix for each step

    @abstractmethod
    def with_weights(self, weights: Floats) -> "Moves":
        """The same arcs with other weights."""

    @property
    @abstractmethod
    def strips(self) -> Strips:
        """The arcs into each state, for vector kernels."""

    @property
    @abstractmethod
    def arcs(self) -> Arcs:
        """The arcs out of each state, for kernels that follow single paths."""

    @property
    @abstractmethod
    def transposed(self) -> "Moves":
        """Every arc reversed. Matrices for single steps keep their order."""

    @property
    def bounds(self) -> Bounds:
        """What lets Viterbi skip sources that cannot win."""
        return NO_BOUNDS

    @cached_property
    def count(self) -> int:
        """The number of arcs held for one step."""
        return np.broadcast(self.sources, self.targets).size

    def only(self, allowed: Callable[[Ints, Ints], Bools]) -> "Moves":
        """Forbid the arcs that `allowed(sources, targets)` turns down."""
        kept = allowed(self.sources, self.targets)
        return self.with_weights(np.where(kept, self.weights, -np.inf))


class DenseMoves(Moves):
    """A Q×Q matrix, or a stack of them in which matrix t leads from step t to t + 1."""

    def __init__(self, weights: Floats) -> None:
        self.n_states = weights.shape[-1]
        self.weights = np.ascontiguousarray(weights).reshape(-1, self.n_states, self.n_states)
        self.targets = np.arange(self.n_states)
        self.sources = self.targets[:, None]
        self.per_step = len(self.weights) > 1

    def with_weights(self, weights: Floats) -> Moves:
        return DenseMoves(weights)

    @cached_property
    def strips(self) -> Strips:
        return dense_strips(self.weights)

    @cached_property
    def arcs(self) -> Arcs:
        offsets = np.arange(self.n_states + 1) * self.n_states
        return Arcs(offsets, offsets[:0], self.weights.reshape(-1), self.count * self.per_step)

    @cached_property
    def transposed(self) -> Moves:
        return DenseMoves(self.weights.transpose(0, 2, 1))

    @cached_property
    def bounds(self) -> Bounds:
        return NO_BOUNDS if self.per_step else bounds_of(self.weights[0])


class SparseMoves(Moves):
    """Distinct arcs in any order. All others are forbidden."""

    def __init__(self, n_states: int, sources: Ints, targets: Ints, weights: Floats) -> None:
        order = np.argsort(sources * n_states + targets, kind="stable")
        self.n_states = n_states
        self.sources, self.targets, self.weights = sources[order], targets[order], weights[order]

    def with_weights(self, weights: Floats) -> Moves:
        return SparseMoves(self.n_states, self.sources, self.targets, weights)

    @cached_property
    def strips(self) -> Strips:
        return sparse_strips(self.n_states, self.sources, self.targets, self.weights)

    @cached_property
    def arcs(self) -> Arcs:
        offsets = np.searchsorted(self.sources, np.arange(self.n_states + 1))
        return Arcs(offsets, self.targets, self.weights, 0)

    @cached_property
    def transposed(self) -> Moves:
        return SparseMoves(self.n_states, self.targets, self.sources, self.weights)


def moves_of(matrix: Floats) -> Moves:
    """A matrix of log factors in the form that suits it: a band is sparse, however written."""
    allowed = matrix > -np.inf
    if len(matrix) < SPARSE_STATES or allowed.mean() > SPARSE_SHARE:
        return DenseMoves(matrix)
    sources, targets = np.nonzero(allowed)
    return SparseMoves(len(matrix), sources, targets, matrix[allowed])

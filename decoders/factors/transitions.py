"""`a[i][j]`, the log factors between steps: a dense matrix or a list of arcs.

Both hand kernels the same layouts, each made on first use, so algorithms never tell them apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from decoders.common.arrays import Floats, Ints

# A matrix of at least so many states, with at most this share of its arcs allowed, is sparse.
SPARSE_STATES = 48
SPARSE_SHARE = 0.25
MATRIX_CELLS = 2**16  # in the matrices of one block of steps


class Transitions(ABC):
    n_states: int
    sources: Ints  # these three broadcast together: each arc's ends, and its log factor
    targets: Ints
    weights: Floats
    per_step = False  # whether the weights have one matrix for each step
    refusal: Callable[[], None] | None = None  # raises, where the states are too many for `weights`
    span = 2**62  # the most steps that a pass should ask `block` for at a time

    @abstractmethod
    def map(self, change: Callable[[Floats], Floats]) -> "Transitions":
        """The same arcs, with every weight changed."""

    @property
    @abstractmethod
    def transposed(self) -> "Transitions":
        """Every arc reversed. Matrices for single steps keep their order."""

    @abstractmethod
    def between(self, sources: Ints | int, targets: Ints | int) -> Floats:
        """The log factors of these moves, which broadcast. All steps must be alike."""

    def block(self, first: int, stop: int) -> "Transitions":
        """Those into the steps from `first` up to `stop`. Matrix k leads into step `first + k`."""
        return self

    @cached_property
    def count(self) -> int:
        """The number of arcs held for one step."""
        return np.broadcast(self.sources, self.targets).size


class DenseTransitions(Transitions):
    """A Q×Q matrix, or a stack of them in which matrix t leads from step t to t + 1."""

    def __init__(self, weights: Floats) -> None:
        self.n_states = weights.shape[-1]
        self.weights = np.ascontiguousarray(weights).reshape(-1, self.n_states, self.n_states)
        self.targets = np.arange(self.n_states)
        self.sources = self.targets[:, None]
        self.per_step = len(self.weights) > 1

    def map(self, change: Callable[[Floats], Floats]) -> Transitions:
        return DenseTransitions(change(self.weights))

    @cached_property
    def transposed(self) -> Transitions:
        return DenseTransitions(self.weights.transpose(0, 2, 1))

    def between(self, sources: Ints | int, targets: Ints | int) -> Floats:
        weights: Floats = self.weights.take(sources * self.n_states + targets)
        return weights


class FreeTransitions(DenseTransitions):
    """Any move, with a log factor of 0. The matrix is only made if a pass over all states asks."""

    def __init__(self, n_states: int, refusal: Callable[[], None] | None = None) -> None:
        self.n_states, self.targets, self.refusal = n_states, np.arange(n_states), refusal
        self.sources = self.targets[:, None]

    @cached_property
    def weights(self) -> Floats:  # type: ignore[override]
        if self.refusal:
            self.refusal()
        return np.zeros((1, self.n_states, self.n_states))

    def between(self, sources: Ints | int, targets: Ints | int) -> Floats:
        return np.zeros(np.broadcast(sources, targets).shape)


class StepTransitions(DenseTransitions):
    """A Q×Q matrix for each of `steps` steps, made a block at a time.

    `matrices(first, stop)` gives those into the steps from `first` up to `stop`. The one into the
    first step of a sequence is never used, and may hold any log factors.
    """

    per_step = True

    def __init__(self, n_states: int, steps: int, matrices: Callable[[int, int], Floats]) -> None:
        self.n_states, self.steps, self.matrices = n_states, steps, matrices
        self.targets = np.arange(n_states)
        self.sources = self.targets[:, None]
        self.span = max(MATRIX_CELLS // n_states**2, 2)

    def block(self, first: int, stop: int) -> Transitions:
        return DenseTransitions(self.matrices(first, stop))

    def map(self, change: Callable[[Floats], Floats]) -> Transitions:
        return StepTransitions(self.n_states, self.steps, lambda *s: change(self.matrices(*s)))


class SparseTransitions(Transitions):
    """Distinct arcs in any order. All others are forbidden."""

    def __init__(self, n_states: int, sources: Ints, targets: Ints, weights: Floats) -> None:
        order = np.argsort(sources * n_states + targets, kind="stable")
        self.n_states = n_states
        self.sources, self.targets, self.weights = sources[order], targets[order], weights[order]

    def map(self, change: Callable[[Floats], Floats]) -> Transitions:
        return SparseTransitions(self.n_states, self.sources, self.targets, change(self.weights))

    @cached_property
    def transposed(self) -> Transitions:
        return SparseTransitions(self.n_states, self.targets, self.sources, self.weights)

    def between(self, sources: Ints | int, targets: Ints | int) -> Floats:
        keys, weights = self._by_key
        wanted = sources * self.n_states + targets
        at = keys.searchsorted(wanted)
        return np.where(keys[at] == wanted, weights[at], -np.inf)

    @cached_property
    def _by_key(self) -> tuple[Ints, Floats]:
        """The arcs' rising keys and their weights, with one more past all, where a search ends."""
        keys = self.sources * self.n_states + self.targets
        return np.append(keys, self.n_states**2), np.append(self.weights, -np.inf)


def transitions_of(matrix: Floats) -> Transitions:
    """A matrix of log factors in the form that suits it: a band is sparse, however written."""
    allowed = matrix > -np.inf
    if len(matrix) < SPARSE_STATES or allowed.mean() > SPARSE_SHARE:
        return DenseTransitions(matrix)
    sources, targets = np.nonzero(allowed)
    return SparseTransitions(len(matrix), sources, targets, matrix[allowed])

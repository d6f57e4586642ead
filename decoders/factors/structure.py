"""The factors that a model fixes: start, move, end and, if it is semi-Markov, dur."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decoders.arrays import Floats, Ints
from decoders.factors.courses import Courses
from decoders.factors.lengths import Lengths
from decoders.factors.moves import Moves, SparseMoves
from decoders.factors.tagging import Tags
from decoders.kernels.viterbi.driver import Plan
from decoders.kernels.viterbi.segments import NO_WINDOWS
from decoders.size import Size


@dataclass(frozen=True)
class Factors:
    """All factors but the observations', which are in an `Evidence`.

    State s stands for the model's state `s % n_labels`. Only a second-order chain has more states
    than labels.
    """

    start: Floats
    moves: Moves
    end: Floats
    lengths: Lengths | None  # None for a chain
    n_labels: int

    @cached_property
    def n_states(self) -> int:
        return len(self.start)

    @property
    def second_order(self) -> bool:
        return self.n_states > self.n_labels

    @cached_property
    def plain_chain(self) -> bool:
        return self.lengths is None and not self.second_order

    def size(self, steps: int, n_best: int = 0) -> Size:
        longest = 0 if self.lengths is None else min(self.lengths.longest, steps)
        return Size(steps, self.n_states, self.moves.count, longest, n_best)

    def labels(self, path: Ints) -> Ints:
        """A path in the model's own states."""
        return path % self.n_labels if self.n_states > self.n_labels else path

    @cached_property
    def plan(self) -> Plan:
        """The layout that the Viterbi kernel takes."""
        windows = NO_WINDOWS if self.lengths is None else self.lengths.windows
        wide = max(self.n_states, windows.longest) > np.iinfo(np.int16).max
        moves = self.moves
        return Plan(self.start, self.end, moves.strips, moves.bounds, windows, self.n_labels, wide)

    @cached_property
    def courses(self) -> Courses:
        """The layouts that the sum-product kernel takes."""
        return Courses(self.start, self.moves, self.end, self.lengths)

    @cached_property
    def unweighted(self) -> "Factors":
        """The same paths, with every factor that is not forbidden set to 0."""

        def level(table: Floats) -> Floats:
            return np.where(table > -np.inf, 0.0, table)

        moves = self.moves.with_weights(level(self.moves.weights))
        lengths = self.lengths and self.lengths.map(level)
        return Factors(level(self.start), moves, level(self.end), lengths, self.n_labels)

    def tagged(self, tags: Tags) -> "Factors":
        """Forbid ill-formed starts, moves and ends. Tags are per step, within a segment too."""
        labels = np.arange(self.n_states) % self.n_labels
        lengths = self.lengths
        if lengths is not None:
            kept = tags.may_follow(labels, labels)[:, None] | (np.arange(lengths.longest) == 0)
            lengths = lengths.map(lambda table: np.where(kept, table, -np.inf))
        return replace(
            self,
            start=np.where(tags.may_start[labels], self.start, -np.inf),
            moves=self.moves.only(lambda i, j: tags.may_follow(labels[i], labels[j])),
            end=np.where(tags.may_end[labels], self.end, -np.inf),
            lengths=lengths,
        )

    def over_pairs(self, second_order: Floats) -> "Factors":
        """The sparse first-order chain over pairs that equals a second-order one.

        The pair (previous, current) is state previous·Q + current; at step 0, previous is Q.
        """
        q = self.n_labels
        cube = np.concatenate([second_order, np.full((1, q, q), -np.inf)])
        cube[q, self.moves.sources, self.moves.targets] = self.moves.weights
        before, previous, current = np.nonzero(cube > -np.inf)
        weights = cube[before, previous, current]
        moves = SparseMoves(q * q + q, before * q + previous, previous * q + current, weights)
        start = np.concatenate([np.full(q * q, -np.inf), self.start])
        return Factors(start, moves, np.tile(self.end, q + 1), None, q)

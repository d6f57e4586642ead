"""The log factors that a model fixes: start, transitions, end and, if semi-Markov, durations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Size
from decoders.factors.durations import Durations
from decoders.factors.transitions import SparseTransitions, Transitions


@dataclass(frozen=True)
class Factors:
    """All factors but the observations', which are in an `EmissionScores`.

    State s stands for the model's state `s % n_labels`. Only a second-order chain has more states
    than labels.
    """

    start: Floats
    transitions: Transitions
    end: Floats
    durations: Durations | None  # None for a chain
    n_labels: int

    @cached_property
    def n_states(self) -> int:
        return len(self.start)

    @property
    def second_order(self) -> bool:
        return self.n_states > self.n_labels

    @cached_property
    def plain_chain(self) -> bool:
        return self.durations is None and not self.second_order

    def size(self, steps: int, n_best: int = 0) -> Size:
        longest = 0 if self.durations is None else min(self.durations.longest, steps)
        return Size(steps, self.n_states, self.transitions.count, longest, n_best)

    def labels(self, path: Ints) -> Ints:
        """A path in the model's own states."""
        return path % self.n_labels if self.n_states > self.n_labels else path

    @property
    def state_labels(self) -> Ints:
        return self.labels(np.arange(self.n_states))

    @cached_property
    def unweighted(self) -> "Factors":
        """The same paths, with every factor that is not forbidden set to 0."""

        def level(table: Floats) -> Floats:
            return np.where(table > -np.inf, 0.0, table)

        transitions = self.transitions.map(level)
        durations = self.durations and self.durations.map(level)
        return Factors(level(self.start), transitions, level(self.end), durations, self.n_labels)

    def over_pairs(self, second_order: Floats) -> "Factors":
        """The sparse first-order chain over pairs that equals a second-order one.

        The pair (previous, current) is state previous·Q + current; at step 0, previous is Q.
        """
        q = self.n_labels
        cube = np.concatenate([second_order, np.full((1, q, q), -np.inf)])
        cube[q, self.transitions.sources, self.transitions.targets] = self.transitions.weights
        before, previous, current = np.nonzero(cube > -np.inf)
        weights = cube[before, previous, current]
        transitions = SparseTransitions(
            q * q + q, before * q + previous, previous * q + current, weights
        )
        start = np.concatenate([np.full(q * q, -np.inf), self.start])
        return Factors(start, transitions, np.tile(self.end, q + 1), None, q)

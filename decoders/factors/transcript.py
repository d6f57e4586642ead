"""A transcript: the order of the states is known, and only their timing is sought."""

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.factors.factors import Factors
from decoders.factors.transitions import SparseTransitions, StepTransitions, Transitions


class Transcript:
    """Its positions are its L entries or, with a blank, 2L + 1: entry k is then position 2k + 1."""

    def __init__(self, entries: Ints, blank: int | None) -> None:
        self.entries, self.blank = entries, blank
        self.repeats: Bools = entries[1:] == entries[:-1]
        self.labels = entries  # the model's state at each position
        if blank is not None:
            self.labels = np.empty(2 * len(entries) + 1, np.int64)
            self.labels[::2], self.labels[1::2] = blank, entries

    @property
    def fewest_steps(self) -> int:
        """One for each entry, and one for each blank that must part two equal ones."""
        partings = 0 if self.blank is None else len(self.repeats.nonzero()[0])
        return len(self.entries) + partings

    def is_entry(self, positions: Ints) -> Bools:
        return np.full(len(positions), True) if self.blank is None else positions % 2 == 1

    def unrolled(self, factors: Factors) -> Factors:
        """A model whose states are the positions, and whose factors are those of `factors`."""
        labels, count = self.labels, len(self.labels)
        positions, outer = np.arange(count), 1 if self.blank is None else 2
        # In a semi-Markov model an entry is exactly one segment, so only a blank follows itself.
        stays = positions if factors.durations is None else positions[~self.is_entry(positions)]
        skips = positions[:0] if self.blank is None else positions[1:-2:2][~self.repeats]
        sources = np.concatenate([stays, positions[:-1], skips])
        targets = np.concatenate([stays, positions[1:], skips + 2])
        return Factors(
            np.where(positions < outer, factors.start[labels], -np.inf),
            _moves(factors.transitions, labels, sources, targets),
            np.where(positions >= count - outer, factors.end[labels], -np.inf),
            factors.durations and factors.durations.map(lambda table: table[labels]),
            count,
        )


def _moves(own: Transitions, labels: Ints, sources: Ints, targets: Ints) -> Transitions:
    count, ends = len(labels), (labels[sources], labels[targets])
    if not isinstance(own, StepTransitions):
        return SparseTransitions(count, sources, targets, own.between(*ends))

    def matrices(first: int, stop: int) -> Floats:
        stack = np.full((stop - first, count, count), -np.inf)
        stack[:, sources, targets] = own.matrices(first, stop)[:, *ends]
        return stack

    return StepTransitions(count, own.steps, matrices)

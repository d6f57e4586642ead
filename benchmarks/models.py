"""Random models to measure on, and sequences drawn from them."""

from typing import Any, NamedTuple

import numpy as np

import decoders
from decoders.common.arrays import Floats

SYMBOLS = 32


class Hmm(NamedTuple):
    initial: Floats
    transitions: Floats
    probabilities: Floats

    def load(self, **fields: Any) -> decoders.Model:
        emission = {"type": "categorical", "probabilities": self.probabilities}
        chain = {"kind": "hmm", "initial": self.initial, "transitions": self.transitions}
        return decoders.load(chain | {"emission": emission} | fields)


def random_hmm(
    random: np.random.Generator, states: int, stay: float = 0.0, evenness: float = 1.0
) -> Hmm:
    """Dirichlet rows, with `stay` of each transition row's mass moved to the diagonal."""

    def rows(count: int, width: int) -> Floats:
        return random.dirichlet(np.full(width, evenness), count)

    transitions = (1 - stay) * rows(states, states) + stay * np.eye(states)
    return Hmm(rows(1, states)[0], transitions, rows(states, SYMBOLS))


def uniform_hmm(states: int) -> Hmm:
    """Every path ties, so nothing can be pruned."""
    return Hmm(
        *(np.full(shape, 1 / shape[-1]) for shape in [[states], [states] * 2, [states, SYMBOLS]])
    )


def drawn(random: np.random.Generator, model: decoders.Model, steps: int) -> Any:
    return decoders.sample(model, steps, seed=int(random.integers(2**32))).observations


def steps_for(states: int) -> int:
    """A length at which the slowest peer still answers within about a second."""
    return int(np.clip(10**8 // states**2, 300, 100_000))

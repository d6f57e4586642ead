"""The M-step of the hidden chain: `initial` and the transitions, from their expected counts.

Every array has the S starts that run side by side as its first axis.
"""

from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, log
from decoders.errors import REQUEST
from decoders.factors.transitions import Transitions, transitions_of
from decoders.learning.durations import weighed
from decoders.model.emissions.estimation import (
    Free,
    Responsibilities,
    distributions,
    log_dirichlet,
)
from decoders.model.emissions.regression import safe_step
from decoders.model.tables.distributions import normalized
from decoders.model.tagging import Tags

PSEUDOCOUNT = 0.01
FIRST_PSEUDOCOUNT = 1.0  # for `initial`, which a single sequence must not dictate


class Chain(NamedTuple):
    initial: Floats  # S×Q
    transitions: Floats  # S×Q×Q
    slopes: Floats  # S×Q×Q×C; C is 0 where there are none

    def of_start(self, start: int) -> "Chain":
        return Chain(*(table[start : start + 1] for table in self))


class Expected(NamedTuple):
    """What the M-step needs: counts that are expected under a model, or seen in the labels."""

    gamma: Responsibilities
    starts: Floats  # S×Q
    moves: Floats  # S×Q×Q: Σ_t ξ_t
    moments: Floats  # S×Q×Q×C: Σ_t ξ_t·x_t, where x_t are the covariates
    lengths: Floats | None = None  # 4×Q×D, for the one start of an `hsmm`
    log_likelihoods: Floats = np.empty(0)  # S, from an E-step


class ChainEstimator:
    """Relative frequencies of the starts and moves that are allowed, with a pseudocount."""

    exact = True  # whether one estimate is the maximum, so that a second would repeat it
    covariates: Floats = np.empty((0, 0))  # C×T

    def __init__(self, n_states: int, tags: Tags | None, pseudocount: float | None) -> None:
        self.n_states = q = n_states
        self.pseudocount = PSEUDOCOUNT if pseudocount is None else pseudocount
        self.first_pseudocount = FIRST_PSEUDOCOUNT if pseudocount is None else pseudocount
        self.may_start: Bools = tags.may_start if tags else np.ones(q, bool)
        self.may_follow: Bools = np.ones((q, q), bool)
        if tags:
            self.may_follow = tags.may_follow(np.arange(q)[:, None], np.arange(q))

    def guess(self, moves: Floats, initial: Floats | float = 1.0) -> Chain:
        """The chains that are proportional to these S×Q×Q weights, over what is allowed."""
        starts = np.full(moves.shape[:2], initial * self.may_start)
        slopes = np.zeros((*moves.shape, len(self.covariates)))
        return Chain(normalized(starts), normalized(moves * self.may_follow), slopes)

    def estimate(self, expected: Expected, previous: Chain) -> Chain:
        """Chains with the zeros of `previous`, and no lower an objective than it."""
        return Chain(
            distributions(expected.starts, self.first_pseudocount, previous.initial),
            distributions(expected.moves, self.pseudocount, previous.transitions),
            previous.slopes,
        )

    def log_likelihood(self, expected: Expected, chain: Chain) -> Floats:
        """That of the expected counts, for each start."""
        total: Floats = weighed(expected.starts, log(chain.initial)).sum(axis=1)
        total += weighed(expected.moves, log(chain.transitions)).sum(axis=(1, 2))
        return total

    def log_prior(self, chain: Chain) -> Floats | float:
        first = log_dirichlet(chain.initial, self.first_pseudocount)
        return first + log_dirichlet(chain.transitions, self.pseudocount)

    def factors(self, chain: Chain) -> Transitions:
        """The log factors of a single start's moves."""
        return transitions_of(log(chain.transitions[0]))

    def matrices(self, chain: Chain) -> Floats:
        """1×Q²×S: the probabilities of the moves; or T×Q²×S, those into each step."""
        return chain.transitions.reshape(1, len(chain.initial), -1).mT.copy()

    def document(self, chain: Chain) -> dict[str, Any]:
        """The fields of a single start."""
        return {"initial": chain.initial[0], "transitions": chain.transitions[0]}

    def read(self, fields: dict[str, Any]) -> Chain:
        """The inverse of `document`."""
        return self.guess(fields["transitions"][None], fields["initial"])

    def free(self, chain: Chain) -> list[Free]:
        return [
            Free.each(("initial",), chain.initial[0], simplex=True).only(self.may_start),
            Free.each(("transitions",), chain.transitions[0], simplex=True).only(self.may_follow),
        ]


class StationaryChain(ChainEstimator):
    """`initial` is π, the stationary law of the transitions A, and so has no parameters.

    With n the moves and g the starts, the M-step raises Σ n·log A + Σ g·log π(A).
    """

    exact = False

    def __init__(self, n_states: int, tags: Tags | None, pseudocount: float | None) -> None:
        super().__init__(n_states, tags, pseudocount)
        self.first_pseudocount = 0.0

    def guess(self, moves: Floats, initial: Floats | float = 1.0) -> Chain:
        chain = super().guess(moves)
        if np.linalg.matrix_rank(_balance(chain.transitions)).min() < self.n_states:
            detail = "Remove 'initial': these transitions have more than one stationary law."
            raise REQUEST.at("initial").refuse(detail)
        return _stationary(chain.transitions, chain.slopes)

    def estimate(self, expected: Expected, previous: Chain) -> Chain:
        """The starts act as further counts of moves: log A times the derivative of their term."""
        pi, old = previous.initial, previous.transitions
        pulls = expected.starts / np.maximum(pi, 1e-300)
        values = np.linalg.solve(_balance(old), pulls[:, :, None])
        counts = expected.moves + self.pseudocount
        counts += pi[:, :, None] * old * (values.mT - old @ values)
        # The old row counts once for each start, which steadies the step for short sequences.
        aim = distributions(np.maximum(counts + expected.starts[:, :, None] * old, 0), 0.0, old)

        def objective(step: Floats) -> Floats:
            chain = _stationary(old + step, previous.slopes)
            return self.log_likelihood(expected, chain) + self.log_prior(chain)

        before = self.log_likelihood(expected, previous) + self.log_prior(previous)
        step = safe_step(objective, 0.999 * (aim - old), before)  # a whole step could make zeros
        return _stationary(old + step, previous.slopes)

    def free(self, chain: Chain) -> list[Free]:
        return super().free(chain)[1:]


def _balance(transitions: Floats) -> Floats:
    """I − A + 11ᵀ, which π multiplies to a row of ones."""
    return np.eye(transitions.shape[-1]) - transitions + 1.0


def _stationary(transitions: Floats, slopes: Floats) -> Chain:
    pi = np.linalg.solve(_balance(transitions).mT, np.ones(transitions.shape[-1]))
    return Chain(normalized(np.maximum(pi, 0.0)), transitions, slopes)

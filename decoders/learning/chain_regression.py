"""Covariates on the transitions: each row is a multinomial logistic regression.

    A_t(i, ·) = softmax(log A(i, ·) + slopes(i, ·)·x_t)

Staying in a state is the reference, whose slopes are 0. The M-step is one step of Newton's method.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from decoders.common.arrays import Bools, Floats, log
from decoders.common.stopping import may_stop
from decoders.factors.transitions import StepTransitions, Transitions
from decoders.learning.chains import Chain, ChainEstimator, Expected, backtracked
from decoders.learning.corpus import Corpus
from decoders.learning.durations import weighed
from decoders.model.emissions.covariate_fitting import FittedCovariates
from decoders.model.emissions.estimation import Free, Responsibilities, distributions
from decoders.model.tagging import Tags

BLOCK_CELLS = 2**18
LONGEST_STEP = 4.0  # in a logit, beyond which Newton's parabola is not to be trusted
LEAST = 1e-250  # an allowed move keeps this probability at the centres, so that it stays allowed


class RegressedChain(ChainEstimator):
    """The covariates are scaled to a mean square of 1, so that their units do not matter.

    The pseudocount is so many moves at the centres, and a penalty of half itself times the squared
    slopes, which keeps those finite where a covariate foretells a move without fail.
    """

    exact = False

    def __init__(
        self, corpus: Corpus, tags: Tags | None, pseudocount: float | None, named: FittedCovariates
    ) -> None:
        super().__init__(corpus.states.size, tags, pseudocount)
        self.named, self.firsts = named, corpus.offsets[:-1]
        values = np.nan_to_num(named.design.values)  # a missing one takes its centre
        squares = (values**2).mean(axis=1)
        self.scales = np.sqrt(np.where(squares > 0, squares, 1.0))
        self.design = np.vstack([np.ones(corpus.steps), values / self.scales[:, None]])
        self.covariates = self.design[1:]

    @property
    def _learned(self) -> Bools:
        """Q×Q×(1 + C): the intercepts and slopes that are free."""
        states, moves = np.arange(self.n_states), self.may_follow.copy()
        moves[states, np.where(moves.diagonal(), states, moves.argmax(axis=1))] = False
        learned: Bools = moves[:, :, None] & np.append(True, self.named.design.free)
        return learned

    def estimate(self, expected: Expected, previous: Chain) -> Chain:
        initial = distributions(expected.starts, self.first_pseudocount, previous.initial)
        seen = np.concatenate([expected.moves[..., None], expected.moments], axis=-1)
        leaving = self._leaving(expected.gamma)
        before, step = self._newton(seen, leaving, previous)

        def tried(lengths: Floats) -> tuple[Floats, Chain]:
            change = lengths[:, :, None, None] * step
            moves = np.maximum(previous.transitions * np.exp(change[..., 0]), LEAST)
            moves *= self.may_follow
            moves /= np.maximum(moves.sum(axis=2, keepdims=True), LEAST)
            chain = Chain(initial, moves, previous.slopes + change[..., 1:])
            return self._by_row(seen, leaving, chain) + self._row_priors(chain), chain

        return backtracked(tried, before + self._row_priors(previous))

    def _newton(self, seen: Floats, leaving: Floats, chain: Chain) -> tuple[Floats, Floats]:
        """`_by_row`, and Newton's step in each row's intercepts and slopes, S×Q×Q×(1 + C)."""
        (starts, q, _, width), own = seen.shape, np.eye(self.n_states)[:, :, None]
        value, gradient = _linear(seen, chain), seen.copy()
        information = np.zeros((starts, q, q, q, width * width))
        for block in self._blocks(starts * q**3 + width**2):
            chances, levels = self._softmax(chain, block)
            x, flows = self.design[:, block], chances * leaving[:, :, None, block]
            value -= np.einsum("sit,sit->si", levels, leaving[:, :, block])
            gradient -= flows @ x.T
            spread = flows[:, :, :, None] * (own - chances[:, :, None])
            information += spread @ (x[:, None] * x).reshape(width * width, -1).T
        rows, total = chain.transitions, self.pseudocount * self.may_follow.sum(axis=1)[:, None]
        gradient[..., 0] += self.pseudocount - total * rows
        gradient[..., 1:] -= self.pseudocount * chain.slopes
        information[..., 0] += (total * rows)[..., None] * (own[..., 0] - rows[:, :, None])

        free = self._learned.reshape(q, -1)
        matrices = information.reshape(starts, q, q, q, width, width).swapaxes(3, 4)
        matrices = matrices.reshape(starts, q, q * width, -1) * (free[:, :, None] & free[:, None])
        diagonal = np.einsum("sikk->sik", matrices)
        diagonal += 1e-9 * diagonal + 1e-12 + self.pseudocount * (np.arange(q * width) % width > 0)
        step = np.linalg.solve(matrices, (gradient.reshape(starts, q, -1) * free)[..., None])
        step /= np.maximum(np.abs(step).max(axis=2, keepdims=True) / LONGEST_STEP, 1.0)
        return value, step.reshape(seen.shape)

    def _leaving(self, gamma: Responsibilities) -> Floats:
        """S×Q×T: the weight with which the move into step t leaves each state."""
        table = gamma.weights.T
        if len(table) < gamma.n_states:
            table = table * (gamma.firsts == np.arange(gamma.n_states)[:, None])
        leaving = np.zeros((gamma.n_starts, self.n_states, table.shape[1]))
        leaving[:, :, 1:] = table.reshape(self.n_states, gamma.n_starts, -1).swapaxes(0, 1)[
            ..., :-1
        ]
        leaving[:, :, self.firsts] = 0.0
        return leaving

    def _blocks(self, cells: int) -> Iterator[slice]:
        span = BLOCK_CELLS // cells + 1
        for first in range(0, self.design.shape[1], span):
            may_stop()
            yield slice(first, first + span)

    def _logits(self, chain: Chain, block: slice) -> Floats:
        """S×Q×Q×n, for the n steps of the block."""
        logits: Floats = np.tensordot(chain.slopes, self.covariates[:, block], 1)
        logits += log(chain.transitions)[..., None]
        return logits

    def _softmax(self, chain: Chain, block: slice) -> tuple[Floats, Floats]:
        """The S×Q×Q×n probabilities, and the S×Q×n logarithms of the sums that scaled them."""
        table = self._logits(chain, block)
        peaks = np.maximum(table.max(axis=2, keepdims=True), -1e300)
        np.exp(np.subtract(table, peaks, table), table)
        totals = np.maximum(table.sum(axis=2, keepdims=True), 1.0)
        table /= totals
        return table, (peaks + np.log(totals))[:, :, 0]

    def _by_row(self, seen: Floats, leaving: Floats, chain: Chain) -> Floats:
        """S×Q: Σ_t Σ_j ξ_t(i, j)·log A_t(i, j)."""
        value = _linear(seen, chain)
        for block in self._blocks(chain.transitions.size):
            value -= np.einsum("sit,sit->si", self._softmax(chain, block)[1], leaving[:, :, block])
        return value

    def _row_priors(self, chain: Chain) -> Floats:
        logs = np.log(np.where(chain.transitions > 0, chain.transitions, 1.0))
        priors: Floats = self.pseudocount * (logs - (chain.slopes**2).sum(axis=3) / 2).sum(axis=2)
        return priors

    def log_likelihood(self, expected: Expected, chain: Chain) -> Floats:
        seen = np.concatenate([expected.moves[..., None], expected.moments], axis=-1)
        rows = self._by_row(seen, self._leaving(expected.gamma), chain)
        total: Floats = (rows + weighed(expected.starts, log(chain.initial))).sum(axis=1)
        return total

    def log_prior(self, chain: Chain) -> Floats | float:
        squares: Floats = (chain.slopes**2).sum(axis=(1, 2, 3))
        return super().log_prior(chain) - self.pseudocount * squares / 2

    def factors(self, chain: Chain) -> Transitions:
        def matrices(first: int, stop: int) -> Floats:
            block = slice(first, stop)
            logs = self._logits(chain, block) - self._softmax(chain, block)[1][:, :, None]
            return np.ascontiguousarray(logs[0].transpose(2, 0, 1))

        return StepTransitions(self.n_states, self.design.shape[1], matrices)

    def matrices(self, chain: Chain) -> Floats:
        return self._softmax(chain, slice(None))[0]

    def count(self) -> int:
        return super().count() + int(self._learned[..., 1:].sum())

    def document(self, chain: Chain) -> dict[str, Any]:
        slopes = {"transition_slopes": chain.slopes[0] / self.scales}
        return super().document(chain) | self.named.fields("transition_") | slopes

    def read(self, fields: dict[str, Any]) -> Chain:
        chain, slopes = super().read(fields), fields.get("transition_slopes")
        return chain if slopes is None else chain._replace(slopes=slopes[None] * self.scales)

    def free(self, chain: Chain) -> list[Free]:
        slopes = Free.each(("transition_slopes",), chain.slopes[0])
        numbers = np.where(self._learned[..., 1:], slopes.numbers, -1)
        return [*super().free(chain), slopes._replace(numbers=numbers)]


def _linear(seen: Floats, chain: Chain) -> Floats:
    """S×Q: Σ_t Σ_j ξ_t(i, j) times the logit of that move."""
    terms = weighed(seen[..., 0], log(chain.transitions)) + (seen[..., 1:] * chain.slopes).sum(3)
    rows: Floats = terms.sum(axis=2)
    return rows

"""Covariates on the transitions: each row is a multinomial logistic regression.

    A_t(i, ·) = softmax(log A(i, ·) + slopes(i, ·)·x_t)

Staying in a state is the reference, whose slopes are 0. The M-step is one step of Newton's method.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from decoders.common.arrays import Floats, Ints, log
from decoders.factors.transitions import StepTransitions, Transitions
from decoders.learning.chains import Chain, ChainEstimator, Expected
from decoders.learning.corpus import Corpus
from decoders.learning.durations import weighed
from decoders.model.emissions.covariate_fitting import FittedCovariates
from decoders.model.emissions.estimation import Free, distributions
from decoders.model.emissions.regression import log_probabilities
from decoders.model.emissions.softmax_regression import SoftmaxRegression
from decoders.model.tagging import Tags


class RegressedChain(ChainEstimator):
    """The pseudocount is so many moves at the centres, and the ridge on standardised slopes."""

    exact = False

    def __init__(
        self, corpus: Corpus, tags: Tags | None, pseudocount: float | None, named: FittedCovariates
    ) -> None:
        super().__init__(corpus.states.size, tags, pseudocount)
        self.named, self.firsts = named, corpus.offsets[:-1]
        self.covariates = np.nan_to_num(named.design.values)  # a missing one takes its centre
        self.covariates[:, 0] = 0.0  # no move leads into step 0, so it can hold the pseudocounts
        self.design = replace(named.design, values=self.covariates)

    @property
    def _references(self) -> Ints:
        """For each row, the move whose slopes are not learned: staying, where that is allowed."""
        moves = self.may_follow
        return np.where(moves.diagonal(), np.arange(self.n_states), moves.argmax(axis=1))

    def _regression(self, expected: Expected, pseudocount: float) -> SoftmaxRegression:
        """Those of all S·Q rows. Step t weighs on row i by γ_{t-1}(i)."""
        gamma, q, extra = expected.gamma, self.n_states, pseudocount * self.may_follow
        table = gamma.by_state()
        weights = np.empty((gamma.n_starts, q, table.shape[1]))
        weights[:, :, 1:] = table.reshape(q, gamma.n_starts, -1).swapaxes(0, 1)[:, :, :-1]
        weights[:, :, self.firsts] = 0.0
        weights[:, :, 0] = extra.sum(axis=1)
        tables = expected.moves + extra, expected.moments, weights
        return SoftmaxRegression(self.design, *map(_by_row, tables))

    def estimate(self, expected: Expected, previous: Chain) -> Chain:
        references = self._references[np.arange(previous.initial.size) % self.n_states]
        logits, slopes = self._regression(expected, self.pseudocount).improved(
            *_coefficients(previous), references, self.pseudocount
        )
        return Chain(
            distributions(expected.starts, self.first_pseudocount, previous.initial),
            np.exp(logits).reshape(previous.transitions.shape),
            slopes.reshape(previous.slopes.shape),
        )

    def log_likelihood(self, expected: Expected, chain: Chain) -> Floats:
        rows = self._regression(expected, 0.0).log_likelihood(*_coefficients(chain))
        starts = weighed(expected.starts, log(chain.initial))
        total: Floats = (starts + rows.reshape(starts.shape)).sum(axis=1)
        return total

    def log_prior(self, chain: Chain) -> Floats | float:
        return super().log_prior(chain) - self.design.penalty(chain.slopes, self.pseudocount)

    def factors(self, chain: Chain) -> Transitions:
        def matrices(first: int, stop: int) -> Floats:
            return log_probabilities(*_coefficients(chain), self.covariates[:, first:stop])

        return StepTransitions(self.n_states, self.covariates.shape[1], matrices)

    def matrices(self, chain: Chain) -> Floats:
        logs = log_probabilities(*_coefficients(chain), self.covariates)
        return np.exp(logs.reshape(len(logs), len(chain.initial), -1).mT, order="C")

    def document(self, chain: Chain) -> dict[str, Any]:
        slopes = {"transition_slopes": chain.slopes[0]}
        return super().document(chain) | self.named.fields("transition_") | slopes

    def read(self, fields: dict[str, Any]) -> Chain:
        chain, slopes = super().read(fields), fields.get("transition_slopes")
        return chain if slopes is None else chain._replace(slopes=slopes[None])

    def free(self, chain: Chain) -> list[Free]:
        slopes = Free.each(("transition_slopes",), chain.slopes[0])
        learned = self.may_follow & (np.arange(self.n_states) != self._references[:, None])
        return [*super().free(chain), slopes.only(learned[:, :, None] & self.design.free)]


def _by_row(table: Floats) -> Floats:
    """S×Q×… as SQ×…"""
    return table.reshape(-1, *table.shape[2:])


def _coefficients(chain: Chain) -> tuple[Floats, Floats]:
    return _by_row(log(chain.transitions)), _by_row(chain.slopes)

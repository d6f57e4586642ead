"""The weights on starts, ends, transitions and durations."""

from typing import Any

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.forward_backward import Counts
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf.durations import DurationWeights
from decoders.learning.request import FitRequest
from decoders.model.tagging import Tags, tagged


class StructureWeights:
    """A vector of weights holds Q for starts, Q for ends, Q×Q for transitions, then the durations'.

    A vector of counts is alike, but ends with one for each cell of `Durations.tables`.
    """

    def __init__(self, request: FitRequest, corpus: Corpus, budget: Budget) -> None:
        assert corpus.labels is not None
        self.q = q = corpus.states.size
        self.tags = Tags(request.tag_scheme, corpus.states.names) if request.tag_scheme else None
        self.durations = DurationWeights(request, corpus, budget) if request.semi_markov else None
        budget.admit(_cost(corpus, self.durations.longest if self.durations else 0))

        chain = _chain_counts(corpus, corpus.complete, self.durations)
        lengths = [self.durations.counts.ravel()] if self.durations else []
        self.observed = np.concatenate([chain, *lengths], dtype=np.float64)
        chain = _chain_counts(corpus, corpus.labels >= 0, self.durations)
        ramps = [self.durations.uses] if self.durations else []
        self.uses = np.concatenate([chain, *ramps], dtype=np.float64)
        given = _chain_factors(request.start.factors) if request.start else np.zeros(len(chain))
        self.initial = np.append(given, self.durations.initial if self.durations else [])
        self.bans = np.where(self.initial > -np.inf, 0.0, -np.inf)
        self.initial[self.bans < 0] = 0.0
        self.size = len(self.uses)
        self.prices = q * (q + 2) + self.durations.prices if self.durations else np.arange(0)
        forbidden = _chain_factors(self.factors(self.initial)) == -np.inf
        idle = self.durations.idle if self.durations else 0
        self.free = self.size - int(forbidden.sum()) - idle

    def factors(self, weights: Floats) -> Factors:
        start, end, transitions, rest = self._parts(weights)
        durations = self.durations.factors(rest) if self.durations else None
        factors = Factors(start, DenseTransitions(transitions), end, durations, self.q)
        return tagged(factors, self.tags) if self.tags else factors

    def label_score(self, factors: Factors) -> float:
        """The sum of these factors along the labels."""
        lengths = factors.durations.tables if factors.durations else np.empty(0)
        flat = np.append(_chain_factors(factors), lengths)
        used = self.observed > 0
        return float(self.observed[used] @ flat[used])

    def flat(self, expected: Counts) -> Floats:
        return np.concatenate([table for table in expected if table is not None], axis=None)

    def gradient(self, weights: Floats, counts: Floats) -> Floats:
        """From derivatives by the factors, which is what counts are, to those by the weights."""
        if not self.durations:
            return counts
        chain = self.q * (self.q + 2)
        return np.append(counts[:chain], self.durations.gradient(weights[chain:], counts[chain:]))

    def document(self, weights: Floats) -> dict[str, Any]:
        start, end, transitions, rest = self._parts(weights)
        parts: dict[str, Any] = {"initial": start, "transitions": transitions, "final": end}
        if self.durations:
            parts["duration"] = {"type": "table", "weights": self.durations.table(rest)}
        return parts

    def _parts(self, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        bounds = self.q * np.array([1, 2, self.q + 2])
        start, end, transitions, rest = np.split(weights + self.bans, bounds)
        return start, end, transitions.reshape(self.q, self.q), rest


def _chain_counts(corpus: Corpus, counted: Bools, durations: DurationWeights | None) -> Ints:
    """How often the labels start, end and take each transition, among the `counted` steps."""
    assert corpus.labels is not None
    path, lasts, q = corpus.labels, corpus.lasts, corpus.states.size
    moved = counted & np.roll(counted, -1) & ~lasts & (durations.ends if durations else True)
    starts = np.bincount(path[counted & np.roll(lasts, 1)], minlength=q)
    ends = np.bincount(path[counted & lasts], minlength=q)
    moves = np.bincount((path * q + np.roll(path, -1))[moved], minlength=q * q)
    return np.concatenate([starts, ends, moves])


def _chain_factors(factors: Factors) -> Floats:
    """The factors in the order of `_chain_counts`."""
    states = np.arange(factors.n_states)
    matrix = factors.transitions.between(states[:, None], states)
    return np.concatenate([factors.start, factors.end, matrix], axis=None)


def _cost(corpus: Corpus, longest: int) -> Cost:
    """Of one forward-backward pass with its counts, should it all have to run on logarithms."""
    q = corpus.states.size
    size = Size(corpus.steps, q, q * q, longest, 0)
    cells = (q + 16) * (6 * corpus.steps + 64 * (q + 4 * longest))
    return Cost(30 * size.pass_operations, 8 * cells)

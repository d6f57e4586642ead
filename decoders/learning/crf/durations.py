"""A semi-Markov CRF's weights on lengths, and the cutting of its labels into segments.

A run of labels is one segment if it fits in D steps, and otherwise as few as it can be. A state
that spends much of its time in longer runs, such as an idle one, is instead *stepwise*: each of its
segments is one step, as in a chain. So no run forces a large D, and none is impossible.
"""

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.common.cost import Cost
from decoders.errors import REQUEST
from decoders.factors.durations import Durations, table_number
from decoders.inference.paths import segments
from decoders.learning.budget import Budget
from decoders.learning.censoring import uncensored
from decoders.learning.corpus import Corpus
from decoders.learning.request import DurationRequest, FitRequest

LONGEST = 32  # the largest D that is chosen unasked
LONG_SHARE = 0.25  # a state is stepwise if runs longer than D hold more of its steps than this


class DurationWeights:
    """Each state's row of the table is a weighted sum of ramps over the length.

    The penalty on their heights keeps neighbouring lengths alike, so unseen ones get sound weights.
    """

    def __init__(self, request: FitRequest, corpus: Corpus, budget: Budget) -> None:
        assert corpus.labels is not None
        asked, q = request.duration or DurationRequest(), corpus.states.size
        if asked.type != "table":
            raise REQUEST.at("duration", "type").refuse("Use 'table' to fit a 'semi_crf'.")
        budget.limits.check("duration", asked.max or 1, "The longest duration is")
        self.censoring = request.censoring
        stepwise, self.ends = _divide(corpus, asked.max or LONGEST)
        spans = segments(corpus.labels, self.ends.astype(np.int64))
        lengths = spans.end - spans.start
        self.longest = asked.max or int(lengths.max())
        budget.admit(Cost(bytes=8 * self.longest * (64 * q + 128)))

        self.counts = np.zeros((4, q, self.longest))
        tables = table_number(~corpus.lasts[spans.start - 1], corpus.lasts[spans.end - 1])
        np.add.at(self.counts, (tables, spans.state, lengths - 1), 1)
        self.ramps = _ramps(self.longest)
        self.prices = np.arange(q) * len(self.ramps)  # where the first ramp's weights are
        self.uses = (self.counts.sum(axis=0) @ self.ramps.T).ravel()
        self.uses[self.prices] = np.bincount(spans.state, lengths - 1, q)
        self.idle = int(stepwise.sum()) * len(self.ramps)  # the weights that have no effect
        self.allowed = ~stepwise[:, None] | (np.arange(self.longest) == 0)

    def table(self, weights: Floats) -> Floats:
        heights = weights.reshape(len(self.allowed), len(self.ramps))
        return np.where(self.allowed, heights @ self.ramps, -np.inf)

    def factors(self, weights: Floats) -> Durations:
        return Durations.of(self.table(weights), self.censoring)

    def gradient(self, weights: Floats, counts: Floats) -> Floats:
        """The chain rule, from the four tables back through `Durations.of` and the ramps."""
        table = self.table(weights)
        by_table = uncensored(counts.reshape(self.counts.shape), table, self.censoring)
        return (by_table @ self.ramps.T).ravel()


def _divide(corpus: Corpus, longest: int) -> tuple[Bools, Bools]:
    """Which states are stepwise, and which steps end a segment."""
    runs, q = corpus.runs(), corpus.states.size
    lengths = runs.end - runs.start
    in_long_runs = np.bincount(runs.state, lengths * (lengths > longest), q)
    stepwise = in_long_runs > LONG_SHARE * np.bincount(runs.state, lengths, q)
    ends = (np.arange(1, corpus.steps + 1) - runs.start.repeat(lengths)) % longest == 0
    ends[runs.end - 1] = True
    return stepwise, ends | stepwise[corpus.labels]


def _ramps(longest: int) -> Floats:
    """The first is -1 throughout: the price of a segment.

    Each other rises from 0 to 1 between two neighbours of the lengths 1, 2, 3, 4, 6, 8, 11, 16 …
    """
    lengths = np.arange(1, longest + 1)
    knots = np.log(np.unique(np.round(2 ** np.arange(0, np.log2(longest) + 0.5, 0.5))))[:, None]
    rises = (np.log(lengths) - knots[:-1]) / np.diff(knots, axis=0)
    return np.vstack([-np.ones(longest), rises.clip(0, 1)])

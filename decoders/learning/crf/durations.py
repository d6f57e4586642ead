"""A semi-Markov CRF's weights on lengths, and the cutting of its labels into segments.

A run of labels is one segment if it fits in D steps, and otherwise as few as it can be. A state
that spends much of its time in longer runs, such as an idle one, is instead *stepwise*: each of its
segments is one step, as in a chain. So no run forces a large D, and none is impossible.
A sequence with unknown labels is not cut: all its segmentations are summed over.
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
        earlier = request.start and request.start.factors.durations
        if earlier and asked.max not in (None, earlier.longest):
            detail = f"Remove 'max': the starting model fixes it at {earlier.longest}."
            raise REQUEST.at("duration", "max").refuse(detail)
        given = earlier.longest if earlier else asked.max
        stepwise = _in_long_runs(corpus, given or LONGEST)
        if earlier:
            stepwise = np.isneginf(earlier.closed.later[:, 1:]).all(axis=1)
        self.ends = _segment_ends(corpus, given or LONGEST, stepwise)
        spans = segments(corpus.labels, self.ends.astype(np.int64))
        complete = corpus.complete[spans.start]
        state, start, end = spans.state[complete], spans.start[complete], spans.end[complete]
        # Where some labels are unknown, a segment may be as long as its sequence.
        unknown = np.diff(corpus.offsets)[~corpus.complete[corpus.offsets[:-1]]].clip(max=LONGEST)
        self.longest = given or int(np.append(end - start, unknown).max())
        budget.admit(Cost(bytes=8 * self.longest * (64 * q + 128)))

        self.counts = np.zeros((4, q, self.longest))
        tables = table_number(~corpus.lasts[start - 1], corpus.lasts[end - 1])
        np.add.at(self.counts, (tables, state, end - start - 1), 1)
        self.ramps = _ramps(self.longest)
        self.prices = np.arange(q) * len(self.ramps)  # where the first ramp's weights are
        self.uses = (self.counts.sum(axis=0) @ self.ramps.T).ravel()
        self.uses[self.prices] = np.bincount(state, end - start - 1, q)
        self.idle = int(stepwise.sum()) * len(self.ramps)  # the weights that have no effect
        allowed = ~stepwise[:, None] | (np.arange(self.longest) == 0)
        table = earlier.closed.later if earlier else np.where(allowed, 0.0, -np.inf)
        self.initial = np.concatenate([_heights(self.ramps, row) for row in table])
        # What the ramps cannot express stays as it is: bans, and the detail of a starting table.
        self.rest = table - self.initial.reshape(q, -1) @ self.ramps

    def table(self, weights: Floats) -> Floats:
        table: Floats = self.rest + weights.reshape(len(self.rest), -1) @ self.ramps
        return table

    def factors(self, weights: Floats) -> Durations:
        return Durations.of(self.table(weights), self.censoring)

    def gradient(self, weights: Floats, counts: Floats) -> Floats:
        """The chain rule, from the four tables back through `Durations.of` and the ramps."""
        table = self.table(weights)
        by_table = uncensored(counts.reshape(self.counts.shape), table, self.censoring)
        return (by_table @ self.ramps.T).ravel()


def _in_long_runs(corpus: Corpus, longest: int) -> Bools:
    """For each state, whether runs of more than `longest` steps hold much of its time."""
    runs, q = corpus.runs(), corpus.states.size
    state, lengths = runs.state[runs.state >= 0], (runs.end - runs.start)[runs.state >= 0]
    in_long_runs = np.bincount(state, lengths * (lengths > longest), q)
    return in_long_runs > LONG_SHARE * np.bincount(state, lengths, q)


def _segment_ends(corpus: Corpus, longest: int, stepwise: Bools) -> Bools:
    runs = corpus.runs()
    ages = np.arange(1, corpus.steps + 1) - runs.start.repeat(runs.end - runs.start)
    ends: Bools = (ages % longest == 0) | stepwise[corpus.labels]
    ends[runs.end - 1] = True
    return ends


def _heights(ramps: Floats, row: Floats) -> Floats:
    """Those of the ramps whose sum is nearest to the finite part of a table's row."""
    finite = row > -np.inf
    return np.asarray(np.linalg.lstsq(ramps.T[finite], row[finite])[0], np.float64)


def _ramps(longest: int) -> Floats:
    """The first is -1 throughout: the price of a segment.

    Each other rises from 0 to 1 between two neighbours of the lengths 1, 2, 3, 4, 6, 8, 11, 16 …
    """
    lengths = np.arange(1, longest + 1)
    knots = np.log(np.unique(np.round(2 ** np.arange(0, np.log2(longest) + 0.5, 0.5))))[:, None]
    rises = (np.log(lengths) - knots[:-1]) / np.diff(knots, axis=0)
    return np.vstack([-np.ones(longest), rises.clip(0, 1)])

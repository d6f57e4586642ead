"""log P(labels | observations) and its gradient: the observed counts less the expected ones."""

from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.common.threads import spread
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import expectations
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf.structure import StructureWeights

# Sequences go through in blocks that stay in the cache. Blocks are dealt to shares, each with a
# gradient of its own. The data alone fix both, so the sums do not depend on the number of threads.
BLOCK_CELLS = 2**17
MOST_SHARES = 8
BLOCKS_PER_SHARE = 2


class Scores(Protocol):
    """The weights that turn observations into obs, which is linear in them."""

    observed: Floats  # for each weight, its feature's sum along the labels
    uses: Ints  # the number of terms in that sum
    mean_squares: Floats  # of the feature's values, wherever it is on
    biases: Ints  # where each state's bias is among the weights, if it has one

    def score(self, weights: Floats, steps: slice) -> Floats:
        """obs for these steps. Along the labels it sums to `weights @ observed`."""

    def credit(self, marginals: Floats, steps: slice, out: Floats) -> None:
        """Add each weight's expected sum over these steps."""

    def document(self, weights: Floats) -> dict[str, Any]:
        """The model's `emission`."""


class Likelihood:
    """A function of one vector: the structure's weights, and then those of the scores.

    The price of a state's segments is also added to its bias. So it rewards each step after a
    segment's first, as a self-transition does, and a semi-Markov CRF can match any chain at the
    chain's own penalty.
    """

    def __init__(
        self, structure: StructureWeights, scores: Scores, corpus: Corpus, budget: Budget
    ) -> None:
        self.structure, self.scores, self.threads = structure, scores, budget.threads
        self.uses = np.concatenate([structure.uses, scores.uses])
        self.mean_squares = np.concatenate([np.ones(structure.size), scores.mean_squares])
        self.size, self.free = len(self.uses), structure.free + len(scores.uses)
        self.prices = structure.prices[: len(scores.biases)]
        self.biases = scores.biases[: len(structure.prices)]
        blocks = _blocks(corpus.offsets, BLOCK_CELLS // corpus.states.size + 1)
        count = min(len(blocks) // BLOCKS_PER_SHARE, MOST_SHARES) or 1
        self.shares = [blocks[first::count] for first in range(count)]
        budget.admit(Cost(bytes=8 * count * self.size))

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        structural, scoring = self._split(weights)
        factors = self.structure.factors(structural)
        value = self.structure.label_score(factors) + (scoring * self.scores.observed).sum()
        counts, gradient = self.structure.observed.copy(), self.scores.observed.copy()
        sums = spread(
            lambda share: self._expect(factors, scoring, share), self.shares, self.threads
        )
        for log_z, expected, credits in sums:
            value -= log_z
            counts -= expected
            gradient -= credits
        by_structure = self.structure.gradient(structural, counts)
        by_structure[self.prices] += gradient[self.biases]
        return value, np.concatenate([by_structure, gradient])

    def document(self, weights: Floats) -> dict[str, Any]:
        structural, scoring = self._split(weights)
        return self.structure.document(structural) | {"emission": self.scores.document(scoring)}

    def _split(self, weights: Floats) -> tuple[Floats, Floats]:
        structural, scoring = np.split(weights.copy(), [self.structure.size])
        scoring[self.biases] += structural[self.prices]
        return structural, scoring

    def _expect(
        self, factors: Factors, weights: Floats, share: list[Ints]
    ) -> tuple[float, Floats, Floats]:
        """log Z of a share's sequences, with the expected counts and sums of features."""
        log_z, counts, credits = 0.0, np.zeros_like(self.structure.observed), np.zeros(len(weights))
        for offsets in share:
            steps = slice(offsets[0], offsets[-1])
            emissions = EmissionScores.of_table(self.scores.score(weights, steps))
            expected = expectations(factors, emissions, offsets - offsets[0])
            log_z += expected.log_likelihoods.sum()
            counts += self.structure.flat(expected)
            self.scores.credit(expected.marginals, steps, credits)
        return log_z, counts, credits


def _blocks(offsets: Ints, steps: int) -> list[Ints]:
    """The offsets of groups of whole sequences, each of about so many steps."""
    firsts = np.unique(offsets[:-1] // steps, return_index=True)[1]
    return [offsets[first : stop + 1] for first, stop in pairwise([*firsts, len(offsets) - 1])]

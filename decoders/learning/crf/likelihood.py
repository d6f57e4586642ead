"""log P(labels | observations) and its gradient: the observed counts less the expected ones."""

from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.common.threads import spread
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import forward_backward
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf.structure import StructureWeights

# Sequences are scored in blocks that stay in the cache. The blocks are divided among tasks, each of
# which sums a gradient. The data alone fix both, so no sum depends on the number of threads.
BLOCK_CELLS = 2**17
MOST_TASKS = 8
BLOCKS_PER_TASK = 2


class EmissionWeights(Protocol):
    """The weights that turn observations into emission scores, which are linear in them."""

    observed: Floats  # for each weight, its feature's sum along the labels
    uses: Ints  # the number of terms in that sum
    mean_squares: Floats  # of the feature's values, wherever it is on
    biases: Ints  # where each state's bias is among the weights, if it has one

    def score(self, weights: Floats, steps: slice) -> Floats:
        """The steps×Q emission scores. Along the labels they sum to `weights @ observed`."""

    def add_expected(self, marginals: Floats, steps: slice, out: Floats) -> None:
        """Add to `out` each feature's sum over these steps, weighted by its state's marginals."""

    def document(self, weights: Floats) -> dict[str, Any]:
        """The model's `emission`."""


class ConditionalLikelihood:
    """A function of one vector: the structure's weights, and then the emission's.

    The price of a state's segments is also added to its bias. So it rewards each step after a
    segment's first, as a self-transition does, and a semi-Markov CRF can match any chain at the
    chain's own penalty.
    """

    def __init__(
        self, structure: StructureWeights, emission: EmissionWeights, corpus: Corpus, budget: Budget
    ) -> None:
        self.structure, self.emission, self.threads = structure, emission, budget.threads
        self.uses = np.concatenate([structure.uses, emission.uses])
        self.mean_squares = np.concatenate([np.ones(structure.size), emission.mean_squares])
        self.size, self.free = len(self.uses), structure.free + len(emission.uses)
        self.prices = structure.prices[: len(emission.biases)]
        self.biases = emission.biases[: len(structure.prices)]
        blocks = _blocks(corpus.offsets, BLOCK_CELLS // corpus.states.size + 1)
        count = min(len(blocks) // BLOCKS_PER_TASK, MOST_TASKS) or 1
        self.tasks = [blocks[first::count] for first in range(count)]
        budget.admit(Cost(bytes=8 * count * self.size))

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        structural, scoring = self._split(weights)
        factors = self.structure.factors(structural)
        value = self.structure.label_score(factors) + (scoring * self.emission.observed).sum()
        counts, gradient = self.structure.observed.copy(), self.emission.observed.copy()
        sums = spread(lambda task: self._expect(factors, scoring, task), self.tasks, self.threads)
        for log_z, expected, feature_sums in sums:
            value -= log_z
            counts -= expected
            gradient -= feature_sums
        by_structure = self.structure.gradient(structural, counts)
        by_structure[self.prices] += gradient[self.biases]
        return value, np.concatenate([by_structure, gradient])

    def document(self, weights: Floats) -> dict[str, Any]:
        structural, scoring = self._split(weights)
        return self.structure.document(structural) | {"emission": self.emission.document(scoring)}

    def _split(self, weights: Floats) -> tuple[Floats, Floats]:
        structural, scoring = np.split(weights.copy(), [self.structure.size])
        scoring[self.biases] += structural[self.prices]
        return structural, scoring

    def _expect(
        self, factors: Factors, weights: Floats, task: list[Ints]
    ) -> tuple[float, Floats, Floats]:
        """log Z of a task's sequences, with the expected counts and sums of features."""
        log_z, counts, feature_sums = (
            0.0,
            np.zeros_like(self.structure.observed),
            np.zeros(len(weights)),
        )
        for offsets in task:
            steps = slice(offsets[0], offsets[-1])
            emissions = EmissionScores.of_table(self.emission.score(weights, steps))
            expected = forward_backward(
                factors, emissions, offsets - offsets[0], {"marginals", "counts"}
            )
            log_z += expected.log_likelihoods.sum()
            counts += self.structure.flat(expected.counts)
            self.emission.add_expected(expected.marginals, steps, feature_sums)
        return log_z, counts, feature_sums


def _blocks(offsets: Ints, steps: int) -> list[Ints]:
    """The offsets of groups of whole sequences, each of about so many steps."""
    firsts = np.unique(offsets[:-1] // steps, return_index=True)[1]
    return [offsets[first : stop + 1] for first, stop in pairwise([*firsts, len(offsets) - 1])]

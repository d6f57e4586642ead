"""log P(labels | observations) and its gradient: the observed counts less the expected ones.

Where a sequence has unknown labels, its observed counts are expected ones too: those among the
paths that agree with the labels that are known.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost
from decoders.common.threads import spread
from decoders.errors import REQUEST
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import Output, Posteriors, forward_backward
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.crf.structure import StructureWeights

# Sequences are scored in blocks that stay in the cache. The blocks are divided among tasks, each of
# which sums a gradient. The data alone fix both, so no sum depends on the number of threads.
BLOCK_CELLS = 2**17
MOST_TASKS = 8
BLOCKS_PER_TASK = 2
WANTED: tuple[Output, ...] = "marginals", "counts"


class EmissionWeights(Protocol):
    """The weights that turn observations into emission scores, which are linear in them."""

    initial: Floats  # the weights to start from
    observed: Floats  # each one's feature, summed along the sequences whose labels are all known
    uses: Ints  # the number of labelled steps at which that feature is on
    mean_squares: Floats  # of the feature's values, wherever it is on
    biases: Ints  # where each state's bias is among the weights, if it has one

    def score(self, weights: Floats, steps: slice) -> Floats:
        """The steps×Q emission scores. Along the labels they sum to `weights @ observed`."""

    def add_expected(self, marginals: Floats, steps: slice, out: Floats) -> None:
        """Add to `out` each feature's sum over these steps, weighted by its state's marginals."""

    def document(self, weights: Floats) -> dict[str, Any]:
        """The model's `emission`."""


class TaskSums(NamedTuple):
    log_z: float
    counts: Floats  # of the structure's factors
    features: Floats  # the sum of each emission weight's feature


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
        self.initial = np.concatenate([structure.initial, emission.initial])
        self.initial[structure.size + self.biases] -= structure.initial[self.prices]
        self.corpus = corpus
        blocks = _blocks(corpus.offsets, BLOCK_CELLS // corpus.states.size + 1)
        count = min(len(blocks) // BLOCKS_PER_TASK, MOST_TASKS) or 1
        self.tasks = [blocks[first::count] for first in range(count)]
        budget.admit(Cost(bytes=8 * count * self.size))

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        structural, scoring = self._split(weights)
        factors = self.structure.factors(structural)
        value = self.structure.label_score(factors) + (scoring * self.emission.observed).sum()
        counts, gradient = self.structure.observed.copy(), self.emission.observed.copy()
        if value == -np.inf:
            raise REQUEST.at("start").refuse("Give a starting model that allows the labels.")
        for sums in spread(partial(self._sums, factors, scoring), self.tasks, self.threads):
            value -= sums.log_z
            counts -= sums.counts
            gradient -= sums.features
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

    def _sums(self, factors: Factors, weights: Floats, task: list[Ints]) -> TaskSums:
        """Over all paths of a task's sequences, less over those that fit their partial labels."""
        log_z = 0.0
        counts, features = np.zeros_like(self.structure.observed), np.zeros_like(weights)
        for offsets in task:
            steps = slice(offsets[0], offsets[-1])
            scores = self.emission.score(weights, steps)
            emissions = EmissionScores.of_table(scores)
            free = forward_backward(factors, emissions, offsets - steps.start, WANTED)
            log_z += free.log_likelihoods.sum()
            counts += self.structure.flat(free.counts)
            if (partial_steps := np.flatnonzero(~self.corpus.complete[steps])).size:
                held = self._clamped(factors, scores[partial_steps], partial_steps + steps.start)
                log_z -= held.log_likelihoods.sum()
                counts -= self.structure.flat(held.counts)
                free.marginals[partial_steps] -= held.marginals
            self.emission.add_expected(free.marginals, steps, features)
        return TaskSums(log_z, counts, features)

    def _clamped(self, factors: Factors, scores: Floats, steps: Ints) -> Posteriors:
        """Forward-backward on the sequences that these steps make up, held to their labels."""
        assert self.corpus.labels is not None
        labels = self.corpus.labels[steps, None]
        scores[(labels >= 0) & (labels != np.arange(factors.n_states))] = -np.inf
        offsets = np.append(0, np.flatnonzero(self.corpus.lasts[steps]) + 1)
        held = forward_backward(factors, EmissionScores.of_table(scores), offsets, WANTED)
        if not held.possible.all():
            first = steps[offsets[held.possible.argmin()]]
            index = self.corpus.lengths.cumsum().searchsorted(first, "right")
            raise REQUEST.at("sequences", int(index), "labels").refuse(
                "No path that the model allows has these labels, whatever the unknown ones are."
            )
        return held


def _blocks(offsets: Ints, steps: int) -> list[Ints]:
    """The offsets of groups of whole sequences, each of about so many steps."""
    firsts = np.unique(offsets[:-1] // steps, return_index=True)[1]
    return [offsets[first : stop + 1] for first, stop in pairwise([*firsts, len(offsets) - 1])]

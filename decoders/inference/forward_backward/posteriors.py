"""What `forward_backward` is asked, and what it gives back."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward.confidence import Confidence, Runs, along_path
from decoders.inference.forward_backward.smoothing import Smoothed, add_xi
from decoders.inference.paths import Spans

# Most are fields of `Posteriors`. The others allow its methods: `xi`; `confidence`, for `along` and
# `marginal_blocks`; and `entities`, if `along` will be given those of a semi-Markov model.
Output: TypeAlias = Literal[
    "marginals", "log_marginals", "filtered", "predicted", "step_log_likelihoods", "counts",
    "xi", "confidence", "entities",
]  # fmt: skip
FILTERING: frozenset[Output] = frozenset({"filtered", "predicted", "step_log_likelihoods"})
# These need γ for all steps at once.
SMOOTHING: frozenset[Output] = frozenset({"marginals", "log_marginals", "counts", "xi"})

# Gives the blocks of some passes, from the last to the first if it is told to reverse them.
BlockSource: TypeAlias = Callable[[bool], Iterable[Smoothed]]
UNWANTED: Any = None


class Sums(NamedTuple):
    """The arguments of `forward_backward`."""

    factors: Factors
    emissions: EmissionScores
    offsets: Ints
    wanted: Collection[Output]
    weights: Floats | None = None

    def wants(self, outputs: frozenset[Output]) -> bool:
        return not outputs.isdisjoint(self.wanted)


class Counts(NamedTuple):
    """How often each factor is expected on the paths, times the weights of their sequences.

    So each is the derivative of Σ_n weights[n] · log_likelihoods[n] by that log factor.
    """

    starts: Floats  # Q
    ends: Floats  # Q
    transitions: Floats  # Q×Q, summed over the steps; if sparse, one for each arc in their order
    durations: Floats | None  # 4×Q×D, like `Durations.tables`; None for a chain


@dataclass
class Posteriors:
    """The rows of all sequences lie end to end. One that has no path has zeros and no counts."""

    sums: Sums
    log_likelihoods: Floats  # one for each sequence; minus infinity only if it has no path
    marginals: Floats = UNWANTED  # T×Q: γ, or P(state at t | all steps)
    log_marginals: Floats = UNWANTED  # their logarithms, of which none underflows
    # These three leave `end` out, and take the segment at t as still running.
    filtered: Floats = UNWANTED  # T×Q: P(state at t | steps up to t)
    predicted: Floats = UNWANTED  # T×Q: P(state at t | steps before t)
    step_log_likelihoods: Floats = UNWANTED  # T: log p(step t | steps before t)
    counts: Counts = UNWANTED
    sources: list[BlockSource] = field(default_factory=list)  # each covers its own sequences

    @property
    def possible(self) -> Bools:
        return self.log_likelihoods > -np.inf

    def add_counts(self, transitions: Floats, durations: Floats | None) -> None:
        """Add those of some sequences. The starts and ends are read from `marginals`."""
        offsets, weights = self.sums.offsets, self.sums.weights
        (filled,) = (offsets[:-1] < offsets[1:]).nonzero()
        rows = self.marginals[np.stack([offsets[filled], offsets[filled + 1] - 1])]
        starts, ends = (rows if weights is None else rows * weights[filled, None]).sum(axis=1)
        if self.counts:
            transitions = transitions + self.counts.transitions
            durations = durations if durations is None else durations + self.counts.durations
        self.counts = Counts(starts, ends, transitions, durations)

    def xi(self, first: int, stop: int) -> Floats:
        """A chain's ξ. Matrix k has P(i at t-1, j at t | all steps) for t = first + k.

        It is zero at the first step of a sequence.
        """
        factors, offsets = self.sums.factors, self.sums.offsets
        xi = np.zeros((stop - first, factors.n_states, factors.n_states))
        for block in (block for source in self.sources for block in source(False)):
            if steps := range(max(first, block.steps.start), min(stop, block.steps.stop)):
                add_xi(block, factors.transitions, steps, xi[steps.start - first :])
        xi[offsets[slice(*offsets.searchsorted([first, stop]))] - first] = 0.0
        return xi

    def along(
        self, path: Ints, segments: Spans | None = None, entities: Runs | None = None
    ) -> Confidence:
        """How sure these paths are, which lie end to end. Semi-Markov ones need their segments."""
        factors, offsets = self.sums.factors, self.sums.offsets
        found, *others = (
            along_path(factors, offsets, source(True), path, segments, entities)
            for source in self.sources
        )
        for other in others:
            found = Confidence._make(map(np.add, found, other))
        found.paths[offsets[:-1] == offsets[1:]] = 1.0
        return found

    def marginal_blocks(self) -> Iterator[tuple[int, Floats]]:
        """One sequence's γ a block at a time, in order, each with its first step."""
        return ((one.gamma_first, one.gamma) for source in self.sources for one in source(False))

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
ALL_OF_GAMMA: frozenset[Output] = frozenset({"marginals", "log_marginals", "counts", "xi"})
SMOOTHING: frozenset[Output] = ALL_OF_GAMMA | {"confidence"}  # these need a backward pass

# Gives the blocks of some passes, from the last to the first if it is told to reverse them.
BlockSource: TypeAlias = Callable[[bool], Iterable[Smoothed]]
UNWANTED: Any = None


class SumTask(NamedTuple):
    """The arguments of `forward_backward`."""

    factors: Factors
    emissions: EmissionScores
    offsets: Ints
    wanted: Collection[Output]
    weights: Floats | None = None

    def wants(self, outputs: frozenset[Output]) -> bool:
        return not outputs.isdisjoint(self.wanted)

    def sequences_in(self, steps: range) -> slice:
        """The numbers of the sequences that reach into these steps."""
        if len(steps) == self.emissions.steps:
            return slice(0, len(self.offsets) - 1)
        low, high = self.offsets.searchsorted((steps.start, steps.stop - 1), "right").tolist()
        return slice(low - 1, high)

    def step_weights(self, steps: range) -> Floats:
        """The weight of the transition into each step: its sequence's, or 0 at a first step."""
        numbers = self.sequences_in(steps)
        bounds = self.offsets[numbers.start : numbers.stop + 1] - steps.start
        own = np.ones(len(bounds) - 1) if self.weights is None else self.weights[numbers]
        weights = own.repeat(np.diff(bounds.clip(0, len(steps))))
        weights[bounds[(bounds >= 0) & (bounds < len(steps))]] = 0.0
        return weights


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

    task: SumTask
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
        begins, stops, weights = self.task.offsets[:-1], self.task.offsets[1:], self.task.weights
        filled = np.where(begins < stops, 1.0 if weights is None else weights, 0.0)
        starts = ends = np.zeros(self.task.factors.n_states)
        if len(self.marginals):
            starts, ends = filled @ self.marginals.take((begins, stops - 1), axis=0, mode="clip")
        if self.counts:
            transitions = transitions + self.counts.transitions
            if durations is not None and self.counts.durations is not None:
                durations = durations + self.counts.durations
        self.counts = Counts(starts, ends, transitions, durations)

    def xi(self, first: int, stop: int) -> Floats:
        """A chain's ξ. Matrix k has P(i at t-1, j at t | all steps) for t = first + k.

        It is zero at the first step of a sequence.
        """
        assert "xi" in self.task.wanted, "α was not kept"
        factors, offsets = self.task.factors, self.task.offsets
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
        assert "confidence" in self.task.wanted, "α was not kept"
        factors, offsets = self.task.factors, self.task.offsets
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

"""The best path of a sequence as long as a chromosome, in little more memory than its own."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from decoders.api.algorithms.viterbi import no_path
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.api.posteriors import confidence_blocks
from decoders.common.arrays import Array, Floats
from decoders.factors.emission_scores import BLOCK_CELLS
from decoders.inference.viterbi.best_paths import viterbi
from decoders.model.emissions.levels import LOWEST_PRECISE
from decoders.model.model import Model

LATIN_1 = bytes(range(256)).decode("latin-1")


class LongPath(NamedTuple):
    path: Array  # in the narrowest integers that hold the states
    score: float
    segmentation: Array | None
    confidence: Iterator[tuple[int, Floats]]  # blocks, each with its first step, made on demand


class LazyData:
    """An array of observations, of which the emission reads only the slice that is asked for."""

    def __init__(self, observations: Array, read: Callable[[Array], Any], history: int) -> None:
        self.observations, self.read, self.history = observations, read, history

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, steps: slice) -> Any:
        first, stop, _ = steps.indices(len(self))
        lead = min(self.history, first)  # Lags reach into these steps.
        return self.read(self.observations[first - lead : stop])[lead:]


def decode_long(
    model: Model,
    observations: Any,
    allowed_states: Any = None,
    *,
    lenient: bool = False,
    threads: int | None = None,
    on_read: Callable[[int], None] = lambda count: None,
) -> LongPath:
    """What `decode` finds, but a bad observation's `step` counts from the start of some slice.

    A `bytearray` is a string in Latin-1. `on_read` hears how many steps of it, or of an array, are
    read: all of them once for the path, and twice more for the confidence.
    """
    emission, is_text = model.emission, isinstance(observations, bytearray)
    symbols = emission.read(LATIN_1, True) if is_text and emission.tabulated else None

    def read(steps: Array) -> Any:
        on_read(len(steps))
        if symbols is not None and lenient:
            return symbols.take(steps)
        return emission.read(steps.tobytes().decode("latin-1") if is_text else steps, lenient)

    if is_text or isinstance(observations, np.ndarray):
        data = LazyData(np.asarray(observations), read, emission.history)
    else:
        data = emission.read(observations, lenient)
    found = _long_path(model, data, allowed_states, threads)
    if found.score < LOWEST_PRECISE and (levelled := model.levelled_copy):
        # The levels are still part of the score.
        return _long_path(levelled, data, allowed_states, threads)._replace(score=found.score)
    return found


def _long_path(model: Model, data: Any, allowed_states: Any, threads: int | None) -> LongPath:
    problem = pose(model, data, options_of(include=[]), allowed_states, threads=threads)
    factors, emissions = problem.factors, problem.emissions
    emissions.span = min(emissions.span, BLOCK_CELLS)
    best = viterbi(factors, emissions, wanted={"compact_path"}, threads=threads)
    if (score := best.scores.item()) == -np.inf:
        raise no_path(factors, emissions)
    path = best.path
    if factors.second_order:
        path %= factors.n_labels  # in place, since it may be long
    return LongPath(path, score, best.segmentation, confidence_blocks(problem, path))

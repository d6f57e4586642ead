"""The best path of a string as long as a chromosome, in little more memory than its letters."""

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
from decoders.model.emissions.base import Scorer
from decoders.model.model import Model

LATIN_1 = bytes(range(256)).decode("latin-1")


class LongPath(NamedTuple):
    path: Array  # in the narrowest integers that hold the states
    segmentation: Array | None
    confidence: Iterator[tuple[int, Floats]]  # blocks, each with its first step, made on demand


class Letters:
    """Letters of one byte each, of which the emission reads only the slice that is asked for."""

    def __init__(self, emission: Scorer, letters: Array, on_read: Callable[[int], None]) -> None:
        self.emission, self.letters, self.on_read = emission, letters, on_read
        self.symbols = emission.read(LATIN_1, True) if emission.tabulated else None

    def __len__(self) -> int:
        return len(self.letters)

    def __getitem__(self, steps: slice) -> Any:
        first, stop, _ = steps.indices(len(self))
        self.on_read(stop - first)
        if self.symbols is not None:
            return self.symbols.take(self.letters[steps])
        lead = min(getattr(self.emission, "history", 0), first)  # Lags reach into these letters.
        text = self.letters[first - lead : stop].tobytes().decode("latin-1")
        return self.emission.read(text, True)[lead:]


def decode_letters(
    model: Model,
    letters: Array,
    allowed_states: Any = None,
    on_read: Callable[[int], None] = lambda count: None,
    threads: int | None = None,
) -> LongPath:
    """What `decode` finds for the Latin-1 string in `letters`, whose unknown symbols are missing.

    `on_read` hears how many letters are read, which is all of them once for the path, and twice
    more for the confidence.
    """
    data = Letters(model.emission, letters, on_read)
    problem = pose(model, data, options_of(include=[]), allowed_states)
    problem.threads = threads
    factors, emissions = problem.factors, problem.emissions
    emissions.span = min(emissions.span, BLOCK_CELLS)
    best = viterbi(factors, emissions, wanted={"narrow"}, threads=threads)
    if best.scores.item() == -np.inf:
        raise no_path(factors, emissions)
    path = best.path
    for first in range(0, len(path), BLOCK_CELLS):
        path[first : first + BLOCK_CELLS] = factors.labels(path[first : first + BLOCK_CELLS])
    return LongPath(path, best.segmentation, confidence_blocks(problem, path))

"""`sample`: a path and its observations, drawn from a model."""

from typing import Any, NamedTuple

import numpy as np

from decoders.arrays import Ints
from decoders.kernels.drawing import draw_path
from decoders.model import Model


class Sample(NamedTuple):
    path: Ints
    observations: Any


def sample(model: Model, length: int, *, seed: int | None = None) -> Sample:
    random, factors = np.random.default_rng(seed), model.factors
    arcs = factors.moves.arcs
    running = np.exp(arcs.weights).cumsum()
    running -= np.append(0, running)[arcs.offsets[:-1]].repeat(np.diff(arcs.offsets))
    lengths = np.exp(factors.lengths.tables).cumsum(2) if factors.lengths else np.empty((0, 0, 0))
    path = np.empty(length, np.int64)
    start = np.exp(factors.start).cumsum()
    draw_path(start, arcs._replace(weights=running), lengths, random.random(2 * length + 1), path)
    path = factors.labels(path)
    return Sample(path, model.emission.sample(path, random))

"""Distributions that depend on covariates: over symbols, or over the next state."""

import math

from decoders.model.kernels.tiles import log_sum, shift_of, store_tile
from decoders.simd.jit import Floats2, OutFloats1, OutFloats2, kernel
from decoders.simd.lanes import item, load, load_some, store, where
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES


@kernel
def log_softmax(
    logits: Floats2, slopes: Floats2, covariates: Floats2, cells: OutFloats1, out: OutFloats2
) -> None:
    """out[t][i·M + m] = ln softmaxₘ(logits[i][m] + slopes[i·M + m]·covariates[:, t]).

    `logits` is Q×M, `slopes` QM×C and `covariates` C×T. `cells` holds C + QM + 1 vectors. A row
    that is all minus infinity stays so, and a NaN among the covariates gives minus infinity.
    """
    (count, steps), (rows, size) = covariates.shape, logits.shape
    tile = cells[first_aligned(cells) :]
    for first in range(0, steps, LANES):
        for c in range(count):
            store(tile, c * LANES, load_some(covariates, c * steps + first, steps - first, 0.0))
        for row in range(rows):
            at = (count + row * size) * LANES
            for m in range(size):
                cell = row * size + m
                store(tile, at + m * LANES, item(logits, cell) + shift_of(slopes, cell, tile, 0))
            total = log_sum(tile, at, size)
            for m in range(size):
                logit = load(tile, at + m * LANES)
                store(tile, at + m * LANES, where(logit > -math.inf, logit - total, -math.inf))
        store_tile(tile, count * LANES, first, out)

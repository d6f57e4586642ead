"""Distributions that depend on covariates: over symbols, or over the next state."""

import math
from typing import NamedTuple

from decoders.model.kernels.tiles import log_sum, shift_of, store_tile
from decoders.simd.elementary import exp, log
from decoders.simd.jit import Floats1, Floats2, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    item,
    load,
    load_some,
    maximum,
    multiply_add,
    splat,
    store,
    total,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES, Vector

TILES = 16  # of steps, whose products are summed before the lanes are


@kernel
def log_softmax(
    logits: Floats2,
    slopes: Floats2,
    covariates: Floats2,
    picks: Floats1,
    cells: OutFloats1,
    out: OutFloats2,
) -> None:
    """out[t][i·M + m] = ln softmaxₘ(logits[i][m] + slopes[i·M + m]·covariates[:, t]).

    `logits` is Q×M, `slopes` QM×C and `covariates` C×T. A row that is all minus infinity stays so.
    With T `picks`, out[t][i] holds only that of m = picks[t]; or 0, if that is M or a covariate is
    NaN. `cells` holds C + QM + 1 vectors.
    """
    (count, steps), (rows, size) = covariates.shape, logits.shape
    tile = cells[first_aligned(cells) :]
    for first in range(0, steps, LANES):
        pick = load_some(picks, first, steps - first, 0.0) if len(picks) else splat(0.0)
        for c in range(count):
            covariate = load_some(covariates, c * steps + first, steps - first, 0.0)
            store(tile, c * LANES, covariate)
            pick = where(covariate == covariate, pick, size)
        for row in range(rows):
            at, picked = (count + row * (1 if len(picks) else size)) * LANES, splat(0.0)
            for m in range(size):
                cell = row * size + m
                store(tile, at + m * LANES, item(logits, cell) + shift_of(slopes, cell, tile, 0))
            level = log_sum(tile, at, size)
            for m in range(size):
                logit = load(tile, at + m * LANES)
                score = where(logit > -math.inf, logit - level, -math.inf)
                store(tile, at + m * LANES, score)
                picked = where(pick == m, score, picked)
            if len(picks):
                store(tile, at, picked)
        store_tile(tile, count * LANES, first, out)


class Softmaxes(NamedTuple):
    logits: Floats2  # R×M
    slopes: Floats2  # RM×C
    covariates: Floats2  # C×T
    weights: Floats2  # R×T
    moving: Floats2  # R×M: 1 for the outcomes whose derivatives are wanted; or empty for none


@inline
def _shares(given: Softmaxes, row: int, first: int, tile: OutFloats1, at: int) -> Vector:
    """Writes 1, the covariates x, the weight w and the probabilities p; gives w·ln Σ exp(logit)."""
    (count, steps), size = given.covariates.shape, given.logits.shape[1]
    shares, top, whole = at + (count + 2) * LANES, splat(-1e308), splat(0.0)
    weight = load_some(given.weights, row * steps + first, steps - first, 0.0)
    store(tile, at, splat(1.0))
    store(tile, shares - LANES, weight)
    for c in range(count):
        x = load_some(given.covariates, c * steps + first, steps - first, 0.0)
        store(tile, at + (1 + c) * LANES, x)
    for m in range(size):
        cell = row * size + m
        logit = item(given.logits, cell) + shift_of(given.slopes, cell, tile, at + LANES)
        store(tile, shares + m * LANES, logit)
        top = maximum(logit, top)
    for m in range(size):
        share = exp(load(tile, shares + m * LANES) - top)
        store(tile, shares + m * LANES, share)
        whole += share
    divisor = maximum(whole, 1.0)
    for m in range(size if len(given.moving) else 0):
        store(tile, shares + m * LANES, load(tile, shares + m * LANES) / divisor)
    return weight * (top + log(divisor))


@kernel
def softmax_sums(given: Softmaxes, cells: OutFloats1, levels: OutFloats1, sums: OutFloats2) -> None:
    """Adds Σₜ w·ln Σₘ exp(logit + slopes·xₜ) to each row's level, and its derivatives to `sums`.

    With xₜ led by a 1, a row of `sums` has the M·P first derivatives Σ w·pₘ·x_c, and then the
    square of second ones, Σ w·pₘ·([m = k] − pₖ)·x_c·x_d. `cells` has TILES·(C+M+3) + 1 vectors.
    """
    (count, steps), (rows, size) = given.covariates.shape, given.logits.shape
    tile, terms, stride = cells[first_aligned(cells) :], count + 1, (count + size + 3) * LANES
    weight, shares, flow = terms * LANES, (terms + 1) * LANES, stride - LANES
    for row in range(rows):
        for chunk in range(0, steps, TILES * LANES):
            level, used = splat(0.0), 0
            for first in range(chunk, min(chunk + TILES * LANES, steps), LANES):
                level, used = level + _shares(given, row, first, tile, used), used + stride
            levels[row] += total(level)
            for one in range(size * terms if len(given.moving) else 0):
                m, c = divmod(one, terms)
                if not given.moving[row, m]:
                    continue
                found = splat(0.0)
                for at in range(0, used, stride):
                    own = load(tile, at + weight) * load(tile, at + shares + m * LANES)
                    own *= load(tile, at + c * LANES)
                    store(tile, at + flow, own)
                    found += own
                sums[row, one] += total(found)
                for other in range(one + 1):
                    k, d = divmod(other, terms)
                    if not given.moving[row, k]:
                        continue
                    found = splat(0.0)
                    for at in range(0, used, stride):
                        rest = (1.0 if m == k else 0.0) - load(tile, at + shares + k * LANES)
                        own = load(tile, at + flow) * load(tile, at + d * LANES)
                        found = multiply_add(own, rest, found)
                    sums[row, (1 + one) * size * terms + other] += total(found)
                    if other < one:
                        sums[row, (1 + other) * size * terms + one] += total(found)

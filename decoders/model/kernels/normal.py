"""Log densities of mixtures of normal laws. A single law is a mixture of one component."""

import math
from typing import NamedTuple

from decoders.model.kernels.tiles import Tiling, load_steps, log_sum, shift_of, store_scores
from decoders.simd.elementary import log
from decoders.simd.jit import Floats2, Floats3, OutFloats1, OutFloats2, inline, kernel, shared
from decoders.simd.lanes import any_lane, item, load, maximum, multiply_add, splat, store, where
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES, Vector

ROWS = 4  # of a whitening matrix, which are applied together
DIAGONAL, WHITENED, FACTORED = range(3)
LOG_TAU = math.log(math.tau)


class Normals(NamedTuple):
    """Q×K components of N features. Each form's function gives -2·ln(density) of one component."""

    log_weights: Floats2  # Q×K
    means: Floats2  # QK×N
    slopes: Floats2  # QN×C, where K is 1 or C is 0
    spreads: Floats3  # for each component, the table that the function for its form describes
    form: int


@inline
def _gap(laws: Normals, law: int, n: int, tile: OutFloats1) -> Vector:
    """x - μ for feature n, where μ has moved by slopes·covariates."""
    width = laws.means.shape[1]
    gap = load(tile, n * LANES) - item(laws.means, law * width + n)
    if laws.slopes.shape[1]:
        gap -= shift_of(laws.slopes, law * width + n, tile, width * LANES)
    return gap


@inline
def _diagonal(laws: Normals, law: int, width: int, tile: OutFloats1) -> Vector:
    """Σ (x - μ)²/σ² + ln 2πσ² over the features that are there. Spreads: N×(1/σ², ln 2πσ²)."""
    total = splat(0.0)
    for n in range(width):
        x, at = load(tile, n * LANES), law * width + n
        gap = _gap(laws, law, n, tile)
        term = multiply_add(gap * item(laws.spreads, 2 * at), gap, item(laws.spreads, 2 * at + 1))
        total = where(x == x, total + term, total)
    return total


@inline
def _whitened(laws: Normals, law: int, tile: OutFloats1, free: int) -> Vector:
    """|W(x - μ)|² + ln|2πΣ|, for complete steps.

    Spreads: the lower triangular W, transposed and padded to a multiple of `ROWS`; and in the last
    cell of a further row, the logarithm.
    """
    width, padded = laws.means.shape[1], laws.spreads.shape[2]
    for n in range(width):
        store(tile, free + n * LANES, _gap(laws, law, n, tile))
    matrix = law * (width + 1) * padded
    total = splat(item(laws.spreads, matrix + (width + 1) * padded - 1))
    for row in range(0, width, ROWS):
        a = b = c = d = splat(0.0)
        for n in range(min(row + ROWS, width)):
            gap, at = load(tile, free + n * LANES), matrix + n * padded + row
            a = multiply_add(gap, item(laws.spreads, at), a)
            b = multiply_add(gap, item(laws.spreads, at + 1), b)
            c = multiply_add(gap, item(laws.spreads, at + 2), c)
            d = multiply_add(gap, item(laws.spreads, at + 3), d)
        total += (a * a + b * b) + (c * c + d * d)
    return total


@inline
def _factored(laws: Normals, law: int, tile: OutFloats1, free: int) -> Vector:
    """For steps with gaps: each lane factors its own part of Σ as L·D·Lᵀ. Spreads: Σ.

    The row x - μ is factored as if it were a last row of Σ, which solves for it. A missing
    feature has 0 in place of 1/D, and so drops out of all later rows. The factors and
    ln|2πΣ| stay in the workspace, and serve the next tile too if it has the same gaps.
    """
    width, same = laws.means.shape[1], True
    logarithm = free + law * _factor_vectors(width) * LANES
    inverses = logarithm + LANES
    scaled, lower = inverses + width * LANES, inverses + 2 * width * LANES
    for j in range(width):
        x, inverse = load(tile, j * LANES), load(tile, inverses + j * LANES)
        same &= not any_lane(where(x == x, inverse == 0.0, inverse > 0.0))
    total = load(tile, logarithm) if same else splat(0.0)
    for i in range(width if same else 0, width + 1):
        store(tile, logarithm, total)
        for j in range(min(i + 1, width)):
            x, row = load(tile, j * LANES), lower + j * (j + 1) // 2 * LANES
            if i < width:
                cell = splat(item(laws.spreads, (law * width + i) * width + j))
            else:
                cell = where(x == x, _gap(laws, law, j, tile), 0.0)
            for k in range(j):
                cell -= load(tile, scaled + k * LANES) * load(tile, row + k * LANES)
            if i == j:
                store(tile, inverses + j * LANES, where(x == x, 1.0 / cell, 0.0))
                total += where(x == x, log(cell) + LOG_TAU, 0.0)
                continue
            ratio = cell * load(tile, inverses + j * LANES)
            store(tile, scaled + j * LANES, cell)
            if i < width:
                store(tile, lower + (i * (i + 1) // 2 + j) * LANES, ratio)
            else:
                total += cell * ratio
    return total


@shared
def _factor_vectors(width: int) -> int:
    return 1 + width * (width + 5) // 2


def tile_vectors(laws: Normals) -> int:
    """The size of the workspace. For `FACTORED`, that must begin as zeros."""
    width, (states, components) = laws.means.shape[1], laws.log_weights.shape
    scratch = len(laws.means) * _factor_vectors(width) if laws.form == FACTORED else width
    return int(width + laws.slopes.shape[1] + states + components + scratch)


@kernel
def normal_scores(tiling: Tiling, laws: Normals, cells: OutFloats1, out: OutFloats2) -> bool:
    """b[t][j] = ln Σₖ weight[j][k]·density[j][k](x), and 0 for a step of NaNs.

    Returns whether a step may have some features but not all, which `WHITENED` does not score.
    """
    (states, components), width = laws.log_weights.shape, laws.means.shape[1]
    moving = laws.slopes.shape[1] or len(tiling.covariates)
    plain = laws.form == DIAGONAL and components == 1 and not moving
    if plain and tiling.tiled:  # it needs no workspace
        for number in range(tiling.tiles):
            values = tiling.values[number * width :]
            for state in range(states):
                if width == 1:  # spelled out, so that the loop over features goes
                    deviance = _diagonal(laws, state, 1, values)
                else:
                    deviance = _diagonal(laws, state, width, values)
                score = maximum(0.0 - 0.5 * deviance, -math.inf)
                store(out, (number * states + state) * LANES, score)
        return False
    scores = (width + laws.slopes.shape[1]) * LANES
    parts = scores + states * LANES
    free = parts + components * LANES
    tile, partial = cells[first_aligned(cells) :], False
    for number in range(tiling.tiles):
        load_steps(tiling, number, width, tile)
        present = splat(0.0)
        for n in range(width):
            x = load(tile, n * LANES)
            present = where(x == x, present + 1.0, present)
        partial |= any_lane((present > 0.0) & (present < width))
        for state in range(states):
            score = splat(0.0)
            for k in range(components):
                law = state * components + k
                if laws.form == DIAGONAL:
                    deviance = _diagonal(laws, law, width, tile)
                elif laws.form == WHITENED:
                    deviance = _whitened(laws, law, tile, free)
                else:
                    deviance = _factored(laws, law, tile, free)
                # The maximum turns the NaN of an overflow into minus infinity.
                score = maximum(item(laws.log_weights, law) - 0.5 * deviance, -math.inf)
                store(tile, parts + k * LANES, score)
            if components > 1:
                score = log_sum(tile, parts, components)
            store(tile, scores + state * LANES, where(present > 0.0, score, 0.0))
        store_scores(tiling, number, states, tile, scores, out)
    return partial

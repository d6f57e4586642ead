"""Observations are scored a tile of `LANES` steps at a time, with a step in each lane.

So the lanes are full however few the states are, and no step's score depends on its neighbours.
In the last tile, the lanes past the last step hold anything. A tile is kept in a workspace as one
vector for each feature, then one for each covariate, then one for each state's scores.
"""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from decoders.simd.elementary import exp, log
from decoders.simd.jit import Floats2, OutFloats1, OutFloats2, inline
from decoders.simd.lanes import (
    I32,
    I64,
    item,
    load,
    load_some,
    maximum,
    multiply_add,
    splat,
    store,
    where,
)
from decoders.simd.transpose import REGISTER, SIDE, _transposed
from decoders.simd.vector import LANES, Emitter, Vector, primitive


@primitive(lambda *operands: types.none)
def _transpose(emit: Emitter, source: Any, origin: Any, target: Any, goal: Any, shape: Any) -> None:
    """Copy up to `SIDE`×`SIDE` cells, transposed. Places are (first cell, cells between rows)."""
    builder = emit.builder
    rows, columns = (
        emit.call("llvm.smin.i64", I64, builder.extract_value(shape[0], axis), I64(SIDE))
        for axis in range(2)
    )

    def access(array: Any, place: Any, row: int, count: Any, length: Any) -> tuple[Any, ...]:
        """The operands that move `length` cells of a row; the last row stands for those after."""
        index = emit.call("llvm.smin.i64", I64, I64(row), builder.sub(count, I64(1)))
        first, stride = (builder.extract_value(place[0], part) for part in range(2))
        address = emit.address(array, builder.add(first, builder.mul(index, stride)), length)
        bits = builder.trunc(builder.sub(builder.shl(I64(1), length), I64(1)), ir.IntType(SIDE))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), SIDE))
        return builder.bitcast(address, REGISTER.as_pointer()), I32(8), mask

    loads = (access(source, origin, row, rows, columns) for row in range(SIDE))
    block = [
        emit.call(f"llvm.masked.load.v{SIDE}f64.p0", REGISTER, *one, REGISTER(None))
        for one in loads
    ]
    block = _transposed(emit, block)
    for row in reversed(range(SIDE)):  # so the true last row overwrites its stand-ins
        operands = access(target, goal, row, columns, rows)
        emit.call(f"llvm.masked.store.v{SIDE}f64.p0", ir.VoidType(), block[row], *operands)


@inline
def load_tile(data: Floats2, first: int, tile: OutFloats1) -> None:
    """Fill `tile` with a vector for each column of `data`, from the row `first` on."""
    steps, width = min(len(data) - first, LANES), data.shape[1]
    if width == 1:
        store(tile, 0, load_some(data, first, steps, 0.0))
    for n in range(0, width if width > 1 else 0, SIDE):
        for lane in range(0, steps, SIDE):
            origin, goal = ((first + lane) * width + n, width), (n * LANES + lane, LANES)
            _transpose(data, origin, tile, goal, (steps - lane, width - n))


@inline
def store_tile(tile: OutFloats1, at: int, first: int, out: OutFloats2) -> None:
    """Write the vectors of `tile` from `at` on, one for each state, as rows of `out`."""
    steps, states = min(len(out) - first, LANES), out.shape[1]
    for state in range(0, states, SIDE):
        for lane in range(0, steps, SIDE):
            origin, goal = (
                (at + state * LANES + lane, LANES),
                ((first + lane) * states + state, states),
            )
            _transpose(tile, origin, out, goal, (states - state, steps - lane))


class Tiling(NamedTuple):
    """A kernel's input: T×N values that give T×Q scores, or tiles of values that give tiles."""

    values: Floats2  # in tiles, (tiles·N)×LANES, and the scores are (tiles·Q)×LANES
    covariates: Floats2  # C×T, measured from their centres; in tiles, C×(tiles·LANES)
    tiles: int
    tiled: bool

    @classmethod
    def of(cls, values: Floats2, covariates: Floats2) -> "Tiling":
        return cls(values, covariates, -(-len(values) // LANES), False)


@inline
def load_steps(tiling: Tiling, number: int, width: int, tile: OutFloats1) -> None:
    """Fill `tile` with features and covariates. A step that lacks a covariate has no features."""
    values, covariates, _, tiled = tiling
    steps, first = covariates.shape[1], number * LANES
    if tiled:
        for n in range(width):
            store(tile, n * LANES, load(values, (number * width + n) * LANES))
    else:
        load_tile(values, first, tile)
    for c in range(len(covariates)):
        covariate = load_some(covariates, c * steps + first, steps - first, 0.0)
        store(tile, (width + c) * LANES, covariate)
        for n in range(width):
            store(tile, n * LANES, where(covariate == covariate, load(tile, n * LANES), math.nan))


@inline
def store_scores(
    tiling: Tiling, number: int, states: int, tile: OutFloats1, at: int, out: OutFloats2
) -> None:
    """Write the scores, which lie in `tile` from `at` on, in the form that `tiling` asks for."""
    if tiling.tiled:
        for state in range(states):
            store(out, (number * states + state) * LANES, load(tile, at + state * LANES))
    else:
        store_tile(tile, at, number * LANES, out)


@inline
def shift_of(slopes: Floats2, row: int, tile: OutFloats1, at: int) -> Vector:
    """slopes[row]·x, for the covariates x that lie in `tile` from `at` on."""
    count, shift = slopes.shape[1], splat(0.0)
    for c in range(count):
        shift = multiply_add(load(tile, at + c * LANES), item(slopes, row * count + c), shift)
    return shift


@inline
def log_sum(tile: OutFloats1, at: int, count: int) -> Vector:
    """ln Σ exp of the `count` vectors from `at` on."""
    top, total = splat(-1e308), splat(0.0)
    for k in range(count):
        top = maximum(load(tile, at + k * LANES), top)
    for k in range(count):
        total += exp(load(tile, at + k * LANES) - top)
    return top + log(total)

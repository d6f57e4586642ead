"""The max-plus step for one panel of states j: the max over i of δ[i] + a[i][j], and its i."""

import math

from decoders.inference.strips import SCATTERED, SHARED, SLANTED, Strips, arrivals, panel_of
from decoders.simd.jit import Floats1, inline
from decoders.simd.lanes import item, lane_numbers, largest, load, maximum, smallest, splat, where
from decoders.simd.vector import LANES, Vector


@inline
def relax(best: Vector, choice: Vector, candidate: Vector, option: Vector) -> tuple[Vector, Vector]:
    """Keep the better in each lane, and with it what was chosen. A tie keeps the earlier."""
    return maximum(candidate, best), where(candidate > best, option, choice)


@inline
def best_lane(best: Vector, choice: Vector) -> tuple[float, int]:
    """The best of all lanes, and what was chosen with it. A tie goes to the lowest choice."""
    top = largest(best)
    return top, int(smallest(where(best == top, choice, math.inf)))


@inline
def _over_strips(
    kind: int, strips: Strips, panel: int, matrix: int, delta: Floats1, zero: int
) -> tuple[Vector, Vector]:
    _, count, first_weight, first_source = panel_of(strips, panel, matrix)
    best, source = splat(-math.inf), splat(-1.0)
    for strip in range(count):
        score = arrivals(kind, strips.sources, first_source, strip, delta, zero)
        if kind == SCATTERED:
            origin = load(strips.origins, first_source + strip * LANES)
        else:
            origin = splat(item(strips.origins, first_source + strip))
        weight = load(strips.weights, first_weight + strip * strips.stride)
        best, source = relax(best, source, score + weight, origin)
    if kind == SLANTED:
        source = where(best > -math.inf, source + lane_numbers(), -1.0)
    return best, source


@inline
def max_step(
    strips: Strips, panel: int, matrix: int, delta: Floats1, zero: int
) -> tuple[Vector, Vector]:
    """δ begins at `delta[zero]`, and -1 stands for no source. Each kind gets a loop of its own."""
    kind = panel_of(strips, panel, matrix)[0]
    if kind == SHARED:
        return _over_strips(SHARED, strips, panel, matrix, delta, zero)
    if kind == SLANTED:
        return _over_strips(SLANTED, strips, panel, matrix, delta, zero)
    return _over_strips(SCATTERED, strips, panel, matrix, delta, zero)

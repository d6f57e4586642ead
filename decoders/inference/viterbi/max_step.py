"""The Viterbi step for one panel of states: the max over i of score[i] + move[i][j], and its i."""

import math

from decoders.inference.strips import SCATTERED, SHARED, SLANTED, Strips, arrivals, panel_of
from decoders.simd.jit import Floats1, inline
from decoders.simd.lanes import item, lane_numbers, load, maximum, splat, where
from decoders.simd.vector import LANES, Vector


@inline
def relax(best: Vector, choice: Vector, candidate: Vector, option: Vector) -> tuple[Vector, Vector]:
    """Keep the better in each lane, and with it what was chosen. A tie keeps the earlier."""
    return maximum(candidate, best), where(candidate > best, option, choice)


@inline
def _fold(
    kind: int, strips: Strips, panel: int, step: int, scores: Floats1, zero: int
) -> tuple[Vector, Vector]:
    _, count, first_weight, first_source = panel_of(strips, panel, step)
    best, source = splat(-math.inf), splat(-1.0)
    for strip in range(count):
        score = arrivals(kind, strips.sources, first_source, strip, scores, zero)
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
def best_arrivals(
    strips: Strips, panel: int, step: int, scores: Floats1, zero: int
) -> tuple[Vector, Vector]:
    """Each kind is spelled out, so that it gets a loop of its own. -1 stands for no source."""
    kind = panel_of(strips, panel, step)[0]
    if kind == SHARED:
        return _fold(SHARED, strips, panel, step, scores, zero)
    if kind == SLANTED:
        return _fold(SLANTED, strips, panel, step, scores, zero)
    return _fold(SCATTERED, strips, panel, step, scores, zero)

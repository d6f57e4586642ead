"""The moves of a sum-product step: enter[j] = the sum over i of leave[i] · move[i][j]."""

from decoders.inference.forward_backward.course import Course
from decoders.inference.forward_backward.semiring import LOWEST, add_term, sum_of
from decoders.inference.forward_backward.step import Step
from decoders.inference.strips import SCATTERED, SHARED, SLANTED, Strips, arrivals, panel_of
from decoders.simd.jit import Floats1, OutFloats1, inline
from decoders.simd.lanes import item, load, maximum, multiply_add, splat, store
from decoders.simd.vector import LANES, Vector


@inline
def inflow(course: Course, work: OutFloats1, step: Step) -> None:
    """Each kind of panel is spelled out, so that it gets a loop of its own."""
    logs, strips, matrix = course.logs, course.strips, step.t - 1 + course.backward
    panels = len(strips.panels)
    pairs = panels // 2 if course.dense and not logs else 0
    for count in range(pairs):
        # Back and forth, so that a step begins with the moves that are still in the cache.
        panel = 2 * (pairs - 1 - count if step.number & 1 else count)
        left, right = _dense_pair(strips, panel, matrix, work, step.old)
        store(work, step.enter + panel * LANES, left)
        store(work, step.enter + (panel + 1) * LANES, right)
    for panel in range(2 * pairs, panels):
        kind = panel_of(strips, panel, matrix)[0]
        if kind == SHARED:
            enter = _panel(logs, SHARED, strips, panel, matrix, work, step.old)
        elif kind == SLANTED:
            enter = _panel(logs, SLANTED, strips, panel, matrix, work, step.old)
        else:
            enter = _panel(logs, SCATTERED, strips, panel, matrix, work, step.old)
        store(work, step.enter + panel * LANES, enter)


@inline
def _panel(
    logs: bool, kind: int, strips: Strips, panel: int, matrix: int, work: Floats1, zero: int
) -> Vector:
    """Two sums take turns, since each addition waits for the one before it."""
    _, count, weights, sources = panel_of(strips, panel, matrix)
    peak, terms, others = splat(LOWEST), splat(0.0), splat(0.0)
    for strip in range(count if logs else 0):
        mass = arrivals(kind, strips.sources, sources, strip, work, zero)
        peak = maximum(mass + load(strips.weights, weights + strip * strips.stride), peak)
    for strip in range(count):
        mass = arrivals(kind, strips.sources, sources, strip, work, zero)
        weight = load(strips.weights, weights + strip * strips.stride)
        terms, others = others, add_term(logs, terms, mass, weight, peak)
    return sum_of(logs, terms + others, peak)


@inline
def _dense_pair(
    strips: Strips, panel: int, matrix: int, work: Floats1, zero: int
) -> tuple[Vector, Vector]:
    """Two panels of a scaled matrix share each load of a mass."""
    _, states, first, _ = panel_of(strips, panel, matrix)
    second = panel_of(strips, panel + 1, matrix)[2]
    left = right = next_left = next_right = splat(0.0)
    for i in range(states):
        mass, row = item(work, zero + i), i * LANES
        left, next_left = next_left, multiply_add(mass, load(strips.weights, first + row), left)
        right, next_right = (
            next_right,
            multiply_add(mass, load(strips.weights, second + row), right),
        )
    return left + next_left, right + next_right

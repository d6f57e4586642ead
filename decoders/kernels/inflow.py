"""The sum-product step for one panel of states: the sum over i of mass[i] · move[i][j]."""

from decoders.kernels.forms import LOWEST, add_term, sum_of
from decoders.kernels.jit import Floats1, inline
from decoders.kernels.lanes import load, maximum, multiply_add, splat
from decoders.kernels.strips import SCATTERED, SHARED, SLANTED, Strips, arrivals, panel_of
from decoders.kernels.vector import Vector


@inline
def _arcs(
    kind: int, strips: Strips, weights: int, sources: int, strip: int, masses: Floats1, zero: int
) -> tuple[Vector, Vector]:
    """The mass at each lane's source, and the weight of its arc."""
    mass = arrivals(kind, strips.sources, sources, strip, masses, zero)[0]
    return mass, load(strips.weights, weights + strip * strips.stride)


@inline
def _inflow(
    logs: bool, kind: int, strips: Strips, panel: int, step: int, masses: Floats1, zero: int
) -> Vector:
    _, count, weights, sources = panel_of(strips, panel, step)
    peak, terms, done = splat(LOWEST), splat(0.0), 0
    if logs:
        for strip in range(count):
            mass, weight = _arcs(kind, strips, weights, sources, strip, masses, zero)
            peak = maximum(mass + weight, peak)
    elif count >= 8:  # several sums at once, since each addition waits for the one before it
        second = third = fourth = terms
        done = count & -4
        for strip in range(0, done, 4):
            mass, weight = _arcs(kind, strips, weights, sources, strip, masses, zero)
            terms = multiply_add(mass, weight, terms)
            mass, weight = _arcs(kind, strips, weights, sources, strip + 1, masses, zero)
            second = multiply_add(mass, weight, second)
            mass, weight = _arcs(kind, strips, weights, sources, strip + 2, masses, zero)
            third = multiply_add(mass, weight, third)
            mass, weight = _arcs(kind, strips, weights, sources, strip + 3, masses, zero)
            fourth = multiply_add(mass, weight, fourth)
        terms = (terms + second) + (third + fourth)
    for strip in range(done, count):
        mass, weight = _arcs(kind, strips, weights, sources, strip, masses, zero)
        terms = add_term(logs, terms, mass, weight, peak)
    return sum_of(logs, terms, peak)


@inline
def inflow(logs: bool, strips: Strips, panel: int, step: int, masses: Floats1, zero: int) -> Vector:
    """By the moves out of `step`, where `masses[zero]` is that of state 0."""
    kind = panel_of(strips, panel, step)[0]
    if kind == SHARED:
        return _inflow(logs, SHARED, strips, panel, step, masses, zero)
    if kind == SLANTED:
        return _inflow(logs, SLANTED, strips, panel, step, masses, zero)
    return _inflow(logs, SCATTERED, strips, panel, step, masses, zero)

"""Draws a path from the model's own chain of states and lengths."""

from decoders.kernels.arcs import Arcs, target_of
from decoders.kernels.jit import Floats1, Floats3, OutInts1, inline, kernel


@inline
def _pick(running: Floats1, low: int, high: int, chance: float) -> int:
    goal = chance * running[high - 1]
    high -= 1
    while low < high:
        middle = (low + high) >> 1
        if running[middle] <= goal:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def draw_path(
    start: Floats1, arcs: Arcs, lengths: Floats3, chances: Floats1, path: OutInts1
) -> None:
    state, t = _pick(start, 0, len(start), chances[0]), 0
    while t < len(path):
        length = 1
        if len(lengths):
            length += _pick(lengths[min(t, 1), state], 0, lengths.shape[2], chances[2 * t + 1])
        path[t : t + length] = state
        t += length
        if t < len(path):
            arc = _pick(arcs.weights, arcs.offsets[state], arcs.offsets[state + 1], chances[2 * t])
            state = target_of(arcs, state, arc)

"""Draws a path: freely by the model's own chances, or steered by the weight of what follows."""

import math
from typing import NamedTuple

from decoders.inference.arcs import Arcs, target_of
from decoders.simd.jit import Floats1, Floats2, Floats3, OutFloats1, OutInts1, inline, kernel


class Ahead(NamedTuple):
    """T×Q log sums over the rest of the path, up to a constant. Both are empty for a free draw."""

    entering: Floats2  # from a segment that starts in the cell, or from a chain's state
    leaving: Floats2  # from the end of a segment in the cell
    options: OutFloats1  # scratch


@inline
def _pick(running: Floats1, chance: float) -> int:
    """The option at `chance` of the way through these running sums; -1 if none is possible."""
    low, high = 0, len(running) - 1
    if high < 0 or running[high] <= 0:
        return -1
    goal = chance * running[high]
    while low < high:
        middle = (low + high) >> 1
        passed = running[middle] <= goal
        low, high = middle + 1 if passed else low, high if passed else middle
    return low


@inline
def _summed(options: OutFloats1) -> Floats1:
    """Turn log weights into running sums of their shares."""
    top, total = -math.inf, 0.0
    for weight in options:
        top = max(top, weight)
    for index in range(len(options)):
        total += math.exp(options[index] - top) if top > -math.inf else 0.0
        options[index] = total
    return options


@kernel
def draw_path(
    state: int, arcs: Arcs, lengths: Floats3, ahead: Ahead, chances: Floats2, path: OutInts1
) -> int:
    """Fill `path` from its first state on. Returns the last segment's length, or 0 if it got stuck.

    `arcs` and `lengths` (`Durations.tables`) hold running sums of probabilities for a free draw,
    and log factors for a steered one. `chances` has two uniform numbers for each step.
    """
    steered, t, steps = len(ahead.entering) > 0, 0, len(path)
    while True:
        length = 1
        if len(lengths):
            later = min(t, 1)
            running = lengths[later, state]
            if steered:
                options = ahead.options[: min(len(running), steps - t)]
                for age in range(len(options)):
                    table = 2 * (t + age == steps - 1) + later
                    options[age] = lengths[table, state, age] + ahead.leaving[t + age, state]
                running = _summed(options)
            length = min(_pick(running, chances[t, 0]) + 1, steps - t)
        for step in range(t, t + length):
            path[step] = state
        t += length
        if t == steps or not length:
            return length

        first = arcs.offsets[state]
        running = arcs.weights[first : arcs.offsets[state + 1]]
        if steered:
            options = ahead.options[: len(running)]
            for arc in range(len(options)):
                options[arc] = running[arc] + ahead.entering[t, target_of(arcs, state, first + arc)]
            running = _summed(options)
        arc = _pick(running, chances[t, 1])
        if arc < 0:
            return 0
        state = target_of(arcs, state, first + arc)

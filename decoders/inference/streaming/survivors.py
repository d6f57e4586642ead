"""Traces a stream's unsettled window: its best path, and how far all rivals agree with that.

A survivor is the best path into one running segment, that is into a finite cell of `running`. In a
chain, every segment is one step long and `running` is the last row of P.
"""

import math
from typing import NamedTuple

from decoders.inference.viterbi.backpointers import recall
from decoders.simd.jit import Floats1, Floats2, OutInts1, OutShorts1, inline, kernel
from decoders.simd.lanes import item


class Window(NamedTuple):
    running: Floats2  # [length - 1][state]
    choices: OutShorts1  # W×Q best sources; if semi-Markov, then W×Q best lengths
    wide: bool
    semi_markov: bool
    n_labels: int


class Ending(NamedTuple):
    """The factors on a path's last segment. Each is empty where it does not count."""

    first: Floats2  # on its length, if it began the stream
    later: Floats2
    end: Floats1


@kernel
def settle(
    window: Window,
    ending: Ending,
    steps: int,
    forced: int,
    marks: OutShorts1,
    reach: OutInts1,
    path: OutInts1,
) -> int:
    """Write the best survivor's labels to `path`, and return how many are settled; -1 for no path.

    The first `forced` are settled in any case. `marks` is W×Q zeros, and `reach` has Q cells.
    """
    state, length = _best_segment(window, ending, steps)
    if state < 0:
        return -1
    pairs, t = len(reach) > window.n_labels, len(path) - 1
    while t >= 0:
        path[t] = state % window.n_labels if pairs else state
        length -= 1
        if t and not length:
            state, length = _segment_before(window, t, state)
        t -= 1
    return _agreed(window, forced, marks, reach, path) if forced < len(path) else forced


@inline
def _best_segment(window: Window, ending: Ending, steps: int) -> tuple[int, int]:
    """The state and length of the best last segment, under Viterbi's rule for ties."""
    ages, states = window.running.shape
    chosen, best = (-1, 0), -math.inf
    for label in range(window.n_labels):
        for state in range(label, states, window.n_labels):
            length, top = 0, -math.inf
            for age in range(ages):
                score = item(window.running, age * states + state)
                if window.semi_markov and score > -math.inf:
                    score += (ending.first if age == steps - 1 else ending.later)[state, age]
                if score > top:
                    length, top = age + 1, score
            top += ending.end[state] if len(ending.end) else 0.0
            if top > best:
                chosen, best = (state, length), top
    return chosen


@inline
def _segment_before(window: Window, start: int, state: int) -> tuple[int, int]:
    """The state and length of the best segment before one that starts here."""
    choices, wide, states = window.choices, window.wide, window.running.shape[1]
    source = recall(choices, wide, start * states + state)
    if not window.semi_markov:
        return source, 1
    lengths = len(choices) // (4 if wide else 2)
    return source, recall(choices, wide, lengths + (start - 1) * states + source)


@inline
def _agreed(window: Window, forced: int, marks: OutShorts1, reach: OutInts1, path: OutInts1) -> int:
    """The first step from `forced` on at which a survivor differs from `path`.

    Going back, `marks[s][j]` says that a survivor has a segment of j that starts at s, and
    `reach[j]` is the earliest such s. Once one mark is left, the survivors have merged.
    """
    (ages, states), agreed, count = window.running.shape, len(path), 0
    reach[:] = len(path)
    for age in range(ages):
        for state in range(states):
            if item(window.running, age * states + state) > -math.inf:
                count += _mark(marks, reach, state, len(path) - 1 - age)
    for t in range(len(path) - 1, forced - 1, -1):
        if count == 1:
            break
        for state in range(states):
            if item(reach, state) <= t and state % window.n_labels != path[t]:
                agreed = t
                break
        for state in range(states if t else 0):
            if item(marks, t * states + state):
                source, length = _segment_before(window, t, state)
                count += _mark(marks, reach, source, t - length) - 1
    return agreed


@inline
def _mark(marks: OutShorts1, reach: OutInts1, state: int, start: int) -> int:
    """Mark a segment, as far as it lies in the window. 1 is returned if it is new."""
    start = max(start, 0)
    fresh: int = 1 - item(marks, start * len(reach) + state)
    marks[start * len(reach) + state], reach[state] = 1, min(reach[state], start)
    return fresh

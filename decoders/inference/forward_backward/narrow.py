"""`recursion` for a scaled chain whose dense matrix fits one panel, with the masses in registers.

`short` and `passes` call it in place of `sum_paths`: so on short sequences, and on chains that
never forget their start. There the processor mostly waits for each step's result, and this is
several times as quick.
"""

from decoders.inference.forward_backward.layout import ScoresLayout, SumLayout
from decoders.inference.forward_backward.recursion import (
    LEAST,
    PEAKS,
    TOTAL,
    Recorded,
    Tally,
    close,
    rescale,
    steps_of,
)
from decoders.inference.forward_backward.semiring import Masses, carried, drifted, mass_of
from decoders.inference.strips import Strips
from decoders.simd.jit import Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    item,
    lane_at,
    lane_numbers,
    load,
    load_some,
    minimum,
    multiply_add,
    smallest,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.simd.vector import LANES, Vector


@kernel
def sum_narrow_paths(
    layout: SumLayout,
    scores: ScoresLayout,
    begins: Ints1,
    ends: Ints1,
    work: Masses,
    floor: float,
    scales: OutFloats1,
    outcomes: OutFloats2,
    recorded: Recorded,
    tally: Tally,
) -> None:
    """As `sum_paths`, but going backward it writes γ to the `tally`, whose table is α."""
    backward, states = layout.backward, len(layout.start)
    leaving, ahead = load(work, 0), 0 if backward else states
    if not (backward or scores.low):
        _record(recorded.leaving, 0, states, leaving)
    for count in range(len(begins)):
        n = len(begins) - 1 - count if backward else count
        outcome, least, peaks = outcomes[n], splat(outcomes[n, LEAST]), outcomes[n, PEAKS]
        origin, numbers = steps_of(scores, begins[n], ends[n], backward)
        for number in numbers:
            row = origin - number if backward else origin + number
            if number:
                entering = _sum_step(layout.strips, row + backward, leaving, states, floor)
                least = minimum(entering, least)
            else:
                entering = load_some(layout.start, 0, states, 0.0) + floor
                entering /= outcome[TOTAL] if backward else 1.0
            scored, scale = item(scores.rows, row), item(scales, row) if backward else 1.0
            b = (load_some(scores.table, scored * states, states, 0.0) + floor) * scale
            leaving = _carried(entering, b)
            if not backward:
                if drifted(False, leaving):
                    scale = rescale(False, leaving, outcome)
                    b *= scale
                    leaving = _carried(entering, b)
                scales[row], peaks = scale, peaks + item(scores.peaks, scored)
            elif len(tally.marginals):
                gamma = entering * load_some(tally.forward, (row + 1) * states, states, 0.0)
                store_some(tally.marginals, row * states, states, gamma / total(gamma))
            _record(recorded.entering, row * states, states, entering)
            _record(recorded.leaving, row * states + ahead, states, leaving)
            _record(recorded.running, row * states, states, entering)
            _record(recorded.emitted, row * states, states, b)
        store(work, 0, leaving)
        outcome[PEAKS] = peaks
        outcome[LEAST] = min(smallest(where(lane_numbers() < states, least, 1.0)), outcome[LEAST])
        if not backward and numbers.start < numbers.stop == ends[n] - begins[n]:
            close(layout, work, 0, floor, outcome)


@inline
def _sum_step(strips: Strips, matrix: int, leaving: Vector, states: int, floor: float) -> Vector:
    weights, stride, at = strips.weights, strips.stride, matrix * strips.per_step
    even, odd = splat(floor), splat(0.0)
    for i in range(0, LANES, 2):  # a fixed count, so that it is unrolled
        if i >= states:
            break
        even = multiply_add(lane_at(leaving, i), load(weights, at + i * stride), even)
        if i + 1 >= states:
            break
        odd = multiply_add(lane_at(leaving, i + 1), load(weights, at + (i + 1) * stride), odd)
    return even + odd


@inline
def _carried(entering: Vector, b: Vector) -> Vector:
    return carried(False, mass_of(False, entering), mass_of(False, b), 0.0).ordinary


@inline
def _record(table: Masses, at: int, states: int, masses: Vector) -> None:
    if table.shape[1]:
        store_some(table, at, states, masses)

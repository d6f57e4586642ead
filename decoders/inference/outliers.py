"""How a huge score is kept from costing the other steps their digits.

Adding one number to all paths changes no choice among them. So the best paths are found on scores
from which two shifts have been taken out:

    level    the largest emission score of a step, at that step, where its size is above `LARGE`
    centre   the largest δ, before every few steps, unless it is huge

Nothing huge is added to a path after that. So if the best one ends within `HUGE` of 0, it was never
far behind, and kept its digits. If it does not, an outlier favoured a state that could not be
reached or could not go on, or a huge penalty could not be avoided. The work is then done again on
`Split` scores, which are slower. A table of those has its parts along its first axis: one part if
all its scores are ordinary, else three.
"""

import math
from typing import TypeAlias

import numpy as np

from decoders.common.arrays import Floats
from decoders.inference.split import HUGE, LARGEST, UNIT, Split, add, split, value
from decoders.simd.jit import Floats2, Floats3, OutFloats3, inline, kernel
from decoders.simd.lanes import any_lane, item, largest, load_some, maximum, minimum, splat, where
from decoders.simd.vector import LANES, Vector

Parts: TypeAlias = tuple[float, float, float]  # a `Split`, as it leaves a kernel
Taken: TypeAlias = tuple[float, float]  # the sum of the centres, and that of the levels over `UNIT`

LARGE = 2.0**12
FIRST_CENTRED = 128
IMPOSSIBLE = Split(-math.inf, 0.0, 0.0)


@inline
def is_centred_before(step: int, period: int) -> bool:
    """These steps are fixed, so that two runs that began differently become equal bit for bit."""
    return step >= FIRST_CENTRED and not step & period - 1


@inline
def sure_score(best: float, taken: Taken) -> float:
    """A path's score with its shifts put back, or NaN if it may have lost its digits."""
    centres, levels = taken
    score: float = value(Split(centres + best, levels, 0.0))
    return math.nan if HUGE < abs(best) < math.inf else score


@inline
def level_of(emitted: Vector) -> float:
    """The level of a step whose scores are these lanes."""
    if any_lane(emitted >= -LARGE) and not any_lane(emitted > LARGE):
        return 0.0
    top: float = largest(emitted)
    return top if top > -math.inf else 0.0


@inline
def row_level(table: Floats2, row: int) -> float:
    """The level of the step whose scores begin at the cell `row`."""
    states = table.shape[1]
    top = load_some(table, row, states, -math.inf)
    for at in range(LANES, states, LANES):
        top = maximum(load_some(table, row + at, states - at, -math.inf), top)
    return level_of(top)


@inline
def largest_size(table: Floats2) -> float:
    """The largest absolute value among the finite cells."""
    high = low = splat(0.0)
    for at in range(0, table.size, LANES):
        cells = load_some(table, at, table.size - at, 0.0)
        high, low = maximum(cells, high), minimum(where(cells > -math.inf, cells, 0.0), low)
    size: float = largest(maximum(high, 0.0 - low))
    return size


@kernel
def holds_huge(table: Floats2) -> bool:
    return largest_size(table) > HUGE


@inline
def may_have_levels(table: Floats2, steps: int) -> bool:
    """False if one quick scan of the table spares the steps a search for their levels."""
    return len(table) >= steps or largest_size(table) > LARGE


@inline
def levelled(emitted: float, level: float) -> Split:
    """A score near the level gets that as its huge part, so that it rounds as without one."""
    return Split(emitted - level, level / UNIT, 0.0) if emitted - level >= -HUGE else split(emitted)


@inline
def plus(score: Split, term: float) -> Split:
    if abs(term) <= HUGE or term == -math.inf:
        return Split(score.ordinary + term, score.high, score.low)
    return add(score, split(term))


@inline
def minus(score: Split, shift: Split) -> Split:
    return add(score, Split(-shift.ordinary, -shift.high, -shift.low))


@inline
def score_at(table: Floats3, row: int, column: int) -> Split:
    at, part = row * table.shape[2] + column, table.shape[1] * table.shape[2]
    if len(table) == 1:
        return Split(item(table, at), 0.0, 0.0)
    return Split(item(table, at), item(table, part + at), item(table, 2 * part + at))


@inline
def put_score(table: OutFloats3, row: int, column: int, score: Split) -> None:
    table[0, row, column], table[1, row, column], table[2, row, column] = score


def in_three_parts(table: Floats) -> Floats:
    return table if len(table) == 3 else np.concatenate([table, np.zeros((2, *table.shape[1:]))])


def rounded(ordinary: Floats, huge: Floats) -> Floats:
    """The nearest floats, which are finite if the scores are. `huge` is high + low."""
    values: Floats = ordinary + np.clip(huge, -LARGEST / UNIT, LARGEST / UNIT) * UNIT
    return values

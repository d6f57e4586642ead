"""The sum-product recursion, which computes α and, run from the other end, β.

With a the transitions, b the emission factors and d the durations, the forward pass is

    α*[0][j] = start[j]
    α*[t][j] = Σ_i α[t-1][i] · a[i][j]                            j is entered at step t
    α[t][j]  = α*[t][j] · b[t][j]                                 in a chain
    α[t][j]  = Σ_l α*[t-l+1][j] · b[t-l+1…t][j] · d[j][l]         if semi-Markov: j ends at step t

The backward pass is the same code on reversed factors. There β, which leaves out the step's own b,
takes the place of α*, and β*, which has it, that of α. So the code says `entering` for α* or β, and
`leaving` for α or β*.

The forward pass multiplies each b[t] by a scale that keeps the masses near 1. The backward pass
takes the same scales and starts from end / total, so α · β and α* · β* are probabilities.

A mass is a sum over partial paths, in either form of `semiring`. A panel is `LANES` neighbouring
states, one in each lane of a vector, and a strip is an arc into each of them (`../strips.py`).
This serves every model; `lockstep` and `narrow` are quicker for dense chains.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.factors.durations import table_number
from decoders.inference.forward_backward.layout import RUNNING, ScoresLayout, SumLayout
from decoders.inference.forward_backward.semiring import (
    NO_MASSES,
    Masses,
    add_term,
    carried,
    drifted,
    mass_of,
    new_masses,
    no_terms,
    one,
    plain,
    probability,
    read,
    read_some,
    rescaling,
    spread,
    sum_of,
    sum_of_lanes,
    times,
    write,
    write_some,
    zero,
)
from decoders.inference.split import LARGEST, Split, add, split, tidy, value
from decoders.inference.strips import MARGIN, SCATTERED, SHARED, SLANTED, Strips, arrivals, panel_of
from decoders.simd.elementary import exp, log
from decoders.simd.jit import Floats1, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_numbers,
    load,
    load_some,
    maximum,
    minimum,
    multiply_add,
    smallest,
    splat,
    store,
    where,
)
from decoders.simd.memory import first_aligned, padded
from decoders.simd.vector import LANES, Vector

# The columns of `outcomes`, in which the forward pass keeps a row for each sequence.
LOG_LIKELIHOOD = 0  # it is PEAKS + LOG_SUM
PEAKS = 1  # Σ_t max_j log b[t][j], which the scaled form takes out of b; 0 in logs
LEAST = 2  # the least of every α* past step 0, every step's largest mass, and the total
LOG_SUM = 3  # the log of the total, less the logs of all scales: the three columns of a `Split`
TOTAL = 6  # Σ_j α[T-1][j] · end[j], as the three columns of a mass
FRESH = np.array([[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]])


class Recorded(NamedTuple):
    """The tables that a pass fills, with a row for each step of its block. Any may be empty."""

    entering: Masses = NO_MASSES
    leaving: Masses = NO_MASSES  # going forward, it has a first row for the step before the block
    running: Masses = NO_MASSES  # α before b[t], with the last segment taken as still running
    emitted: Masses = NO_MASSES  # b, with its scale


class Tally(NamedTuple):
    """Where a backward pass adds up the probabilities of segments, or in `narrow` writes γ."""

    forward: Masses  # α*; for `narrow` α, from the step before the block on
    weights: Floats1  # of the sequences, for `counts`
    marginals: OutFloats1  # plain masses, in rows of whole panels from the block's first step on
    counts: OutFloats1  # of lengths, laid out like `SumLayout.durations`; or empty


NO_TALLY = Tally(NO_MASSES, *np.empty((3, 0)))


class SumStep(NamedTuple):
    """One step of a pass, and where its vectors over the states begin in the pass's `work`."""

    row: int  # from the first step of the block
    number: int  # from where the pass entered its sequence
    last: bool
    size: int  # of a vector, in whole panels

    previous: int  # `leaving`, of the step before
    leaving: int
    entering: int
    ending: int  # `leaving`, before this step's b
    emitted: int
    live: int  # in each panel's first lane, the number of its running segments
    ages: int  # those segments
    room: int  # the most that a panel can hold


VECTORS = 6


def new_work(logs: bool, states: int, longest: int) -> Masses:
    """All that a pass carries from step to step. To resume, copy a checkpoint of it back in."""
    size = padded(states)
    return new_masses(logs, 8 + MARGIN + VECTORS * (size + MARGIN) + size * longest)


@inline
def step_in(work: Masses, states: int, row: int, number: int, last: bool) -> SumStep:
    size = (states + LANES - 1) & -LANES
    at, pitch = MARGIN + first_aligned(work), size + MARGIN
    turns = at + (~number & 1) * pitch, at + (number & 1) * pitch
    vectors = at + 2 * pitch, at + 3 * pitch, at + 4 * pitch, at + 5 * pitch
    ages = at + VECTORS * pitch
    return SumStep(row, number, last, size, *turns, *vectors, ages, (work.shape[1] - ages) // size)


@kernel
def sum_paths(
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
    """Run a pass over the block of `scores`. Sequence n is from step `begins[n]` up to `ends[n]`.

    floor     is added to every scaled sum and product: 0, or enough to give an upper bound.
    scales    one for each step of the block. Forward writes them, and backward reads them.
    outcomes  a row for each sequence, `FRESH` before the first block; written and read likewise.
    """
    logs, backward, states = layout.logs, layout.backward, len(layout.start)
    for count in range(len(begins)):
        n = len(begins) - 1 - count if backward else count
        outcome, least = outcomes[n], splat(outcomes[n, LEAST])
        origin, numbers = steps_of(scores, begins[n], ends[n], backward)
        for number in numbers:
            row = origin - number if backward else origin + number
            last = number + 1 == ends[n] - begins[n]
            step = step_in(work, states, row, number, last)
            if number:
                _sum_step(layout, work, step)
            else:
                _open(layout, work, step, outcome)

            scored, masses = item(scores.rows, row), splat(zero(logs))
            for at in range(0, states, LANES):
                ending = read(logs, work, step.entering + at)
                held = plain(logs, ending) + floor
                if number:
                    least = minimum(where(lane_numbers() < states - at, held, 1.0), least)
                ending = Split(ending.ordinary + floor, ending.high, ending.low)
                if layout.longest:
                    ending, held = _grow_older(layout, work, step, at, ending, floor)
                b = load_some(scores.table, scored * states + at, states - at, zero(logs)) + floor
                masses = maximum(held + b if logs else held * b, masses)
                write(logs, work, step.ending + at, ending)
                store(work, step.emitted + at, b)

            scale = item(scales, row) if backward else one(logs)
            if not backward:
                if drifted(logs, masses):
                    scale = rescale(logs, masses, outcome)
                scales[row] = scale
                outcome[PEAKS] += 0.0 if logs else item(scores.peaks, scored)
            for at in range(0, states, LANES):
                # The scale goes on b first, where it cancels a huge score.
                b = mass_of(logs, load(work, step.emitted + at))
                b = times(logs, b, mass_of(logs, splat(scale)))
                leaving = carried(logs, read(logs, work, step.ending + at), b, 0.0)
                write(logs, work, step.emitted + at, b)
                write(logs, work, step.leaving + at, leaving)
                _record(layout, work, step, at, floor, recorded)
                if len(tally.marginals):
                    _tally(layout, work, step, at, tally, tally.weights[n])
            if last and not backward:
                close(layout, work, step.leaving, floor, outcome)
        outcome[LEAST] = min(smallest(least), outcome[LEAST])


@inline
def steps_of(scores: ScoresLayout, begin: int, end: int, backward: bool) -> tuple[int, range]:
    """The row at which a pass enters a sequence, and the numbers of its steps within the block."""
    first, stop = scores.first + scores.low, scores.first + min(scores.high, len(scores.rows))
    if backward:
        return end - 1 - scores.first, range(max(end - stop, 0), end - max(begin, first))
    return begin - scores.first, range(max(first - begin, 0), min(end, stop) - begin)


@inline
def _open(layout: SumLayout, work: Masses, step: SumStep, outcome: OutFloats1) -> None:
    """α*[0] = start, or β[T-1] = end / total."""
    logs, states = layout.logs, len(layout.start)
    ordinary, high, low = _column(outcome, TOTAL)
    share = Split(-ordinary if logs else 1 / ordinary, -high, -low)
    share = share if layout.backward else Split(one(logs), 0.0, 0.0)
    for at in range(0, states, LANES):
        start = mass_of(logs, load_some(layout.start, at, states - at, zero(logs)))
        write(logs, work, step.entering + at, times(logs, start, spread(share)))


@inline
def rescale(logs: bool, masses: Vector, outcome: OutFloats1) -> float:
    """The scale for a step with these plain masses. The outcome takes note of it."""
    scale, log_scale = rescaling(logs, minimum(masses, LARGEST))
    _set_column(outcome, LOG_SUM, tidy(add(_column(outcome, LOG_SUM), split(log_scale))))
    outcome[LEAST] = min(1 / scale, outcome[LEAST])
    return scale


@inline
def close(layout: SumLayout, work: Masses, alpha: int, floor: float, outcome: OutFloats1) -> None:
    """total = Σ_j α[T-1][j] · end[j], and from it the log-likelihood."""
    logs, states, terms = layout.logs, len(layout.end), no_terms(layout.logs)
    for at in range(0, states, LANES):
        end = load_some(layout.end, at, states - at, zero(logs))
        terms = add_term(logs, terms, read(logs, work, alpha + at), end)
    total = sum_of_lanes(logs, terms, states)
    _set_column(outcome, TOTAL, total)
    total = total if logs else Split(math.log(total.ordinary + floor), 0.0, 0.0)
    log_sum = value(add(_column(outcome, LOG_SUM), total))
    _set_column(outcome, LOG_SUM, Split(log_sum, 0.0, 0.0))
    outcome[LEAST] = min(outcome[TOTAL], outcome[LEAST])
    finite = min(max(outcome[PEAKS] + log_sum, -LARGEST), LARGEST)
    outcome[LOG_LIKELIHOOD] = finite if log_sum > -math.inf else log_sum


@inline
def _column(outcome: OutFloats1, at: int) -> Split:
    return Split(outcome[at], outcome[at + 1], outcome[at + 2])


@inline
def _set_column(outcome: OutFloats1, at: int, number: Split) -> None:
    outcome[at], outcome[at + 1], outcome[at + 2] = number


@inline
def _record(
    layout: SumLayout, work: Masses, step: SumStep, at: int, floor: float, recorded: Recorded
) -> None:
    logs, states = layout.logs, len(layout.start)
    cell, count = step.row * states + at, states - at
    if recorded.entering.shape[1]:
        write_some(logs, recorded.entering, cell, count, read(logs, work, step.entering + at))
    if recorded.leaving.shape[1]:
        if not (layout.backward or step.row):
            write_some(logs, recorded.leaving, cell, count, read(logs, work, step.previous + at))
        leaving = read(logs, work, step.leaving + at)
        write_some(logs, recorded.leaving, cell + (not layout.backward) * states, count, leaving)
    if recorded.running.shape[1]:
        running = read(logs, work, step.ending + at)
        if layout.longest:
            running = _sum_ages(layout, work, _ages(layout, work, step, at, True), floor)
        write_some(logs, recorded.running, cell, count, running)
    if recorded.emitted.shape[1]:
        write_some(logs, recorded.emitted, cell, count, read(logs, work, step.emitted + at))


# The transitions


@inline
def _sum_step(layout: SumLayout, work: Masses, step: SumStep) -> None:
    """entering[j] = Σ_i previous[i] · a[i][j]. Each kind of panel gets a loop of its own."""
    logs, strips, matrix = layout.logs, layout.strips, step.row + layout.backward
    panels = len(strips.panels)
    pairs = panels // 2 if layout.dense and not logs else 0
    for count in range(pairs):
        # Back and forth, so that a step begins with the transitions that are still in the cache.
        panel = 2 * (pairs - 1 - count if step.number & 1 else count)
        left, right = _dense_pair(strips, panel, matrix, work, step.previous)
        store(work, step.entering + panel * LANES, left)
        store(work, step.entering + (panel + 1) * LANES, right)
    for panel in range(2 * pairs, panels):
        kind = panel_of(strips, panel, matrix)[0]
        if logs:
            entering = _panel(True, kind, strips, panel, matrix, work, step.previous)
        elif kind == SHARED:
            entering = _panel(False, SHARED, strips, panel, matrix, work, step.previous)
        elif kind == SLANTED:
            entering = _panel(False, SLANTED, strips, panel, matrix, work, step.previous)
        else:
            entering = _panel(False, SCATTERED, strips, panel, matrix, work, step.previous)
        write(logs, work, step.entering + panel * LANES, entering)


@inline
def _panel(
    logs: bool, kind: int, strips: Strips, panel: int, matrix: int, work: Masses, previous: int
) -> Split:
    _, count, weights, first = panel_of(strips, panel, matrix)
    terms, sources, plane = no_terms(logs), strips.sources, work.shape[1] * logs
    for strip in range(count):
        mass = Split(
            arrivals(kind, sources, first, strip, work, previous),
            arrivals(kind, sources, first, strip, work, previous + plane),
            arrivals(kind, sources, first, strip, work, previous + 2 * plane),
        )
        terms = add_term(logs, terms, mass, load(strips.weights, weights + strip * strips.stride))
    return sum_of(logs, terms)


@inline
def _dense_pair(
    strips: Strips, panel: int, matrix: int, work: Masses, previous: int
) -> tuple[Vector, Vector]:
    """Two panels of a scaled matrix share each load of a mass."""
    _, states, first, _ = panel_of(strips, panel, matrix)
    second, weights = panel_of(strips, panel + 1, matrix)[2], strips.weights
    left = right = next_left = next_right = splat(0.0)
    for i in range(states):
        mass, row = item(work, previous + i), i * LANES
        left, next_left = next_left, multiply_add(mass, load(weights, first + row), left)
        right, next_right = next_right, multiply_add(mass, load(weights, second + row), right)
    return left + next_left, right + next_right


# The durations. Each panel of states has a list of its running segments. At step t, the one of age
# k has the mass entering[t-k] · b[t-k…t-1]. Every step multiplies the list and moves it up by one.


class RunningSegments(NamedTuple):
    """One panel's list: where it lies in `work`, and where its d lies in the layout."""

    at: int
    live: int
    later: int
    oldest: int  # as `later`, unless the oldest segment is the one that starts the sequence


@inline
def _ages(
    layout: SumLayout, work: Masses, step: SumStep, at: int, runs_on: bool
) -> RunningSegments:
    """Those of the panel whose first state is `at`, taken to end at this step or to run on."""
    size, live = step.size * layout.longest, int(item(work, step.live + at))
    first = RUNNING if runs_on else table_number(False, step.last)
    later = (first + table_number(True, False)) * size + at * layout.longest
    oldest = (first + table_number(live <= step.number, False)) * size + at * layout.longest
    return RunningSegments(step.ages + at * step.room, live, later, oldest)


@inline
def _duration(ages: RunningSegments, age: int) -> int:
    return (ages.later if age + 1 < ages.live else ages.oldest) + age * LANES


@inline
def _sum_ages(layout: SumLayout, work: Masses, ages: RunningSegments, floor: float) -> Split:
    """Σ_k (the mass of age k) · d[k + 1]."""
    logs, terms = layout.logs, no_terms(layout.logs)
    for age in range(ages.live):
        mass = read(logs, work, ages.at + age * LANES)
        terms = add_term(logs, terms, mass, load(layout.durations, _duration(ages, age)))
    ordinary, high, low = sum_of(logs, terms)
    return Split(ordinary + floor, high, low)


@inline
def _grow_older(
    layout: SumLayout, work: Masses, step: SumStep, at: int, entering: Split, floor: float
) -> tuple[Split, Vector]:
    """Pass the segments through the last step's b, and start another.

    Gives their `_sum_ages`, which it forms in the same loop, and the largest of them, plain.
    """
    logs, durations, first = layout.logs, layout.durations, step.ages + at * step.room
    kept = min(int(item(work, step.live + at)), layout.longest - 1) if step.number else 0
    while kept and not any_lane(load(work, first + (kept - 1) * LANES) > zero(logs)):
        kept -= 1
    work[0, step.live + at] = kept + 1
    ages, b = _ages(layout, work, step, at, False), read(logs, work, step.emitted + at)

    held, terms = plain(logs, entering), no_terms(logs)
    length = _duration(ages, kept)
    for age in range(kept, 0, -1):
        mass = carried(logs, read(logs, work, first + (age - 1) * LANES), b, floor)
        write(logs, work, first + age * LANES, mass)
        held = maximum(plain(logs, mass), held)
        terms = add_term(logs, terms, mass, load(durations, length))
        length = ages.later + (age - 1) * LANES
    write(logs, work, first, entering)
    terms = add_term(logs, terms, entering, load(durations, length))
    ordinary, high, low = sum_of(logs, terms)
    return Split(ordinary + floor, high, low), held


@inline
def _tally(
    layout: SumLayout, work: Masses, step: SumStep, at: int, tally: Tally, weight: float
) -> None:
    """In a backward pass, add up the segments that start at this step.

    Each has the probability α* · b · d · β, which goes to its length and to γ at every step that it
    covers. Nothing is subtracted, so an impossible state gets exactly 0 and no error builds up.
    """
    logs, states = layout.logs, len(layout.start)
    ages, covering = _ages(layout, work, step, at, False), splat(zero(logs))
    alpha_star = read_some(logs, tally.forward, step.row * states + at, states - at)
    before = times(logs, alpha_star, read(logs, work, step.emitted + at))
    durations = ages.oldest
    for age in range(ages.live - 1, -1, -1):
        length, cell = durations + age * LANES, (step.row + age) * step.size + at
        duration = mass_of(logs, load(layout.durations, length))
        after = times(logs, read(logs, work, ages.at + age * LANES), duration)
        segment = plain(logs, times(logs, after, before))
        covering = _plus(logs, covering, segment)
        store(tally.marginals, cell, _plus(logs, load(tally.marginals, cell), covering))
        if len(tally.counts):
            count = multiply_add(probability(logs, segment), weight, load(tally.counts, length))
            store(tally.counts, length, count)
        durations = ages.later


@inline
def _plus(logs: bool, left: Vector, right: Vector) -> Vector:
    """The sum of two plain masses."""
    if not logs:
        return left + right
    peak = maximum(left, right)
    return peak + log(exp(minimum(left, right) - peak) + 1.0)

"""Where the recursion stands after some steps, so that it can go on from there.

Streams keep a frontier between their calls, a long sequence before each of its pieces, and the
search for a dead end between its probes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.memo import derived
from decoders.factors.durations import ByStart
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.outliers import IMPOSSIBLE, Parts, plus, score_at
from decoders.inference.split import LARGEST, UNIT, difference
from decoders.inference.viterbi.recursion import RINGS, Sweep, part_at
from decoders.inference.viterbi.semi_markov import (
    closed_and_running,
    drop_hopeless,
    duration_layout,
    ring_cell,
)
from decoders.inference.viterbi.split_recursion import run_split
from decoders.simd.jit import Floats1, Floats2, Floats3, OutFloats1, OutFloats3, kernel
from decoders.simd.lanes import load, load_some, store, store_some
from decoders.simd.vector import LANES

NEVER = 2**62  # the end of a sequence that goes on
LONGEST_PROBE = 2**15  # steps, which bounds a probe's backpointers
NO_END = np.empty(0)
NO_TABLES = ByStart(np.empty((0, 0)), np.empty((0, 0)))


class Frontier(NamedTuple):
    steps: int  # seen so far
    # Parts × rows × Q, less all shifts so far (see `outliers.py`). Row 0 is δ of the last step.
    # If semi-Markov, row l holds the segments that have run l steps.
    scores: Floats

    def advanced(
        self,
        factors: Factors,
        emissions: EmissionScores,
        steps: range,
        split: bool = False,
        at: int = 0,
    ) -> tuple["Frontier", Sweep]:
        """The frontier after these further steps of `emissions`, and their sweep from row `at`.

        Unless it runs on `split` scores, the frontier's huge parts are left out.
        """
        seen, stop = self.steps + len(steps), at + len(steps)
        sweep = Sweep(factors, stop, np.array((at - self.steps, NEVER)))
        if not steps:
            return self, sweep
        if split:
            scores = run_split(sweep, emissions, steps, at, 0, self.scores)
            scores = scores if scores[1, scores[0] > -np.inf].any() else scores[:1]
        else:
            _carry(self.scores, self.steps, sweep.work, sweep.slots, at - 1, True)
            sweep.run(emissions, steps, at)
            scores = np.empty((1, 1 + sweep.slots if factors.durations else 1, factors.n_states))
            _carry(scores, seen, sweep.work, sweep.slots, stop - 1, False)
        if durations := factors.durations:
            ages = drop_hopeless(
                scores, seen, duration_layout(durations), closed_and_running(durations)
            )
            scores = scores[:, : 1 + ages].copy()
        return Frontier(seen, scores), sweep

    def best(self, factors: Factors, ended: bool) -> tuple[int, int, Parts]:
        """The state and length of the best path's last segment, and its score; -1 for no state.

        Until the sequence has ended, that segment counts as running and `end` is left out.
        """
        durations, end = factors.durations, factors.end if ended else NO_END
        tables = (durations.last if ended else durations.running) if durations else NO_TABLES
        return _best_segment(self.scores, self.steps, *tables, end, factors.n_labels)


@derived
def at_start(factors: Factors) -> Frontier:
    return Frontier(0, np.full((1, 1, factors.n_states), -np.inf))


def total(scores: Sequence[Parts]) -> float:
    """The sum of some scores in three parts, which is finite if they are."""
    ordinary, high, low = zip(*scores, strict=True)
    return float(sum(ordinary) + max(min(math.fsum(high + low) * UNIT, LARGEST), -LARGEST))


def first_unreachable(
    factors: Factors, emissions: EmissionScores, reached: Frontier | None = None
) -> int:
    """The first step that no path reaches, or the number of steps if there is none.

    It is found by bisection. Each probe resumes from the last that held, so all cost one pass.
    """
    reached, done, lost = reached or at_start(factors), 0, emissions.steps + 1
    while lost - done > 1:
        middle = min((done + lost) // 2, done + LONGEST_PROBE)
        probe, _ = reached.advanced(factors, emissions, range(done, middle))
        if probe.best(factors, ended=False)[0] >= 0:
            done, reached = middle, probe
        else:
            lost = middle
    return reached.steps


@kernel
def _carry(scores: OutFloats3, seen: int, work: OutFloats1, slots: int, t: int, fill: bool) -> None:
    """Fill a sweep's `work` as it stands after row t from a frontier's scores, or the reverse."""
    _, rows, states = scores.shape
    delta, rings = part_at(work, states, t & 1), part_at(work, states, RINGS)
    for at in range(0, states, LANES):
        for row in range(rows):
            cell = row * states + at
            place = rings + ring_cell(slots, at, seen - row) if row else delta + at
            if fill:
                store(work, place, load_some(scores, cell, states - at, -math.inf))
            else:
                store_some(scores, cell, states - at, load(work, place))


@kernel
def _best_segment(
    scores: Floats3, steps: int, first: Floats2, later: Floats2, end: Floats1, n_labels: int
) -> tuple[int, int, Parts]:
    """Maximise running + dur + end. A tie goes to the lowest label, then to the shortest length.

    dur is `first` for a segment that began the sequence, else `later`. Empty factors do not count.
    """
    (_, rows, states), chosen, best = scores.shape, (-1, 0), IMPOSSIBLE
    for label in range(n_labels):
        for state in range(label, states, n_labels):
            length, top = 1, IMPOSSIBLE if len(first) else score_at(scores, 0, state)
            for row in range(1, rows):
                dur = (first if row == steps else later)[state, row - 1]
                score = plus(score_at(scores, row, state), dur)
                if difference(score, top) > 0:
                    length, top = row, score
            top = plus(top, end[state] if len(end) else 0.0)
            if difference(top, best) > 0:
                chosen, best = (state, length), top
    return chosen[0], chosen[1], (best.ordinary, best.high, best.low)

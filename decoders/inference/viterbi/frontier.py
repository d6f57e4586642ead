"""Where the recursion stands after some steps, so that it can go on from there.

Streams keep a frontier between their calls, a long sequence before each of its pieces, and the
search for a dead end between its probes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from decoders.common.arrays import Floats
from decoders.factors.durations import ByStart
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.outliers import IMPOSSIBLE, Parts, plus, score_at
from decoders.inference.split import LARGEST, UNIT, difference
from decoders.inference.viterbi.recursion import NO_FLOATS, Sweep
from decoders.inference.viterbi.semi_markov import (
    closed_and_running,
    copy_rings,
    drop_hopeless,
    duration_layout,
)
from decoders.inference.viterbi.split_recursion import run_split
from decoders.simd.jit import Floats1, Floats2, Floats3, kernel

NEVER = 2**62  # the end of a sequence that goes on
LONGEST_PROBE = 2**15  # steps, which bounds a probe's backpointers
NO_TABLES = ByStart(np.empty((0, 0)), np.empty((0, 0)))


class Frontier(NamedTuple):
    steps: int  # seen so far
    # Parts × rows × Q, less all shifts so far (see `outliers.py`). Row 0 is δ of the last step.
    # If semi-Markov, row l holds the segments that have run l steps.
    scores: Floats

    @classmethod
    def at_start(cls, factors: Factors) -> Self:
        return cls(0, np.full((1, 1, factors.n_states), -np.inf))

    def advanced(
        self, factors: Factors, emissions: EmissionScores, steps: range, split: bool = False
    ) -> tuple["Frontier", Sweep]:
        """The frontier after these further steps of `emissions`, and the sweep over them.

        Unless it runs on `split` scores, the frontier's huge parts are left out.
        """
        sweep = Sweep(factors, len(steps), np.array((-self.steps, NEVER)))
        if not steps:
            return self, sweep
        seen = self.steps + len(steps)
        if split:
            scores, sweep.taken[:] = run_split(
                sweep, emissions, steps, self.scores, -self.steps, NEVER
            )
            scores = scores if scores[1, scores[0] > -np.inf].any() else scores[:1]
        else:
            scores = self._resumed(sweep, emissions, steps)
        if durations := factors.durations:
            ages = drop_hopeless(
                scores, seen, duration_layout(durations), closed_and_running(durations)
            )
            scores = scores[:, : 1 + ages].copy()
        return Frontier(seen, scores), sweep

    def _resumed(self, sweep: Sweep, emissions: EmissionScores, steps: range) -> Floats:
        (deltas, rings), semi_markov = sweep.carried(), sweep.factors.durations is not None
        deltas[1] = self.scores[0, 0]
        if semi_markov:
            copy_rings(self.scores[0, 1:], self.steps, rings, sweep.slots, True)
        sweep.run(emissions, steps)
        scores = np.empty((1, 1 + sweep.slots * semi_markov, deltas.shape[1]))
        scores[0, 0] = deltas[(len(steps) - 1) % 2]
        if semi_markov:
            copy_rings(scores[0, 1:], self.steps + len(steps), rings, sweep.slots, False)
        return scores

    def best(self, factors: Factors, ended: bool) -> tuple[int, int, Parts]:
        """The state and length of the best path's last segment, and its score; -1 for no state.

        Until the sequence has ended, that segment counts as running and `end` is left out.
        """
        durations, end = factors.durations, factors.end if ended else NO_FLOATS
        tables = (durations.last if ended else durations.running) if durations else NO_TABLES
        return _best_segment(self.scores, self.steps, *tables, end, factors.n_labels)


def total(scores: Sequence[Sequence[float] | Floats]) -> float:
    """The sum of some scores in three parts, which is finite if they are."""
    ordinary, high, low = zip(*scores, strict=True)
    return float(sum(ordinary) + max(min(math.fsum(high + low) * UNIT, LARGEST), -LARGEST))


def first_unreachable(
    factors: Factors, emissions: EmissionScores, reached: Frontier | None = None
) -> int:
    """The first step that no path reaches, or the number of steps if there is none.

    It is found by bisection. Each probe resumes from the last that held, so all cost one pass.
    """
    reached, done, lost = reached or Frontier.at_start(factors), 0, emissions.steps + 1
    while lost - done > 1:
        middle = min((done + lost) // 2, done + LONGEST_PROBE)
        probe, _ = reached.advanced(factors, emissions, range(done, middle))
        if probe.best(factors, ended=False)[0] >= 0:
            done, reached = middle, probe
        else:
            lost = middle
    return reached.steps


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

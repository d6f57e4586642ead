"""Where the recursion stands after some steps, so that it can go on from there.

Streams keep a frontier between their calls, and the search for a dead end between its probes.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from decoders.common.arrays import Floats
from decoders.factors.durations import ByStart
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.viterbi.backpointers import Backpointers
from decoders.inference.viterbi.recursion import NO_FLOATS, Sweep
from decoders.inference.viterbi.semi_markov import duration_layout, fill_rings, read_rings
from decoders.simd.jit import Floats1, Floats2, kernel
from decoders.simd.lanes import item

NEVER = 2**62  # the end of a sequence that goes on
NO_TABLES = ByStart(np.empty((0, 0)), np.empty((0, 0)))


class Frontier(NamedTuple):
    steps: int  # seen so far
    # Row 0 is δ of the last step. If semi-Markov, row l holds the segments that have run l steps.
    scores: Floats

    @classmethod
    def at_start(cls, factors: Factors) -> Self:
        return cls(0, np.full((1, factors.n_states), -np.inf))

    def running(self, factors: Factors) -> Floats:
        """The score of the best path into each segment that may go on, by length and state."""
        return self.scores[1:] if factors.durations else self.scores

    def advanced(
        self, factors: Factors, emissions: EmissionScores, steps: range
    ) -> tuple["Frontier", Backpointers]:
        """The frontier after these further steps of `emissions`, and their backpointers."""
        sweep, seen = (
            Sweep(factors, len(steps), np.array((-self.steps, NEVER))),
            self.steps + len(steps),
        )
        if not steps:
            return self, sweep.backpointers
        delta, rings = sweep.carried(-1)
        delta[:] = self.scores[0]
        if durations := factors.durations:
            fill_rings(self.scores[1:], self.steps, rings, sweep.slots)
        sweep.run(emissions, steps)

        scores, ages = np.empty((1 + sweep.slots, factors.n_states)), 0
        scores[0] = sweep.carried(len(steps) - 1)[0]
        if durations:
            layout = duration_layout(durations)
            ages = read_rings(rings, sweep.slots, seen, layout, durations.tables, scores[1:])
        return Frontier(seen, scores[: 1 + ages]), sweep.backpointers

    def best(self, factors: Factors, ended: bool) -> tuple[int, int, float]:
        """The state and length of the best path's last segment, and its score; -1 for no state.

        Until the sequence has ended, that segment counts as running and `end` is left out.
        """
        durations, end = factors.durations, factors.end if ended else NO_FLOATS
        tables = (durations.last if ended else durations.running) if durations else NO_TABLES
        return _best_segment(self.running(factors), self.steps, *tables, end, factors.n_labels)


def first_unreachable(
    factors: Factors, emissions: EmissionScores, reached: Frontier | None = None
) -> int:
    """The first step that no path reaches, or the number of steps if there is none.

    It is found by bisection. Each probe resumes from the last that held, so all cost one pass.
    """
    reached, done, lost = reached or Frontier.at_start(factors), 0, emissions.steps + 1
    while lost - done > 1:
        middle = (done + lost) // 2
        probe, _ = reached.advanced(factors, emissions, range(done, middle))
        if probe.best(factors, ended=False)[0] >= 0:
            done, reached = middle, probe
        else:
            lost = middle
    return reached.steps


@kernel
def _best_segment(
    running: Floats2, steps: int, first: Floats2, later: Floats2, end: Floats1, n_labels: int
) -> tuple[int, int, float]:
    """Maximise running + dur + end. A tie goes to the lowest label, then to the shortest length.

    dur is `first` for a segment that began the sequence, else `later`. Empty factors do not count.
    """
    ages, states = running.shape
    chosen = -1, 0, -math.inf
    for label in range(n_labels):
        for state in range(label, states, n_labels):
            length, top = 0, -math.inf
            for age in range(ages):
                score = item(running, age * states + state)
                if len(first) and score > -math.inf:
                    score += (first if age == steps - 1 else later)[state, age]
                if score > top:
                    length, top = age + 1, score
            top += end[state] if len(end) else 0.0
            if top > chosen[2]:
                chosen = state, length, top
    return chosen

"""Where Viterbi stands after some steps of a stream, in a form that suits any processor."""

from typing import NamedTuple, Self

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.streaming.running import fill_rings, read_rings
from decoders.inference.streaming.survivors import Ending, Window, settle
from decoders.inference.viterbi.recursion import plan_of
from decoders.inference.viterbi.semi_markov import windows_of
from decoders.inference.viterbi.sweep import NEVER, Sweep

NO_END = np.empty(0)
NO_TABLES = np.empty((0, 0)), np.empty((0, 0))


class Frontier(NamedTuple):
    steps: int  # seen so far
    # Row 0 is P of the last step. If semi-Markov, row l holds the segments that have run l steps.
    scores: Floats
    # For the W unsettled steps: W×Q best sources and, if semi-Markov, W×Q best lengths.
    choices: Array

    @classmethod
    def at_start(cls, factors: Factors) -> Self:
        tables, states = 1 if factors.durations is None else 2, factors.n_states
        return cls(0, np.full((1, states), -np.inf), np.empty((tables, 0, states), np.uint8))

    @property
    def unsettled(self) -> int:
        return int(self.choices.shape[1])

    @property
    def running(self) -> Floats:
        """The score of each survivor, by the length and state of its last segment."""
        return self.scores[len(self.choices) - 1 :]

    def advanced(
        self, factors: Factors, emissions: EmissionScores, steps: range, shift: int
    ) -> "Frontier":
        """After these steps of `emissions`. To the moves, its step t is t + `shift`."""
        if not steps:
            return self
        first, stop, seen = steps.start + shift, steps.stop + shift, self.steps + len(steps)
        sweep = Sweep(factors, stop, np.array((first - self.steps, NEVER)))
        rows, rings = sweep.carried()
        rows[(first - 1) % 2] = self.scores[0]
        if factors.durations is not None:
            fill_rings(self.running, self.steps, rings, sweep.slots)
        sweep.run(emissions, steps.start, steps.stop, shift)

        scores = rows[(stop - 1) % 2][None]
        if factors.durations is not None:
            table = np.empty((1 + sweep.slots, factors.n_states))
            table[0], lengths = scores, factors.durations
            ages = read_rings(
                rings, sweep.slots, seen, windows_of(lengths), lengths.tables, table[1:]
            )
            scores = table[: 1 + ages]
        new = sweep.choice_tables()[:, first:]
        return Frontier(seen, scores, np.concatenate((self.choices, new), axis=1, dtype=new.dtype))

    def traced(self, factors: Factors, final: bool, max_lag: int) -> tuple[Ints, int]:
        """The labels of the best path through the window, and how many of them are settled.

        That number is -1 where there is no path. Until the stream ends, its last segment counts as
        running and `end` is left out.
        """
        lengths, wide, width = factors.durations, plan_of(factors).wide, self.unsettled
        first, later = (lengths.last if final else lengths.running) if lengths else NO_TABLES
        choices = np.array(self.choices, np.int32 if wide else np.int16, copy=None)
        cells = choices.reshape(-1).view(np.int16)
        window = Window(self.running, cells, wide, lengths is not None, factors.n_labels)
        ending = Ending(first, later, factors.end if final else NO_END)
        forced = width if final else max(width - max_lag, 0)
        marks = np.zeros(width * factors.n_states * (forced < width), np.int16)
        path, reach = np.empty(width, np.int64), np.empty(factors.n_states, np.int64)
        return path, settle(window, ending, self.steps, forced, marks, reach, path)

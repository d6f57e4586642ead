"""The forward and backward passes over some sequences, and the check that makes them exact.

The scaled form is several times faster than log space, but a mass that underflows is lost, and its
paths may later be the only ones. So a scaled pass counts only once it is proved safe. Rounding
aside, it can only lose mass, so its total Z⁻ is at most the true Z. Log factors are at most 40 and
each step is rescaled to within 2³² of 1, so no sum or product loses more than ε = 2⁻⁸⁰⁰ of its
step's unit. Either of two checks then bounds the share of Z that is lost by 2⁻⁸⁰.

1. Every state is refilled. If at each step every `enter` and the largest mass are at least 2⁻³⁰⁰,
   what a step loses is a negligible share of every `enter` of the next, and so of every path that
   goes on. A dense matrix passes however sharp the scores are. A lost segment that is still running
   is set against the one that starts next, so the bound rises by what age can gain (`log_gain`).
2. An upper bound agrees. A second forward pass adds 2⁻⁶⁵⁰ wherever the first may have lost ε. Its
   unit is at least 2⁻⁶⁴ of the first's, so it adds at least K = 2⁸⁵ times the loss, and the same
   paths carry both to the end. So Z⁺ - Z ≥ K·(Z - Z⁻), and Z⁺ ≤ e·Z⁻ settles it.

The backward pass needs no check. On the forward scales, its masses times the forward masses are
probabilities, and a forward mass is below 2²⁰⁰: losing ε loses a probability below 2⁻⁶⁰⁰. It cuts a
mass off at 2⁸⁰⁰ only where the forward mass is below ε, on paths that the check has shown negligible.
"""

import math
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from decoders.arrays import Bools, Floats, Ints
from decoders.factors.evidence import Evidence, in_order
from decoders.factors.structure import Factors
from decoders.kernels.masses import normalise_rows, scale_rows
from decoders.kernels.strips import aligned, padded
from decoders.kernels.summing import (
    LEAST,
    LEVEL,
    PEAKS,
    Scores,
    Tables,
    Tally,
    sum_paths,
    work_cells,
)

FLOOR = 2.0**-650
LOG_AMPLE = math.log(2.0**-300)

NOTHING = np.empty(0)
NO_TABLES = Tables(NOTHING, NOTHING, NOTHING)
NO_TALLY = Tally(NOTHING, NOTHING, NOTHING)


class Forward:
    """The forward pass in one form. Sequence n has the steps from `begins[n]` up to `ends[n]`.

    `keep` names the `Tables` to record. Without any, memory does not grow with the steps.
    """

    def __init__(
        self,
        factors: Factors,
        evidence: Evidence,
        begins: Ints,
        ends: Ints,
        logs: bool,
        keep: Collection[str] = (),
    ) -> None:
        self.factors, self.evidence, self.logs = factors, evidence, logs
        self.begins, self.ends = begins, ends
        self.scores = self._scores(0, *_whole(evidence)) if keep else None
        self.scales = np.empty(evidence.steps) if keep else NOTHING
        self.tables = self.new_tables(keep)
        self.outcomes = self._run(0.0, self.scales, self.tables)

    @property
    def log_likelihoods(self) -> Floats:
        return self.outcomes[:, PEAKS] + self.outcomes[:, LEVEL]

    def safe(self) -> Bools:
        """For each sequence, whether the pass is proved exact."""
        ample = math.exp(min(LOG_AMPLE + self.factors.courses.log_gain / 2, 1.0))
        safe: Bools = self.outcomes[:, LEAST] >= ample
        if not safe.all():
            safe |= self._run(FLOOR, NOTHING, NO_TABLES)[:, LEVEL] <= self.outcomes[:, LEVEL] + 1
        return safe

    def new_tables(self, keep: Collection[str]) -> Tables:
        cells = self.evidence.steps * self.factors.n_states
        return Tables(*[np.empty(cells) if name in keep else NOTHING for name in Tables._fields])

    def new_work(self) -> Floats:
        lengths = self.factors.lengths
        longest = 0 if lengths is None else min(lengths.longest, self.evidence.steps)
        return np.full(work_cells(self.factors.n_states, longest), -np.inf if self.logs else 0.0)

    def _run(self, floor: float, scales: Floats, tables: Tables) -> Floats:
        course, work = self.factors.courses.get(self.logs, False), self.new_work()
        outcomes = np.zeros((len(self.begins), 4))
        outcomes[:, LEAST] = 1.0
        for scores, some in self._blocks():
            sum_paths(
                course, scores, self.begins[some], self.ends[some], floor,
                work, scales, outcomes[some], tables, NO_TALLY,
            )  # fmt: skip
        return outcomes

    def _blocks(self) -> Iterator[tuple[Scores, slice]]:
        """Each block of obs, and the sequences that have steps in it."""
        if self.scores:
            yield self.scores, slice(None)
            return
        for first, table, rows in self.evidence.blocks():
            some = (
                self.ends.searchsorted(first, "right"),
                self.begins.searchsorted(first + len(rows)),
            )
            yield self._scores(first, table, rows), slice(*some)

    def _scores(self, first: int, table: Floats, rows: Ints) -> Scores:
        if self.logs:
            return Scores(table, NOTHING, rows, first)
        if len(table) > len(rows):
            table, rows = in_order(table[rows])
        scaled, peaks = np.empty(table.shape), np.empty(len(table))
        scale_rows(table, scaled, peaks)
        return Scores(scaled, peaks, rows, first)


class Backward:
    """The backward pass that goes with a forward one, for the `chosen` of its sequences."""

    def __init__(
        self, forward: Forward, chosen: Bools, keep: Collection[str] = (), count: bool = False
    ) -> None:
        factors, steps, logs = forward.factors, forward.evidence.steps, forward.logs
        course = factors.courses.get(logs, True)
        self.forward, self.tables, self.tally = forward, forward.new_tables(keep), NO_TALLY
        if course.longest:
            shares = aligned(steps * padded(factors.n_states), -np.inf if logs else 0.0)
            counts = aligned(len(course.lengths), 0.0) if count else NOTHING
            self.tally = Tally(forward.tables.enters, shares, counts)
        assert forward.scores, "it kept its tables"
        sum_paths(
            course, forward.scores, forward.begins[chosen], forward.ends[chosen], 0.0,
            forward.new_work(), forward.scales, forward.outcomes[chosen], self.tables, self.tally,
        )  # fmt: skip

    @cached_property
    def marginals(self) -> Floats:
        forward = self.forward
        steps, states = forward.evidence.steps, forward.factors.n_states
        marginals = np.empty((steps, states))
        if forward.factors.lengths is None:
            masses, others = forward.tables.leaves.reshape(steps, states), self.tables.enters
        else:
            masses, others = self.tally.shares.reshape(steps, padded(states)), NOTHING
        normalise_rows(forward.logs, masses, others, marginals)
        return marginals


def _whole(evidence: Evidence) -> tuple[Floats, Ints]:
    if evidence.steps <= evidence.span:
        return evidence.block(0, evidence.steps)
    return in_order(evidence.table())

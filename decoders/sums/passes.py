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

import numpy as np

from decoders.arrays import Bools, Floats, Ints, log
from decoders.factors.evidence import Evidence, in_order
from decoders.factors.structure import Factors
from decoders.kernels.course import FRESH, LEAST, LEVEL, PEAKS, Credit, Scores, Tables, work_cells
from decoders.kernels.masses import normalise_rows, scale_rows
from decoders.kernels.narrow_sums import narrow_backward, narrow_forward
from decoders.kernels.strips import aligned, padded
from decoders.kernels.summing import sum_paths
from decoders.kernels.vector import LANES

AMPLE = 2.0**-300
FLOOR = 2.0**-650

NOTHING, NO_TABLE = np.empty(0), np.empty((0, 0))
NO_TABLES = Tables(NO_TABLE, NO_TABLE, NO_TABLE)
NO_CREDIT = Credit(NO_TABLE, NO_TABLE, NOTHING)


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
        self.shape = evidence.steps, factors.n_states
        self.scores = self._scores(0, *_whole(evidence)) if keep else None
        self.scales = np.empty(evidence.steps) if keep else NOTHING
        self.tables = self.new_tables(keep)
        self.outcomes = self._run(0.0, self.scales, self.tables)

    @property
    def log_likelihoods(self) -> Floats:
        return self.outcomes[:, PEAKS] + self.outcomes[:, LEVEL]

    def safe(self) -> Bools:
        """For each sequence, whether either check proves the scaled pass exact."""
        safe = self._refilled()
        if np.count_nonzero(safe) < len(safe):
            safe |= self._run(FLOOR, NOTHING, NO_TABLES)[:, LEVEL] <= self.outcomes[:, LEVEL] + 1
        return safe

    def safe_throughout(self) -> bool:
        """Whether that holds for a single sequence and for all its prefixes, as filtering needs."""
        chain = self.factors.lengths is None
        if self._refilled()[0] and (
            chain or self._so_far(self.tables).sum(1).min(initial=1) > AMPLE
        ):
            return True
        scales, tables = (
            np.empty_like(self.scales),
            self.new_tables(["leaves" if chain else "running"]),
        )
        whole = self._run(FLOOR, scales, tables)[0, LEVEL] <= self.outcomes[0, LEVEL] + 1
        upper = log(self._so_far(tables).sum(axis=1)) + np.log(self.scales / scales).cumsum()
        return bool(whole and (upper <= log(self._so_far(self.tables).sum(axis=1)) + 1).all())

    def filtered(self) -> Floats:
        return _normalised(self.logs, self._so_far(self.tables), self.shape)

    def new_tables(self, keep: Collection[str]) -> Tables:
        steps, states = self.shape
        return Tables._make(
            [_table(steps, states) if name in keep else NO_TABLE for name in Tables._fields]
        )

    def new_work(self) -> Floats:
        steps, states = self.shape
        longest = 0 if self.factors.lengths is None else min(self.factors.lengths.longest, steps)
        cells = work_cells(states, longest)
        return np.full(cells, -np.inf) if self.logs else np.zeros(cells)

    def _refilled(self) -> Bools:
        return self.outcomes[:, LEAST] >= AMPLE * math.exp(
            min(self.factors.courses.log_gain / 2, 700)
        )

    def _so_far(self, tables: Tables) -> Floats:
        """The masses of the paths up to each step, by their state there."""
        return tables.leaves if self.factors.lengths is None else tables.running

    def _run(self, floor: float, scales: Floats, tables: Tables) -> Floats:
        course, work = self.factors.courses.get(self.logs, False), self.new_work()
        outcomes = FRESH.repeat(len(self.begins), axis=0)
        for scores, some in [(self.scores, slice(None))] if self.scores else self._blocks():
            (narrow_forward if course.narrow else sum_paths)(
                course, scores, self.begins[some], self.ends[some], floor,
                work, scales, outcomes[some], tables, NO_CREDIT,
            )  # fmt: skip
        return outcomes

    def _blocks(self) -> Iterator[tuple[Scores, slice]]:
        """Each block of obs, and the sequences that have steps in it."""
        for first, table, rows in self.evidence.blocks():
            stop = first + len(rows)
            some = slice(self.ends.searchsorted(first, "right"), self.begins.searchsorted(stop))
            yield self._scores(first, table, rows), some

    def _scores(self, first: int, table: Floats, rows: Ints) -> Scores:
        if self.logs:
            return Scores(table, NOTHING, rows, first)
        if len(table) > max(len(rows), 64):  # many symbols and few steps
            table, rows = in_order(table[rows])
        scaled, peaks = np.empty(table.shape), np.empty(len(table))
        scale_rows(table, scaled, peaks)
        return Scores(scaled, peaks, rows, first)


class Backward:
    """The backward pass that goes with a forward one, over the `chosen` of its sequences.

    The forward pass has kept its `leaves`, or if semi-Markov its `enters`. Rows of `marginals`
    outside the chosen sequences hold nothing. `count` adds the expected counts of lengths, and
    `in_place` lets a chain's marginals take the memory of those `leaves`.
    """

    def __init__(
        self,
        forward: Forward,
        chosen: Bools | slice,
        keep: Collection[str],
        *,
        count: bool = False,
        in_place: bool = False,
    ) -> None:
        assert forward.scores, "it has kept tables"
        (steps, states), logs = forward.shape, forward.logs
        course = forward.factors.courses.get(logs, True)
        self.forward, self.tables = forward, forward.new_tables(keep)
        if course.longest:
            shares = aligned(steps * padded(states), -np.inf if logs else 0.0)
            counts = aligned(len(course.lengths), 0.0) if count else NOTHING
            self.credit = Credit(
                forward.tables.enters, shares.reshape(steps, padded(states)), counts
            )
        else:
            shares = _overlaid(forward.tables.leaves) if in_place else _table(steps, states)
            self.credit = Credit(forward.tables.leaves, shares, NOTHING)
        (narrow_backward if course.narrow else sum_paths)(
            course, forward.scores, forward.begins[chosen], forward.ends[chosen], 0.0,
            forward.new_work(), forward.scales, forward.outcomes[chosen], self.tables, self.credit,
        )  # fmt: skip
        shares = self.credit.shares
        self.marginals = _normalised(logs, shares, forward.shape) if course.longest else shares


def _table(steps: int, states: int) -> Floats:
    """A new table, with spare rows after it for `_overlaid`."""
    return np.empty((steps + LANES // states + 2, states))[:steps]


def _overlaid(table: Floats) -> Floats:
    """The same memory, a little further on: a load that overlaps a fresh store would wait for it."""
    assert table.base is not None
    return table.base[len(table.base) - len(table) :]


def _normalised(logs: bool, masses: Floats, shape: tuple[int, int]) -> Floats:
    shares = np.empty(shape)
    normalise_rows(logs, masses, shares)
    return shares


def _whole(evidence: Evidence) -> tuple[Floats, Ints]:
    if evidence.steps <= evidence.span:
        return evidence.block(0, evidence.steps)
    return in_order(evidence.table())

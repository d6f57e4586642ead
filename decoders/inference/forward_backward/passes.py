"""The forward and backward passes over some sequences, in one form. `safety` says which will do."""

from collections.abc import Collection

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import scores
from decoders.inference.forward_backward.course import FRESH, LEVEL, PEAKS, Credit, Tables
from decoders.inference.forward_backward.courses import courses_of
from decoders.inference.forward_backward.masses import normalise_rows
from decoders.inference.forward_backward.narrow import narrow_backward, narrow_forward
from decoders.inference.forward_backward.recursion import sum_paths
from decoders.inference.forward_backward.step import work_cells
from decoders.simd.memory import aligned, padded
from decoders.simd.vector import LANES

NOTHING, NO_TABLE = np.empty(0), np.empty((0, 0))
NO_TABLES = Tables(NO_TABLE, NO_TABLE, NO_TABLE)
NO_CREDIT = Credit(NO_TABLE, NO_TABLE, NOTHING)
ALL = slice(None)


class Forward:
    """Sequence n has the steps from `begins[n]` up to `ends[n]`.

    `keep` names the `Tables` to record. Without any, memory does not grow with the steps.
    """

    def __init__(
        self,
        factors: Factors,
        emissions: EmissionScores,
        begins: Ints,
        ends: Ints,
        logs: bool,
        keep: Collection[str] = (),
    ) -> None:
        self.factors, self.emissions, self.logs = factors, emissions, logs
        self.begins, self.ends, self.shape = begins, ends, (emissions.steps, factors.n_states)
        self.chain = factors.durations is None
        self.scores = scores.whole(emissions, logs) if keep else None
        self.scales = np.empty(emissions.steps) if keep else NOTHING
        self.tables = self.new_tables(keep)
        self.outcomes = self.run(0.0, self.scales, self.tables)

    def run(self, floor: float, scales: Floats = NOTHING, tables: Tables = NO_TABLES) -> Floats:
        """The outcome of each sequence."""
        course, work = courses_of(self.factors).get(self.logs, False), self.new_work()
        kernel, bounds = narrow_forward if course.narrow else sum_paths, (self.begins, self.ends)
        outcomes = FRESH.repeat(len(self.begins), axis=0)
        for block in [self.scores] if self.scores else scores.blocks(self.emissions, self.logs):
            kernel(course, block, *bounds, floor, work, scales, outcomes, tables, NO_CREDIT)
        return outcomes

    @property
    def log_likelihoods(self) -> Floats:
        return self.outcomes[:, PEAKS] + self.outcomes[:, LEVEL]

    @property
    def prefixes(self) -> str:
        """The table that holds the masses of all paths up to each step, by their state there."""
        return "leaves" if self.chain else "running"

    def filtered(self) -> Floats:
        return self.normalised(getattr(self.tables, self.prefixes))

    def normalised(self, masses: Floats) -> Floats:
        shares = np.empty(self.shape)
        normalise_rows(self.logs, masses, shares)
        return shares

    def new_tables(self, keep: Collection[str]) -> Tables:
        """Each has spare rows after it, for `_overlaid`."""
        if not keep:
            return NO_TABLES
        steps, states = self.shape
        roomy = steps + LANES // states + 2, states
        return Tables._make(
            [np.empty(roomy)[:steps] if n in keep else NO_TABLE for n in Tables._fields]
        )

    def new_work(self) -> Floats:
        steps, states = self.shape
        longest = (
            0 if self.factors.durations is None else min(self.factors.durations.longest, steps)
        )
        cells = work_cells(states, longest)
        return np.full(cells, -np.inf) if self.logs else np.zeros(cells)


class Backward:
    """The pass that goes with a forward one, which kept its `leaves`, or if semi-Markov `enters`.

    Only the `chosen` sequences are run, and only their rows of `marginals` mean anything. `count`
    adds the expected counts of lengths. `in_place` lets a chain's marginals overwrite those leaves.
    """

    def __init__(
        self,
        forward: Forward,
        keep: Collection[str] = (),
        *,
        chosen: Bools | slice = ALL,
        count: bool = False,
        in_place: bool = False,
    ) -> None:
        (steps, states), kept = forward.shape, forward.tables
        assert forward.scores
        assert len(kept.leaves if forward.chain else kept.enters) == steps, "the kernel reads it"
        course = courses_of(forward.factors).get(forward.logs, True)
        if forward.chain:
            shares = _overlaid(kept.leaves) if in_place else np.empty(forward.shape)
            self.credit = Credit(kept.leaves, shares, NOTHING)
        else:
            shares = aligned(steps * padded(states), -np.inf if forward.logs else 0.0)
            counts = aligned(len(course.lengths), 0.0) if count else NOTHING
            self.credit = Credit(kept.enters, shares.reshape(steps, padded(states)), counts)
        self.forward, self.tables = forward, forward.new_tables(keep)
        (narrow_backward if course.narrow else sum_paths)(
            course, forward.scores, forward.begins[chosen], forward.ends[chosen], 0.0,
            forward.new_work(), forward.scales, forward.outcomes[chosen], self.tables, self.credit,
        )  # fmt: skip
        self.marginals = shares if forward.chain else forward.normalised(self.credit.shares)


def _overlaid(table: Floats) -> Floats:
    """The same memory, some rows further on: a load that overlaps a fresh store has to wait."""
    assert table.base is not None
    return table.base[len(table.base) - len(table) :]

"""A run of the Viterbi recursion: its tables, and its state between blocks of steps."""

from dataclasses import replace
from typing import Any

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.errors import NoPath
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.strips import MARGIN
from decoders.inference.viterbi.recursion import plan_of, sweep
from decoders.inference.viterbi.semi_markov import ring_cells
from decoders.simd.memory import on_cache_line, padded
from decoders.simd.vector import LANES

SHORT, LONG = np.dtype(np.int16), np.dtype(np.int64)
NO_TRELLIS, NO_NOTES = np.empty(0), np.empty(0, LONG)
NEVER = 2**62  # the end of a sequence that is not to be traced


class Sweep:
    """Viterbi over `steps` steps. Sequence n has those from `offsets[n]` to `offsets[n + 1]`.

    A stream that is resumed begins before the steps that are run, perhaps before step 0.
    """

    def __init__(self, factors: Factors, steps: int, offsets: Ints, trellis: bool = False) -> None:
        self.factors, self.steps, self.offsets = factors, steps, offsets
        plan, states = plan_of(factors), factors.n_states
        cells, slots, tables = MARGIN + 8 + 4 * (len(plan.strips.panels) * LANES + MARGIN), 1, 1
        if longest := plan.windows.longest:
            slots, tables = max(min(longest, steps - offsets.item(0)), 1), 2
            cells += ring_cells(states, slots)
        self.work, self.slots = np.empty(cells), slots
        self.work.fill(-np.inf)
        self.choices = np.empty(tables * (steps * states + LANES) << plan.wide, SHORT)
        self.trellis = np.empty(steps * states) if trellis else NO_TRELLIS
        self.path, self.totals = np.empty(tables * steps, LONG), np.zeros(len(offsets) - 1)
        notes = np.empty(2 * states, LONG) if longest or plan.bounds.depth else NO_NOTES
        # The fields of `kernels.viterbi.driver.Run`. A plain tuple is quicker to make.
        self._run: Any = self.work, slots, notes, self.choices, self.trellis, self.path, self.totals

    def run(
        self, emissions: EmissionScores, first: int = 0, stop: int | None = None, shift: int = 0
    ) -> None:
        """Step t of `emissions` is step t + `shift` here."""
        for step, table, rows in emissions.blocks(first, stop):
            self.run_block(table, rows, step + shift)

    def run_block(self, table: Floats, rows: Ints, first: int = 0) -> None:
        sweep(plan_of(self.factors), table, rows, first, self.offsets, self._run)

    @property
    def carry(self) -> Floats:
        """A view of all that the next step needs: P of even and odd steps, then the rings."""
        return on_cache_line(self.work)

    def carried(self) -> tuple[Floats, Floats]:
        """`carry` in its parts: P of even and of odd steps as two rows, and the rings."""
        cells, states = self.carry[MARGIN:], self.factors.n_states
        pitch = padded(states) + MARGIN
        return cells[: 2 * pitch].reshape(2, pitch)[:, :states], cells[4 * pitch :]

    def choice_tables(self) -> Array:
        """The T×Q best sources of `enter`; if semi-Markov, also the T×Q best lengths."""
        cells = self.choices.view(np.int32) if plan_of(self.factors).wide else self.choices
        tables = cells.reshape(1 if self.factors.durations is None else 2, -1)[:, :-LANES]
        return tables.reshape(len(tables), self.steps, self.factors.n_states)


def no_path(factors: Factors, emissions: EmissionScores) -> NoPath:
    """The error for a sequence that has no path, with the step at which the last one is lost."""
    return lost_at(_first_unreachable(factors, emissions), emissions.steps)


def lost_at(step: int, steps: int, first: int = 0) -> NoPath:
    """No path reaches `step`; if that is `steps`, none ends. The request begins at step `first`."""
    if step == steps:
        return NoPath(
            "No path can end at the last step. Check 'final', the tag scheme and the durations; "
            "censoring lets the recording cut a segment short.",
            path=("observations", step - 1 - first) if step > first else ("final",),
            step=step - 1,
        )
    return NoPath(
        f"No path reaches step {step}: every state is impossible there, given the steps before it. "
        "Check that observation and the constraints, or smooth the model's zeros.",
        path=("observations", step - first),
        step=step,
    )


def _first_unreachable(factors: Factors, emissions: EmissionScores) -> int:
    """Bisect for the longest prefix that has a path. Probes resume, so all cost one sweep."""
    # Its tables are laid out anew, so they are cut to the lengths that fit in the sequence.
    lengths = factors.durations and factors.durations.map(lambda table: table[:, : emissions.steps])
    lengths = lengths and replace(lengths, cut_at_end=True)
    unended = replace(factors, end=np.zeros(factors.n_states), durations=lengths)
    offsets = np.array([0, NEVER])
    probe = Sweep(unended, emissions.steps, offsets)
    reached, lost = 0, emissions.steps + 1  # the prefixes known to have a path, and to have none
    resume, saved = 0, probe.carry.copy()
    while lost - reached > 1:
        middle = (reached + lost) // 2
        probe.carry[:], offsets[1] = saved, middle
        probe.run(emissions, resume, middle - 1)
        before_last = probe.carry.copy()
        probe.run(emissions, middle - 1, middle)
        if probe.totals[0] > -np.inf:
            reached, resume, saved = middle, middle - 1, before_last
        else:
            lost = middle
    return reached

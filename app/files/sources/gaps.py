"""Gaps in a regular clock: where a sequence is cut or filled, and how its answer is made whole."""

import heapq
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from decoders import Alternative, Entities, Result, Spans
from decoders.common.arrays import Floats, Ints

LONG = 10  # A break is more than this many ticks, and this many times every recurring gap.
ALIKE = 0.05  # Gaps that differ by less than this share are one that recurs.
JITTER = 0.15  # Months, and clocks that are read late, differ from their tick by less than this.


class Stretch(NamedTuple):
    """What the model takes for a sequence: the rows from `start` to `stop` of one in the file.

    Where missing steps fill the gaps between the rows, `slots` holds the step of each row.
    """

    sequence: int
    start: int = 0
    stop: int | None = None
    slots: Ints | None = None

    def of(self, steps: Any) -> Any:
        """This stretch of a sequence's observations or labels."""
        if self.stop is None or steps is None:
            return steps
        if isinstance(steps, dict):
            return {name: self.of(part) for name, part in steps.items()}
        steps = steps[self.start : self.stop]
        if self.slots is None:
            return steps
        if isinstance(steps, np.ndarray) and steps.dtype.kind in "fi":
            filled = np.full((self.slots[-1] + 1, *steps.shape[1:]), np.nan)
            filled[self.slots] = steps
            return filled
        listed = [None] * (self.slots[-1] + 1)
        steps = steps.tolist() if isinstance(steps, np.ndarray) else steps
        for slot, step in zip(self.slots.tolist(), steps, strict=True):
            listed[slot] = step
        return listed

    def rows(self, steps: Any) -> Any:
        """For each step, the first row of the file's sequence that is not before it."""
        return self.start + (steps if self.slots is None else self.slots.searchsorted(steps))

    def step(self, row: int) -> int:
        return row - self.start if self.slots is None else int(self.slots[row - self.start])


def tick_of(changes: Floats) -> float | None:
    """The usual time from row to row, if most rows keep to it."""
    sample = changes[:: max(len(changes) // 2**16, 1)]
    if not len(sample := np.sort(sample[(sample > 0) & (sample < np.inf)])):
        return None
    tick = float(sample[(len(sample) - 1) // 2])
    keeping = np.count_nonzero(np.abs(sample - tick) <= JITTER * tick)
    return tick if keeping > 1 and 2 * keeping >= len(sample) else None


def breaks(changes: Floats, tick: float) -> Ints:
    """The rows before which the clock stood still for so long that a new sequence begins.

    `changes` holds the time since the row before. Nights and weekends recur, and so are no breaks.
    """
    gaps = np.sort(changes[changes > (1 + JITTER) * tick])
    recurring = gaps[1:][gaps[1:] <= (1 + ALIKE) * gaps[:-1]].max(initial=0)
    return np.flatnonzero((changes > LONG * tick) & (changes >= LONG * recurring))


def split(rows: Ints, bounds: Ints) -> dict[int, list[Stretch]]:
    """The stretches of each sequence that has breaks. Sequences lie between the `bounds`."""
    starts: dict[int, list[int]] = {}
    for row, sequence in zip(rows, bounds.searchsorted(rows, "right") - 1, strict=True):
        starts.setdefault(int(sequence), [0]).append(int(row - bounds[sequence]))
    return {
        i: [Stretch(i, *ends) for ends in pairwise([*own, int(bounds[i + 1] - bounds[i])])]
        for i, own in starts.items()
    }


def skipped_ticks(changes: Floats, tick: float) -> Floats:
    """How many ticks the clock leaves out before each row."""
    usual = np.append(changes[np.abs(changes - tick) <= JITTER * tick], tick).mean()  # of months
    skipped: Floats = np.fmax(np.rint(changes / usual) - 1, 0)
    return skipped


def filled(skipped: Floats, bounds: Ints) -> dict[int, list[Stretch]]:
    """The one stretch of each sequence that skips ticks."""
    slots = np.cumsum(skipped.astype(np.int64) + 1)
    return {
        i: [Stretch(i, 0, end - start, slots[start:end] - slots[start])]
        for i, (start, end) in enumerate(pairwise(bounds.tolist()))
        if slots[end - 1] - slots[start] >= end - start
    }


def whole(decoded: Sequence[tuple[Stretch, Result]], n_best: int) -> Result:
    """The result of a sequence, with a step for each of its rows, from those of its stretches."""
    stretches, results = zip(*decoded, strict=True)
    if stretches[0].stop is None:
        return decoded[0][1]
    scores = [result.score for result in results]
    joined = Result(results[0].path, sum(scores))
    for name in vars(results[0]):
        parts = [getattr(result, name) for result in results]
        if any(part is None for part in parts):
            continue
        if name in ("step_scores", "trellis"):  # They run on.
            befores = accumulate([0, *scores[:-1]])
            parts = [part + before for part, before in zip(parts, befores, strict=True)]
        if name == "alternatives":
            value: Any = _best_combinations(stretches, parts, n_best)
        else:
            value = math.prod(parts) if name == "path_probability" else _joined(stretches, parts)
        setattr(joined, name, value)
    return joined


def _joined(stretches: Sequence[Stretch], parts: Sequence[Any]) -> Any:
    pairs = list(zip(stretches, parts, strict=True))
    match parts[0]:
        case np.ndarray():
            return np.concatenate([x if at.slots is None else x[at.slots] for at, x in pairs])
        case Spans() | Entities() as first:
            moved = [
                x.columns() | {"start": at.rows(x.start), "end": at.rows(x.end)} for at, x in pairs
            ]
            columns: dict[str, Any] = {
                name: np.concatenate([each[name] for each in moved])
                for name, column in moved[0].items()
                if column is not None
            }
            kept = columns["start"] < columns["end"]  # Others lie wholly within a gap.
            columns = {name: column[kept] for name, column in columns.items()}
            if "label" in columns:
                columns["label"] = columns["label"].tolist()
            return type(first)(**columns)
        case float() | int():  # a logarithm of a probability, or a count
            return sum(parts)
        case other:
            return other


def _best_combinations(
    stretches: Sequence[Stretch], ranked: Sequence[list[Alternative]], count: int
) -> list[Alternative]:
    """Stretches are independent, so the best paths are the best sums of their own best."""
    best: list[tuple[float, tuple[Alternative, ...]]] = [(0.0, ())]
    for own in ranked:
        # The i-th so far with the j-th of these has (i + 1)(j + 1) − 1 that are no worse.
        sums = (
            (score + one.score, (*chosen, one))
            for i, (score, chosen) in enumerate(best)
            for one in own[: count // (i + 1)]
        )
        best = heapq.nlargest(count, sums, key=lambda pair: pair[0])
    return [
        Alternative(*(_joined(stretches, parts) for parts in zip(*chosen, strict=True)))
        for _, chosen in best
    ]

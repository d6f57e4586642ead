"""BED: a line for each segment, with its record, start, end and state."""

from collections.abc import Iterable
from itertools import repeat
from typing import BinaryIO

import numpy as np
import polars as pl

from app.files.sources.answers import one_word, state_names
from app.files.tables.table import inert
from decoders import Model
from decoders.common.arrays import Array, Floats, Ints
from decoders.common.stopping import may_stop

GAP = "N"
BLOCK = 2**18


class BedWriter:
    """For records that lie end to end: record i has the steps from `firsts[i]` to the next."""

    def __init__(self, stream: BinaryIO, model: Model, names: list[str], firsts: Ints) -> None:
        self.stream, self.names, self.firsts = stream, pl.Series(names), firsts
        self.states = state_names(model, lambda name: inert(one_word(name)))
        self.skips_gaps = not {GAP, GAP.lower()} & set(model.emission.symbols or ())

    def write(
        self,
        letters: Array,
        path: Array,
        cuts: Ints,
        confidence: Iterable[tuple[int, Floats]] | None,
    ) -> None:
        """A segment ends with its state, at a gap, and before each of the sorted steps `cuts`.

        `confidence` comes in blocks, each with its first step. Its mean is BED's score of 1,000.
        """
        blocks = zip(range(0, len(path), BLOCK), repeat(None)) if confidence is None else confidence
        start, total = 0, 0.0  # of the segment that is still open
        for first, values in blocks if len(path) else ():
            may_stop()
            stop = min(first + BLOCK, len(path)) if values is None else first + len(values)
            # Whether a segment ends after each step of this block.
            states, gaps = path[first : stop + 1], self._is_gap(letters[first : stop + 1])
            ends_here = np.ones(stop - first, bool)
            ends_here[: len(states) - 1] = (states[1:] != states[:-1]) | (gaps[1:] != gaps[:-1])
            ends_here[cuts[slice(*cuts.searchsorted([first, stop], "right"))] - first - 1] = True
            bounds = np.append(start, first + 1 + np.flatnonzero(ends_here))
            totals = None
            if values is not None:
                totals = np.add.reduceat(np.append(values, 0), np.maximum(bounds - first, 0))
                totals[0] += total
                total, totals = totals[-1], totals[:-1]
            self._write_lines(letters, path, bounds[:-1], bounds[1:], totals)
            start = bounds[-1]

    def _is_gap(self, letters: Array) -> Array:
        is_gap: Array = (letters | 0x20) == ord(GAP.lower())  # That bit makes it lower case.
        return is_gap & self.skips_gaps

    def _write_lines(
        self, letters: Array, path: Array, starts: Ints, ends: Ints, totals: Floats | None
    ) -> None:
        record = self.firsts.searchsorted(starts, "right") - 1
        columns = {
            "record": self.names.gather(record),
            "start": starts - self.firsts[record],
            "end": ends - self.firsts[record],
            "state": self.states.gather(path[starts]),
        }
        if totals is not None:
            columns["score"] = np.rint(1000 * totals / (ends - starts)).astype(int)
        rows = pl.DataFrame(columns).filter(~self._is_gap(letters[starts]))
        text = rows.write_csv(include_header=False, separator="\t", quote_style="never")
        self.stream.write(text.encode())

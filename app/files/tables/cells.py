"""Where a table's cells wait between being read and being written."""

import weakref
from bisect import bisect
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

import polars as pl

from decoders.common.stopping import may_stop

HELD_BYTES = 2**21
PLAIN_BYTES = 2**27  # What follows them is compressed, which is slower but takes half as much.


class Cells:
    """Blocks of rows. With `spill`, those of a long table wait in a temporary file.

    Each column of a block is stored apart, so a column that only passes through takes no memory.
    """

    def __init__(self, *, spill: bool = False) -> None:
        self.height = 0
        self._file = SpooledTemporaryFile(HELD_BYTES if spill else 0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._first_rows: list[int] = []
        # For each block's columns, and last its lines: their place and size in the file.
        self._blocks: list[list[tuple[int, int]]] = []

    @classmethod
    def of(cls, frame: pl.DataFrame, lines: pl.Series) -> "Cells":
        cells = cls()
        cells.append(frame, lines)
        return cells

    def append(self, block: pl.DataFrame, lines: pl.Series) -> None:
        """`lines` holds each row's line in its file."""
        self._blocks.append([self._store(cells) for cells in (*block, lines)])
        self._first_rows.append(self.height)
        self.height += block.height

    def column(self, column: int) -> Iterator[pl.Series]:
        """One column, a block at a time. The column −1 holds the lines."""
        return (self._fetch(*block[column]) for block in self._blocks)

    def cell(self, row: int, column: int) -> pl.Series:
        block = bisect(self._first_rows, row) - 1
        return self._fetch(*self._blocks[block][column]).slice(row - self._first_rows[block], 1)

    def blocks(self) -> Iterator[pl.DataFrame]:
        for block in self._blocks:
            yield pl.DataFrame([self._fetch(*stored) for stored in block[:-1]])

    def _store(self, cells: pl.Series) -> tuple[int, int]:
        start = self._file.seek(0, 2)
        arrow = cells.to_frame().write_ipc_stream(
            None,
            compression="lz4" if start > PLAIN_BYTES else "uncompressed",
            compat_level=pl.CompatLevel.oldest(),  # Its text takes 8 bytes a cell, and not 16.
        )
        return start, self._file.write(arrow.getbuffer())

    def _fetch(self, start: int, size: int) -> pl.Series:
        may_stop()
        self._file.seek(start)
        return pl.read_ipc_stream(self._file.read(size)).to_series()

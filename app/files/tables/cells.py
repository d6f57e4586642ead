"""Where a table's cells wait between being read and being written."""

import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from decoders.common.stopping import may_stop

HELD_CELLS = 2**17


class Cells:
    """Blocks of rows. With `spill`, all but the first few wait in a temporary file.

    Each column of a block is stored apart, so a column that only passes through takes no memory.
    """

    def __init__(self, *, spill: bool = False) -> None:
        self.height = 0
        self._spill = spill
        self._file: IO[bytes] | None = None
        # For each block's columns, and last its lines: the cells, or their place in the file.
        self._blocks: list[list[pl.Series | tuple[int, int]]] = []

    @classmethod
    def of(cls, frame: pl.DataFrame, lines: pl.Series) -> "Cells":
        cells = cls()
        cells.append(frame, lines)
        return cells

    def append(self, block: pl.DataFrame, lines: pl.Series) -> None:
        """`lines` holds each row's line in its file."""
        spills = self._spill and self.height * block.width > HELD_CELLS
        self._blocks.append([self._store(x) if spills else x for x in (*block, lines)])
        self.height += block.height

    def column(self, column: int) -> Iterator[pl.Series]:
        """One column, a block at a time."""
        for block in self._blocks:
            may_stop()
            yield self._fetch(block[column])

    def lines(self) -> pl.Series:
        return pl.concat(self.column(-1))

    def blocks(self) -> Iterator[pl.DataFrame]:
        for block in self._blocks:
            may_stop()
            yield pl.DataFrame([self._fetch(stored) for stored in block[:-1]])

    def _store(self, cells: pl.Series) -> tuple[int, int]:
        if self._file is None:
            self._file = TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        data = cells.to_frame().write_ipc_stream(None, compression="lz4").getvalue()
        return self._file.seek(0, 2), self._file.write(data)

    def _fetch(self, stored: pl.Series | tuple[int, int]) -> pl.Series:
        if isinstance(stored, pl.Series):
            return stored
        assert self._file
        self._file.seek(stored[0])
        return pl.read_ipc_stream(self._file.read(stored[1])).to_series()

"""A spreadsheet's row of totals, which would pass for a step."""

import re

import numpy as np

from app.files.tables.table import Table
from decoders.common.arrays import Array
from decoders.common.clocks import SAMPLE_ROWS

SUMMARY = r"(?i)^((grand |sub)?totals?\b|(sum|average|avg|mean)\W*$)"
SUMMED = "marks a summary, which is no step; remove the row"
FOOTER_ROWS = 4


def refuse_totals(table: Table, column: int, numbers: Array) -> None:
    """Among the first row and the last few, one is told by its name, or by dwarfing the others.

    `numbers` are those of the `column`.
    """
    for row in [*range(1, len(numbers))[-FOOTER_ROWS:], 0]:
        others = numbers[:row] if row else numbers[1:]
        name = table.cell(row, 0)
        named = re.match(SUMMARY, name) and (table.sample(0) == name).sum() < 2
        dwarfs = (
            0 < np.fmax.reduce(np.fabs(others[:SAMPLE_ROWS]), initial=0) < abs(numbers[row] / 4)
        )
        if named or dwarfs:
            known = np.isfinite(others)
            with np.errstate(over="ignore", invalid="ignore"):
                total = others.sum(dtype=float, where=known)
            if named and np.isclose(numbers[row], [total, total / max(known.sum(), 1)], 0.01).any():
                raise table.error(row, 0, SUMMED)
            if dwarfs and np.isclose(numbers[row], total, 1e-3, 0):
                raise table.error(row, column, "is the sum of the other rows; remove the row")

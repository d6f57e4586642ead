"""The rows around a spreadsheet's data that would pass for steps: totals, units, footnotes."""

import re

import numpy as np
import polars as pl

from app.files.tables.dates import BARE_CLOCK
from app.files.tables.headers import is_word
from app.files.tables.numbers import are_figures, mostly
from app.files.tables.table import Table
from decoders.common.arrays import Array
from decoders.common.clocks import SAMPLE_ROWS, date_forms

SUMMARY = r"(?i)^((grand |sub)?totals?\b|(sum|average|avg|mean)\W*$)"
SUMMED = "marks a summary, which is no step; remove the row"
FOOTER_ROWS = 4


def refuse_remarks(table: Table) -> None:
    """A first or last row that holds only words in its first cell may be units or a footnote."""
    others = range(1, len(table.header))
    for row in sorted({0, len(table) - 1}):
        if any(table.cell(row, column) for column in others) or not _is_label(table, row):
            continue
        if not any(2 * len(table.sample(i)) >= min(len(table), SAMPLE_ROWS) for i in others):
            continue  # Most rows are as empty.
        if mostly(are_figures(table.sample(0))) and table.dialect.bad_rows == "error":
            raise table.error(row, 0, "stands alone, as units or a footnote do; remove the row")
        said = "holds only its first cell, and counts as a step; remove it if it is a remark"
        table.file.note(said, table.lines[row])


def refuse_totals(table: Table, column: int, numbers: Array) -> None:
    """Among the first row and the last few, one is told by its name, or by dwarfing the others.

    `numbers` are those of the `column`.
    """
    for row in [*range(1, len(numbers))[-FOOTER_ROWS:], 0]:
        others = numbers[:row] if row else numbers[1:]
        name = table.cell(row, 0)
        named = re.match(SUMMARY, name) and _is_label(table, row)
        dwarfs = (
            0 < np.fmax.reduce(np.fabs(others[:SAMPLE_ROWS]), initial=0) < abs(numbers[row] / 4)
        )
        if not (named or dwarfs):
            continue
        known = np.isfinite(others)
        with np.errstate(over="ignore", invalid="ignore"):
            total = others.sum(dtype=float, where=known)
        mean = total / max(known.sum(), 1)
        if named and np.isclose(numbers[row], [total, mean], 0.01).any():
            raise table.error(row, 0, f"{SUMMED}, or rename it if it is one")
        if dwarfs and np.isclose(numbers[row], total, 1e-3, 0):
            # A burst of counts may be that sum by chance, so its first cell must stand out too.
            labels = table.sample(0)
            orderly = mostly(are_figures(labels)) or mostly(labels.is_duplicated())
            if not name or (orderly and _is_label(table, row)):
                raise table.error(row, column, "is the sum of the other rows; remove the row")
            said = "is the sum of the other rows, and counts as a step; remove it if it is a total"
            table.file.note(said, table.lines[row])


def _is_label(table: Table, row: int) -> bool:
    """Whether a row begins with words that are no time, and with which no other row begins."""
    name = table.cell(row, 0)
    timed = date_forms(name) or re.match(BARE_CLOCK, name)
    if timed or not is_word(name) or table.is_missing(pl.Series([name])).item():
        return False
    words = re.sub("[0-9]", "", name)  # S9 and S10 are of one sort.
    return table.each(0, lambda cells: cells.str.replace_all("[0-9]", "") == words).sum() == 1

"""Finds the names of a table's columns among its first rows, below any title and notes."""

import re
from collections import Counter
from typing import NamedTuple

MISSING = ("na", "n/a", "#n/a", "nan", "null")
HEAD_ROWS = 50  # the rows, not counting blank ones, among which the header is looked for


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


class NoHeader(Exception):
    """The row that should hold the names holds figures."""

    def __init__(self, row: Row) -> None:
        self.line = row.first_line


def find_header(rows: list[Row]) -> Row:
    """The names, and the lines that the header takes. `rows` holds no blank ones."""
    if levels := _levels(rows):
        return levels
    at = _position(rows)
    below = rows[at + 1 : at + 2]
    if _is_data(rows[at], below):
        raise NoHeader(rows[at])
    ruled = below and is_rule(below[0])
    return rows[at]._replace(last_line=below[0].last_line) if ruled else rows[at]


def is_rule(row: Row) -> bool:
    """Whether it is a line of dashes, as is drawn below a header."""
    return bool(re.fullmatch(r"([-=]{3}[-=]*+\s*)+", " ".join(row.cells).strip()))


def is_figure(cell: str) -> bool:
    """Whether it looks like a number or a date."""
    return bool(re.fullmatch(r"\s*[-+]?\.?\d[\d\WeETZ]*", cell))


def _position(rows: list[Row]) -> int:
    filled = [{i for i, cell in enumerate(row.cells) if cell.strip()} for row in rows]
    usage = Counter(column for columns in filled for column in columns)
    # The first column may have no name: data frames leave their index so.
    needed = {column for column, count in usage.items() if column and 2 * count > len(rows)}
    at = next((i for i, columns in enumerate(filled) if columns >= needed), 0)
    if at and at + 1 < len(rows) and len(rows[at - 1].cells) == len(rows[at].cells) > 1:
        pairs = list(zip(*(map(is_figure, row.cells) for row in rows[at : at + 2]), strict=False))
        if (True, True) in pairs and (False, True) not in pairs:
            at -= 1  # That row is data, so the header has a gap.

    # Notes may be as wide as the table. Then a blank row and words above figures mark its start.
    for i in range(at + 1, len(rows) - 1):
        above, row, below = rows[i - 1 : i + 2]
        if is_figure(above.cells[0]):
            break
        words = not any(is_figure(x) or x.strip().lower() in MISSING for x in row.cells)
        apart = row.first_line > above.last_line + 1
        if apart and words and filled[i] >= needed and any(map(is_figure, below.cells)):
            return i
    return at


def _levels(rows: list[Row]) -> Row | None:
    """pandas writes a row for each level of its columns, and then one that names the index."""
    depth = next((i for i, row in enumerate(rows) if is_figure(row.cells[0])), 0)
    if not 3 <= depth <= 5 or len({len(row.cells) for row in rows[: depth + 1]}) > 1:
        return None
    *levels, index = (row.cells for row in rows[:depth])
    full = all(cell.strip() for level in levels for cell in level[1:])
    if not full or not index[1:] or any(index[1:]) or any(map(is_figure, levels[0])):
        return None
    # As many levels are joined as it takes to tell the columns apart.
    for count in range(1, depth):
        names = [" ".join(parts) for parts in zip(*levels[:count], strict=True)][1:]
        if len(set(names)) == len(names):
            break
    return Row(rows[0].first_line, rows[depth - 1].last_line, [index[0], *names])


def _is_data(row: Row, below: list[Row]) -> bool:
    """Names may be figures too: 0, 1, 2 from a data frame, or a run of years or wavelengths."""
    names = [cell.strip() for cell in row.cells if cell.strip()]
    figures = list(filter(is_figure, names))
    if not figures or (len(names) > 1 and figures == [str(i) for i in range(len(figures))]):
        return False
    alike = any([*map(is_figure, row.cells)] == [*map(is_figure, x.cells)] for x in below)
    a_run = len(figures) > 1 and all(figure.isdecimal() for figure in figures)
    return figures == names or (alike and not a_run)

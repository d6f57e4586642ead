"""Finds the names of a table's columns among its first rows, below any title and notes."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null")
HEAD_ROWS = 200  # the rows, not counting blank ones, among which the header is looked for
FRACTION = re.compile(r"\d[.,]\d")


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


class NoHeader(Exception):
    """The row that should hold the names holds figures."""

    cause = (
        "holds figures in place of column names; add a header, or give the names with --header "
        "(or if they are names, put a letter before each)"
    )

    def __init__(self, row: Row) -> None:
        self.line = row.first_line


def find_header(rows: list[Row]) -> Row:
    """The names, and the lines that the header takes. `rows` holds no blank ones."""
    if levels := _levels(rows):
        return levels
    at = _position(rows)
    header, below = rows[at], rows[at + 1 : at + 11]
    if _is_data(header, below):
        raise NoHeader(header)
    # Dashes that recur among the rows are a symbol, or mark a missing value.
    if below and is_rule(below[0]) and not any(map(is_rule, rows[at + 2 : -1])):
        header = header._replace(last_line=below[0].last_line)
    first, *others = header.cells  # NumPy writes the header as a comment.
    if first == "#" and len(others) == len(rows[-1].cells):
        return header._replace(cells=others)
    return header


def is_table(rows: list[Row], numeric: int) -> bool:
    """Whether rows that were cut at white space are a table's columns, and not just words.

    It takes so many `numeric` columns to prove that.
    """
    rows = [row for row in rows if not row.cells[0].startswith(("#", "-DOCSTART-"))]
    if len(_usual(rows, str.strip)) < 2:
        return False
    named = any(row.cells[1:] and not _where(row, is_figure) for row in rows[:10])
    bare = all(_is_value(cell) for row in rows for cell in row.cells)
    proven = named and len(_usual(rows, is_figure)) >= numeric
    return any(map(is_rule, rows[:3])) or bare or proven


def is_rule(row: Row) -> bool:
    """Whether it is a line of dashes, as is drawn below a header."""
    text = " ".join(row.cells)
    return bool(re.fullmatch(r"[-=+:\s]+", text) and re.search("[-=]{3}", text))


def is_figure(cell: str) -> bool:
    """Whether it looks like a number or a date."""
    return bool(re.fullmatch(r"\s*[-+]?\.?\d[\d\WeETZ]*", cell))


def is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not _is_value(cell)


def _is_value(cell: str) -> bool:
    return is_figure(cell) or cell.strip().lower() in MISSING


def _where(row: Row, test: Callable[[str], object]) -> set[int]:
    return {column for column, cell in enumerate(row.cells) if test(cell)}


def _usual(rows: list[Row], test: Callable[[str], object]) -> set[int]:
    """The columns in which most cells pass the test. The first half of the rows may be notes."""
    rows = [row for row in rows if not row.cells[0].startswith("#")] or rows
    body = rows[len(rows) // 2 :]
    passes = Counter(column for row in body for column in _where(row, test))
    return {column for column, count in passes.items() if 2 * count > len(body)}


def _position(rows: list[Row]) -> int:
    numeric = _usual(rows, is_figure)
    # The first column may have no name: data frames leave their index so.
    needed = _usual(rows if numeric else rows[:10], str.strip) - {0}
    full = (i for i, row in enumerate(rows) if _where(row, str.strip) >= needed)
    at, *others = [i for i in full if not is_rule(rows[i])] or [0]

    def is_step(row: Row) -> bool:
        return bool(numeric and row.cells[0].strip()) and not _where(row, is_word) & numeric

    # Where the header lacks a name, the first full row is data.
    while at and rows[at - 1].cells[1:] and is_step(rows[at]):
        at -= 1

    # Notes may be as wide as the table. The names are then the last words that stand apart from
    # them, above the first figures.
    for i in others:
        above, row = rows[i - 1 : i + 1]
        if is_figure(above.cells[0]) or _where(row, is_figure) >= numeric:
            break
        comments = all(each.cells[0].startswith("#") for each in (rows[at], above))
        noted = comments or len(above.cells) != len(row.cells)
        apart = row.first_line > above.last_line + 1 or (noted and not is_rule(above))
        if apart and _where(row, is_word) >= numeric - {0} and not _where(row, is_figure):
            at = i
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
    """Names may be figures too: 0, 1, 2 from a data frame, years, depths or wavelengths."""
    names = [cell.strip() for cell in row.cells if cell.strip()]
    figures = list(filter(is_figure, names))
    if not figures or (len(row.cells) > 1 and figures == [str(i) for i in range(len(figures))]):
        return False
    alike = any(_where(row, _is_value) == _where(other, _is_value) for other in below[:1])
    whole = [int(figure) for figure in figures if figure.isdecimal() and len(figure) < 10]
    if len(set(whole)) == len(figures) > 1:
        adjacent = max(whole) - min(whole) < len(whole)
        columns = _where(row, is_figure)
        above_fractions = all(_where(other, FRACTION.search) & columns for other in below)
        rising = whole == sorted(whole) and (whole[0] >= 100 or adjacent or above_fractions)
        years = adjacent and min(whole) >= 1800
        alike = alike and not (rising or years)
    return alike or all(map(_is_value, names))

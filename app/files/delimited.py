"""CSV and its kin, as spreadsheets and people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import BinaryIO, NamedTuple

import polars as pl

from app.files.access import BadFile, File
from app.files.options import Dialect
from app.files.table import MISSING, Table, inert
from decoders.errors import InvalidRequest

SEPARATORS = "\t;,"  # On a tie the earlier wins, since commas also stand inside numbers.
QUOTING = 'put the cell in quotes, and write "" for a quotation mark in it'
SAMPLE_ROWS = 50
SAMPLE_CHARACTERS = 2**20


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def read_table(file: File, dialect: Dialect) -> Table:
    text = file.text(dialect.encoding)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise file.error("holds a NUL character; if this is text, name its --encoding", line)
    separator = _separator(text, dialect)
    if dialect.header:
        header, skipped = dialect.header.split(","), 0
    else:
        _, skipped, header = _header(file, _sample(text, separator))
    text = "".join(text.split("\n", skipped)[skipped:]).rstrip("\n ")

    positions = separator.join(map(str, range(len(header))))
    try:
        cells = pl.read_csv(
            f"{positions}\n{text}".encode(), separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        raise _fault(file, text, separator, len(header), skipped) from None

    lines = pl.int_range(skipped + 1, skipped + 1 + pl.len(), dtype=pl.UInt32)
    if '"' in text:  # Only a quoted cell can run over several lines.
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        lines += breaks.cum_sum() - breaks
    dialect = replace(dialect, separator=separator)
    table = Table(file, dialect, header, cells, cells.select(lines).to_series())
    if len(header) > 1:  # In a single column, a blank row is an empty cell.
        filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        table = table if filled.all(ignore_nulls=False) else table.take(filled.arg_true())
    if table.cells.is_empty():
        raise file.error("has no rows below its header")
    _refuse_short_rows(table, text, skipped)
    if separator == "\t" and '"' in text:  # Many programs write tabs without quoting anything.
        for column, texts in enumerate(table.cells):
            swallowed = texts.str.contains("\n") & texts.str.contains("\t")
            table.refuse(swallowed, column, f"runs over several rows; {QUOTING}")
    return table


def write_table(stream: BinaryIO, header: list[str], cells: pl.DataFrame, dialect: Dialect) -> None:
    separator = dialect.separator or ","
    names = pl.DataFrame([[name or None for name in header]], orient="row")
    for part in (names, *cells.iter_slices(2**16)):
        rows = part.write_csv(
            include_header=False,
            separator=separator,
            decimal_comma=dialect.decimal == "," or (separator == ";" and not dialect.decimal),
            float_precision=6,
            datetime_format="%Y-%m-%dT%H:%M:%S%.f",
        )
        stream.write(rows.encode())


def new_name(name: str, table: Table) -> str:
    """A name for a column that we add, which no column of the table has yet."""
    return new_name(f"decoded_{name}", table) if table.matches(name) else inert(name)


def _rows(text: str, separator: str, *, strict: bool = False) -> Iterator[Row]:
    """The standard library's reading: too slow for whole files, but it counts lines."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=strict)
    first = 1
    try:
        for cells in reader:
            yield Row(first, reader.line_num, cells)
            first = reader.line_num + 1
    except csv.Error:
        yield Row(first, first, ['"'])


def _sample(text: str, separator: str) -> list[Row]:
    """The first rows that are not blank."""
    rows = _rows(text[:SAMPLE_CHARACTERS], separator)
    return list(islice((row for row in rows if "".join(row.cells).strip()), SAMPLE_ROWS))


def _separator(text: str, dialect: Dialect) -> str:
    """The one that cuts the most rows into equally many cells."""
    if given := dialect.separator:
        if not re.fullmatch(r"\\t|\t|(?!\w)[ !#-~]", given):
            raise InvalidRequest("--separator must be one punctuation mark, a space or a tab")
        return given.replace(r"\t", "\t")

    def agreeing(separator: str) -> int:
        widths = Counter(len(row.cells) for row in _sample(text, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(SEPARATORS, key=agreeing)
    return best if agreeing(best) else ","


def _header(file: File, rows: list[Row]) -> Row:
    """The row of names, below any title and notes."""
    if not rows:
        raise file.error("is empty")
    filled = [{i for i, cell in enumerate(row.cells) if cell.strip()} for row in rows]
    usage = Counter(column for columns in filled for column in columns)
    # The first column may have no name: data frames leave their index so.
    needed = {column for column, count in usage.items() if column and 2 * count > len(rows)}
    at = next((i for i, columns in enumerate(filled) if columns >= needed), 0)
    if at and at + 1 < len(rows) and len(rows[at - 1].cells) == len(rows[at].cells) > 1:
        pairs = list(zip(*(map(_is_figure, row.cells) for row in rows[at : at + 2]), strict=False))
        if (True, True) in pairs and (False, True) not in pairs:
            at -= 1  # That row is data, so the header has a gap.

    # Notes may be as wide as the table. Then a blank row and words above figures mark its start.
    for i in range(at + 1, len(rows) - 1):
        above, row, below = rows[i - 1 : i + 2]
        if _is_figure(above.cells[0]):
            break
        words = not any(_is_figure(x) or x.strip().lower() in MISSING for x in row.cells)
        apart = row.first_line > above.last_line + 1
        if apart and words and filled[i] >= needed and any(map(_is_figure, below.cells)):
            return row

    if _is_data(rows[at], rows[at + 1 : at + 2]):
        advice = "add a header, or give the names with --header"
        if at:
            advice += "; for one column with decimal commas, give --separator ';'"
        raise file.error(f"holds figures in place of column names; {advice}", rows[at].first_line)
    return rows[at]


def _is_data(row: Row, below: list[Row]) -> bool:
    """Names may be figures too: 0, 1, 2 from a data frame, or a run of years or wavelengths."""
    names = [cell.strip() for cell in row.cells if cell.strip()]
    figures = list(filter(_is_figure, names))
    if not figures or (len(names) > 1 and figures == [str(i) for i in range(len(figures))]):
        return False
    alike = any([*map(_is_figure, row.cells)] == [*map(_is_figure, x.cells)] for x in below)
    a_run = len(figures) > 1 and all(figure.isdecimal() for figure in figures)
    return figures == names or (alike and not a_run)


def _is_figure(cell: str) -> bool:
    """Whether it looks like a number or a date."""
    return bool(re.fullmatch(r"\s*[-+]?\.?\d[\d\WeETZ]*", cell))


def _refuse_short_rows(table: Table, text: str, skipped: int) -> None:
    """Polars fills them up, so a footnote or a line cut short would pass for a missing step."""
    last = max((i for i, name in enumerate(table.header) if name.strip()), default=0)
    suspects = table.lines.filter(table.cells.to_series(last).is_null())
    if last and len(suspects):
        lines = pl.Series([text]).str.split("\n").explode().gather(suspects - skipped - 1)
        cuts = lines.str.count_matches(table.dialect.separator or ",", literal=True)
        short = (cuts < last) & (lines.str.count_matches('"') % 2 == 0)
        for row in short.arg_true().head(1):
            cause = f"has only {cuts[row] + 1} of the header's {last + 1} cells"
            raise table.file.error(f"{cause}; remove the line, or add separators", suspects[row])


def _fault(file: File, text: str, separator: str, width: int, skipped: int) -> BadFile:
    """Find the line that Polars could not read, which it does not tell."""
    lines = text.split("\n")
    for first, last, cells in _rows(text, separator, strict=True):
        if len(cells) > width:
            cause = f"has {len(cells)} cells and the header {width}; quote any cell that holds "
            return file.error(cause + repr(separator), skipped + first)
        if cells == ['"'] or "".join(lines[first - 1 : last]).count('"') % 2:
            return file.error(f"has a stray quotation mark; {QUOTING}", skipped + first)
    return file.error("has quotation marks that do not pair up as in CSV")

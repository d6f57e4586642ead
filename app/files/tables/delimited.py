"""CSV and its kin, as spreadsheets and people save them. A file is read a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from app.files.access import PIECE, File
from app.files.options import Dialect, Mark
from app.files.tables.cells import Cells
from app.files.tables.headers import HEAD_ROWS, NoHeader, Row, find_header, is_rule, is_table
from app.files.tables.loading import LEAST_ROWS, block_rows
from app.files.tables.table import Table, likewise, rows_of_data, settle_rows
from decoders.common.cost import Cost
from decoders.errors import InvalidRequest

SEPARATORS = "\t;,"  # On a tie the earlier wins, since commas also stand inside numbers.
QUOTING = 'put the cell in quotes, and write "" for a quotation mark in it'
HEAD_CHARACTERS = 2**18
LEAST_BLOCKS = 32  # A block in hand takes ten times the memory of its text.
FRACTION = r"\s*[-+]?\d+([.,])(\d\d?|\d{4,})\s*"  # whose mark cannot part thousands


def read_delimited(file: File, dialect: Dialect) -> Table:
    head = next(file.pieces(dialect.encoding, HEAD_CHARACTERS), "")
    _refuse_nul(file, head, 0)
    row_size = len(head) // (head.count("\n") + 1) + 1
    head = "\n".join(head.split("\n", 10 * HEAD_ROWS)[: 10 * HEAD_ROWS])
    separator = _separator(file, head, dialect)
    aligned = _is_aligned(head, separator)
    rows = _first_rows(_closed_up(head, separator) if aligned else head, separator)
    if dialect.header:
        header = Row(0, 0, dialect.header.split(","))
    else:
        header = _header(file, rows, separator)

    skipped = header.last_line
    reader = BlockReader(file, replace(dialect, separator=separator), header.cells, skipped)
    share = max(file.size // LEAST_BLOCKS, row_size * LEAST_ROWS)
    size = min(row_size * block_rows(len(header.cells)), share, 8 * PIECE)
    for text in _blocks(file.pieces(dialect.encoding, size, skip=skipped)):
        reader.read(_closed_up(text, separator) if aligned else text)
    if aligned and reader.short and dialect.cure != "skip":
        cause = "has too few cells, and the spacing does not tell which is empty; write NA there"
        raise file.error(cause, min(reader.short))
    uncut = len(header.cells) == 1 and re.search(r"[^\w()]", header.cells[0].strip())
    doubt = "; if that is several columns, give their --separator" if uncut else ""
    return replace(reader.table(), usual_mark=_decimal_mark(rows, separator), doubt=doubt)


class BlockReader:
    """Parses the blocks of text below a header, and checks the shape of their rows."""

    def __init__(self, file: File, dialect: Dialect, header: list[str], skipped: int) -> None:
        self.file, self.dialect, self.header = file, dialect, header
        self.separator = dialect.separator or ","
        self.cells = Cells(spill=file.limit is None)
        self.done = skipped  # the lines before the next block
        self.longest = 0  # the characters of the longest block so far
        self.short: dict[int, int] = {}  # for the line of each short row, its number of cells
        self.long: dict[int, int] = {}

    def read(self, text: str) -> None:
        _refuse_nul(self.file, text, self.done)
        count = text.count("\n")
        cells = (count + 1) * len(self.header)
        # The text is kept as cells and again in the answer. Only the longest block is in hand.
        growth, self.longest = max(len(text) - self.longest, 0), max(len(text), self.longest)
        size = (4 if text.isascii() else 16) * len(text) + 16 * growth + 32 * cells
        self.file.admit(Cost(50 * len(text) + 500 * cells, size))
        try:
            block = self._parsed(text)
        except pl.exceptions.PolarsError:
            block = self._parsed_without_long_rows(text)

        first = self.done + 1
        lines = pl.int_range(first, first + len(block), dtype=pl.UInt32, eager=True)
        if '"' in text:  # Only a quoted cell can run over several lines.
            feeds = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            lines += block.select(feeds.cum_sum() - feeds).to_series()
        block, lines = rows_of_data(self.file, self.header, block, lines)
        if (short := self._short_rows(block, lines, text)) and self.dialect.cure == "skip":
            kept = ~lines.is_in(list(short))
            block, lines = block.filter(kept), lines.filter(kept)
        self.short |= short
        if self.separator == "\t" and '"' in text:  # Many programs write tabs and quote nothing.
            part = Table(self.file, self.dialect, self.header, Cells.of(block, lines))
            for column, texts in enumerate(block):
                swallowed = texts.str.contains("\n") & texts.str.contains("\t")
                part.refuse(swallowed, column, f"runs over several rows; {QUOTING}")
        self.cells.append(block, lines)
        self.done += count

    def table(self) -> Table:
        width = len(self.header)
        if self.long:
            lines = pl.Series(list(self.long))
            cause = f"has {self.long[lines[0]]} cells and the header {width}"
            if self.dialect.cure != "skip" or not self.cells.height:
                advice = f"quote any cell that holds {self.separator!r}"
                raise self.file.error(f"{cause}{likewise(self.file, lines)}; {advice}", lines[0])
            settle_rows(self.file, self.dialect, lines, cause)
        if self.short:
            lines = pl.Series(list(self.short))
            cause = f"has only {self.short[lines[0]]} of the header's {self._named_width} cells"
            if len(lines) >= self.cells.height + len(lines) * (self.dialect.cure == "skip"):
                option = "--header" if self.dialect.header else "--separator"
                raise self.file.error(f"{cause}, as has every row; check {option}", lines[0])
            settle_rows(self.file, self.dialect, lines, cause)
        if not self.cells.height:
            raise self.file.error("has no rows below its header")
        return Table(self.file, self.dialect, self.header, self.cells)

    @property
    def _named_width(self) -> int:
        return max((i + 1 for i, name in enumerate(self.header) if name.strip()), default=1)

    def _parsed(self, text: str) -> pl.DataFrame:
        positions = self.separator.join(map(str, range(len(self.header))))
        data = f"{positions}\n{text}".encode()
        return pl.read_csv(data, separator=self.separator, infer_schema=False)

    def _parsed_without_long_rows(self, text: str) -> pl.DataFrame:
        """Polars does not tell which lines it cannot read, so they are looked for."""
        lines = text.split("\n")
        for first, last, cells in _rows(text, self.separator, strict=True):
            if len(cells) > len(self.header):
                self.long[self.done + first] = len(cells)
                lines[first - 1 : last] = [""] * (last - first + 1)
            elif cells == ['"'] or "".join(lines[first - 1 : last]).count('"') % 2:
                raise self.file.error(f"has a stray quotation mark; {QUOTING}", self.done + first)
        try:
            return self._parsed("\n".join(lines))
        except pl.exceptions.PolarsError:
            raise self.file.error("has quotation marks that do not pair up as in CSV") from None

    def _short_rows(self, block: pl.DataFrame, lines: pl.Series, text: str) -> dict[int, int]:
        """Polars fills them up, so a footnote or a line cut short would pass for a missing step."""
        width = self._named_width
        suspects = lines.filter(block.to_series(width - 1).is_null())
        if width == 1 or suspects.is_empty():
            return {}
        written = pl.Series([text]).str.split("\n").explode().gather(suspects - self.done - 1)
        cells = written.str.count_matches(self.separator, literal=True) + 1
        short = (cells < width) & (written.str.count_matches('"') % 2 == 0)
        return dict(zip(suspects.filter(short), cells.filter(short), strict=True))


def _blocks(pieces: Iterable[str]) -> Iterator[str]:
    """Whole rows: no block ends inside quotes. The blank lines at the file's end are dropped."""
    held: list[str] = []
    in_quotes = False
    for piece in pieces:
        in_quotes ^= '"' in piece and piece.count('"') % 2 == 1
        filled = len(piece.rstrip("\n "))
        if in_quotes or not filled:
            held.append(piece)
        else:
            end = piece.find("\n", filled) + 1 or len(piece)
            yield "".join([*held, piece[:end]])
            held = [piece[end:]]
    if in_quotes:
        yield "".join(held)


def _refuse_nul(file: File, text: str, lines_before: int) -> None:
    if "\0" in text:
        line = lines_before + text.count("\n", 0, text.index("\0")) + 1
        raise file.error("holds a NUL character; if this is text, name its --encoding", line)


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


def _first_rows(text: str, separator: str) -> list[Row]:
    """The first rows that are not blank."""
    rows = _rows(text, separator)
    return list(islice((row for row in rows if "".join(row.cells).strip()), HEAD_ROWS))


def _separator(file: File, head: str, dialect: Dialect) -> str:
    """The one that cuts the most rows into equally many cells."""
    if given := dialect.separator:
        if not re.fullmatch(r"\\t|\t|(?!\w)[ !#-~]", given):
            raise InvalidRequest("--separator must be one punctuation mark, a space or a tab")
        return given.replace(r"\t", "\t")

    def agreeing(separator: str) -> int:
        widths = Counter(len(row.cells) for row in _first_rows(head, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(SEPARATORS, key=agreeing)
    seldom = 2 * agreeing(best) <= len(_first_rows(head, best))
    # Where the name promises another separator, `Stage 2` or `12 mm` is one cell.
    numeric = 2 if re.search(r"(?i)\.[ct]sv\b", file.name) else 1
    if seldom and not re.search(r"[\t|]", head) and is_spaced(head, numeric):
        return " "
    return best if agreeing(best) else ","


def is_spaced(head: str, numeric: int = 1) -> bool:
    """Whether it begins as a table with white space between its columns."""
    lines = filter(None, map(str.split, head.split("\n", HEAD_ROWS)[:HEAD_ROWS]))
    return is_table([Row(0, 0, cells) for cells in lines], numeric)


def _decimal_mark(rows: list[Row], separator: str) -> Mark:
    """The one that the first rows prove. Else it is a comma only beside semicolons."""
    cells = (cell for row in rows[-20:] for cell in row.cells)
    marks = {found[1] for cell in cells if (found := re.fullmatch(FRACTION, cell))}
    proven = len(marks) == 1 and separator != ","
    return "," if ("," in marks if proven else separator == ";") else "."


def _is_aligned(head: str, separator: str) -> bool:
    """Whether runs of tabs or spaces line the columns up, and so stand for no empty cells."""
    if not separator.isspace():
        return False
    rows = _first_rows(head, separator)
    filled = {sum(bool(cell.strip()) for cell in row.cells) for row in rows}
    ragged = any(len(row.cells) > len(rows[0].cells) for row in rows)
    if separator == " ":
        return len(filled) == 1 or len({len(row.cells) for row in rows}) > 1
    return ragged and (len(filled) == 1 or any(map(is_rule, rows[:2])))


def _closed_up(text: str, separator: str) -> str:
    """With one separator for each run, none at the ends of a line, and no long rule."""
    lines = pl.Series([text]).str.replace_all(rf" *{separator}[ {separator}]*", separator)
    closed: str = lines.str.replace_all(r"(?m)^[ \t]+|[ \t]+$|^[-=]{4,}$", "").item()
    return closed


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _header(file: File, rows: list[Row], separator: str) -> Row:
    if not rows:
        raise file.error("is empty")
    try:
        header = find_header(rows)
    except NoHeader as fault:
        advice = "; for one column with decimal commas, give --separator ';'"
        one_column = separator == "," and len(rows[0].cells) == 1 < len(rows[-1].cells)
        raise file.error(fault.cause + advice * one_column, fault.line) from None
    below = [row.cells for row in rows if row.first_line > header.last_line]
    if {len(cells) for cells in below} == {len(header.cells) + 1}:
        if not any(cells[-1] for cells in below):  # Each row ends in a separator.
            header.cells.append("")
        elif separator.isspace() and _counts_up([cells[0] for cells in below]):  # as R writes
            header.cells.insert(0, "")
    return header

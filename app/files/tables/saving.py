"""Writes blocks of rows as CSV, Parquet, Arrow or Excel."""

import io
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any, BinaryIO

import polars as pl

from app.files.options import Dialect
from app.files.tables.table import FORMULA, SIGNED_NUMBER, Table, as_text, inert, loose, stripped
from decoders.common.cost import Cost
from decoders.common.stopping import may_stop
from decoders.errors import TooLarge

TYPED = ("parquet", "arrow", "xlsx")
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1
SHEET_CELL = Cost(operations=100_000, bytes=600)  # to write one
EXACT_INTEGERS = 10**15  # A spreadsheet keeps fifteen digits.


def write_table(
    stream: BinaryIO,
    format: str,
    header: list[str],
    blocks: Iterable[pl.DataFrame],
    dialect: Dialect | None = None,
) -> None:
    """`format` is one of `TYPED`, "csv" or "tsv", or "table" for text in the given `dialect`."""
    if format == "xlsx":
        _write_workbook(stream, header, blocks)
    elif format in TYPED:
        _write_columns(stream, format, header, iter(blocks))
    else:
        plain = Dialect(separator="\t" if format == "tsv" else ",")
        _write_text(stream, header, blocks, dialect if dialect and format == "table" else plain)


def passed_through(table: Table, format: str) -> tuple[list[str], Iterator[pl.DataFrame]]:
    """A table's own header and cells, as an answer in this format holds them."""
    header, blocks, is_text = table.header, table.cells.blocks(), bool(table.dialect.separator)
    if is_text and format in TYPED:
        types = [_number_type(table, column) for column in range(len(header))]
        return header, (pl.DataFrame(map(_as_numbers, block, types)) for block in blocks)
    if is_text or format in TYPED:
        return header, blocks
    return [*map(inert, header)], (pl.DataFrame(map(_as_inert_text, block)) for block in blocks)


def _number_type(table: Table, column: int) -> type[pl.DataType] | None:
    """Int64 or Float64, if a column of text holds only numbers. One such as 007 is a name."""
    whole = r"^-?(0|[1-9]\d{0,14})"
    fraction = rf"([{table.decimal_mark}]\d+)?([eE][-+]?\d\d?)?"

    def matches(pattern: str) -> bool:
        return table.each(column, lambda x: x.str.contains(pattern) | table.is_missing(x)).all()

    if table.sample(column).is_empty():
        return None
    return (
        pl.Int64 if matches(f"{whole}$") else pl.Float64 if matches(f"{whole}{fraction}$") else None
    )


def _as_numbers(cells: pl.Series, dtype: type[pl.DataType] | None) -> pl.Series:
    if dtype is None:
        return cells
    return stripped(cells).str.replace(",", ".", literal=True).cast(dtype, strict=False)


def _as_inert_text(cells: pl.Series) -> pl.Series:
    """What was text in its file must not become a formula in a CSV file."""
    text = as_text(cells)
    if cells.dtype.is_numeric():
        return text
    risky = text.str.contains(FORMULA) & ~text.str.contains(SIGNED_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(cells.name)


def _write_text(
    stream: BinaryIO, header: list[str], blocks: Iterable[pl.DataFrame], dialect: Dialect
) -> None:
    names = pl.DataFrame([[name or None for name in header]], orient="row")
    for block in chain([names], blocks):
        for part in block.iter_slices(2**16):
            part.write_csv(
                rows := io.BytesIO(),
                include_header=False,
                separator=dialect.separator or ",",
                decimal_comma=dialect.decimal == ",",
                float_precision=6,
                datetime_format="%Y-%m-%dT%H:%M:%S%.f",
            )
            stream.write(rows.getbuffer())


def _write_columns(
    stream: BinaryIO, format: str, header: list[str], blocks: Iterator[pl.DataFrame]
) -> None:
    """These formats need a name for each column, and no name twice."""
    from polars.io.plugins import register_io_source

    names: dict[str, None] = {}
    for position, name in enumerate(header, 1):
        while not loose(name) or name in names:
            name = f"{name.strip() or 'column'}_{position}"
        names[name] = None
    named = (block.rename(dict(zip(block.columns, names, strict=True))) for block in blocks)
    first = next(named)
    rows = register_io_source(lambda *_: chain([first], named), schema=first.schema)
    if format == "parquet":
        rows.sink_parquet(stream, row_group_size=2**17)
    else:
        rows.sink_ipc(stream, compression="uncompressed")


def _write_workbook(stream: BinaryIO, header: list[str], blocks: Iterable[pl.DataFrame]) -> None:
    """Through XlsxWriter itself: Polars' wrapper renames columns, and lets `{=…}` be a formula."""
    import xlsxwriter

    cells = pl.concat(blocks)
    if cells.height >= SHEET_ROWS or cells.width > SHEET_COLUMNS:
        raise _too_large(f"{SHEET_ROWS - 1:,} rows of {SHEET_COLUMNS:,} columns")
    options = {"in_memory": True, "nan_inf_to_errors": True}
    book = xlsxwriter.Workbook(output := io.BytesIO(), options)
    book.set_properties({"created": datetime(2000, 1, 1)})  # so that the bytes repeat
    sheet = book.add_worksheet()
    sheet.add_write_handler(str, _write_string)
    sheet.write_row(0, 0, header)
    sheet.freeze_panes(1, 0)
    forms = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
    for position, column in enumerate(map(_for_sheet, cells)):
        form = forms.get(type(column.dtype))
        style = book.add_format({"num_format": form}) if form else None
        sheet.set_column(position, position, 19 if form else None)
        for start in range(0, len(column), 2**14):
            may_stop()
            sheet.write_column(1 + start, position, column.slice(start, 2**14).to_list(), style)
    book.close()
    stream.write(output.getbuffer())


def _for_sheet(cells: pl.Series) -> pl.Series:
    """The cells, or their text if a spreadsheet's own types would change them."""
    dtype = cells.dtype
    if dtype.is_float():
        return cells.fill_nan(None)
    if dtype.is_numeric():
        fits = (cells.cast(pl.Float64).abs() < EXACT_INTEGERS).all()
    elif dtype == pl.Date or (isinstance(dtype, pl.Datetime) and not dtype.time_zone):
        fits = cells.dt.year().is_between(1901, 9999).all()
    else:
        fits = dtype in (pl.Boolean, pl.Time)
    return cells if fits else as_text(cells)


def _write_string(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """Never a formula or a link."""
    if len(text) > CELL_CHARACTERS:
        raise _too_large(f"{CELL_CHARACTERS:,} characters in a cell")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this as markup.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text) if text else 0


def _too_large(what: str) -> TooLarge:
    return TooLarge(f"a workbook holds at most {what}; write .csv or .parquet")

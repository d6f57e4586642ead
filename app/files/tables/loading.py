"""Parquet, Arrow and Excel files as data frames.

A few bytes in these formats can stand for gigabytes, and a damaged size aborts the process that
reads it. So a service runs this module as a process of its own, with a limit on its memory. It
imports little, to start quickly.
"""

import io
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from app.files.tables.headers import HEAD_ROWS, NoHeader, Row, find_header

BLOCK_CELLS = 2**17
LEAST_ROWS = 2**11  # in a block, since each of its columns has a fixed cost
CELL_BYTES = 16
REFUSED, TOO_LARGE = 3, 4  # the exit statuses of the process


class Unloadable(Exception):
    """The file cannot be read, for the reason given."""


class Heading(NamedTuple):
    names: list[str]
    first_row: int  # the number of the first row of data, as the file's own program shows it
    sheet: str | None = None  # the one that was taken, if there are others and none was named


def load(
    source: bytes | Path, format: str, sheet: str | None, header: str | None
) -> tuple[Heading, Iterator[pl.DataFrame]]:
    """The heading and the blocks of rows. `header` names the columns of a sheet that has none."""
    if format == "xlsx":
        heading, cells = _workbook(source, sheet, header)
        return heading, cells.iter_slices(block_rows(cells.width))
    scan = _scan(source, format)
    names = scan.collect_schema().names()
    blocks = scan.collect_batches(chunk_size=block_rows(len(names)))
    return Heading(names, 1), (block.rechunk() for block in blocks)


def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // (width + 1), LEAST_ROWS)


def _scan(source: bytes | Path, format: str) -> pl.LazyFrame:
    if format == "parquet":
        return pl.scan_parquet(source, glob=False, hive_partitioning=False)
    with suppress(pl.exceptions.PolarsError, OSError):
        scan = pl.scan_ipc(source, glob=False, hive_partitioning=False)
        scan.collect_schema()
        return scan
    return pl.read_ipc_stream(source).lazy()


def _workbook(
    source: bytes | Path, sheet: str | None, header: str | None
) -> tuple[Heading, pl.DataFrame]:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It remarks on each empty column.
    sheets = fastexcel.read_excel(source).sheet_names
    if sheet is not None and sheet not in sheets:
        raise Unloadable(f"has no sheet {sheet[:40]!r}, only {', '.join(map(repr, sheets[:12]))}")
    taken = sheets[0] if not sheet and len(sheets) > 1 else None

    def read(**options: Any) -> pl.DataFrame:
        return pl.read_excel(
            source,
            sheet_name=sheet or sheets[0],
            has_header=False,
            read_options=options,
            infer_schema_length=None,
            drop_empty_rows=False,
            drop_empty_cols=False,
            raise_if_empty=False,
        )

    head = read(skip_rows=0, n_rows=2 * HEAD_ROWS, dtypes="string").fill_null("")
    rows = [Row(n, n, list(row)) for n, row in enumerate(head.rows(), 1) if "".join(row).strip()]
    if not rows:
        raise Unloadable(f"has nothing in the sheet {sheet or sheets[0]!r}; --sheet names another")
    try:
        _, skipped, names = (
            Row(0, 0, header.split(",")) if header else find_header(rows[:HEAD_ROWS])
        )
    except NoHeader as fault:
        raise Unloadable(f"row {fault.line} {fault.cause}") from None
    if len(names) != head.width:
        raise Unloadable(f"has {head.width} columns, and --header names {len(names)}")
    if skipped >= head.height:
        raise Unloadable("has no rows below its header" + "; --sheet names another" * bool(taken))

    cells = read(skip_rows=skipped)
    # In a column that holds text too, numbers come as text of nine decimals. Restore the others.
    texts = [column for column in cells if column.dtype == pl.String]
    if any(column.cast(pl.Float64, strict=False).count() for column in texts):
        exact = read(skip_rows=skipped, dtypes="float")
        for column in texts:
            numbers = exact[column.name]
            rounded = (column.cast(pl.Float64, strict=False) != numbers).fill_null(False)
            cells = cells.with_columns(numbers.cast(pl.String).zip_with(rounded, column))
    # A time of day is stored as a moment on the day before 1900.
    moments = (column for column in cells if column.dtype == pl.Datetime)
    clocks = [column.dt.time() for column in moments if (column.dt.year() == 1899).all()]
    return Heading(names, skipped + 1, taken), cells.with_columns(clocks)


def reason(error: BaseException, format: str) -> str:
    """What to tell of anything that a reader raised, panics included."""
    if isinstance(error, Unloadable):
        return str(error)
    return f"cannot be read as {format}: {' '.join(str(error).split())[:150]}"


def size(block: pl.DataFrame) -> int:
    """The bytes of a block once it is written out, when repeated text is no longer shared."""
    return sum(_size(column) for column in block)


def _size(cells: pl.Series) -> int:
    own = CELL_BYTES * len(cells)
    if isinstance(cells.dtype, pl.Struct):
        return own + size(cells.struct.unnest())
    if cells.dtype.is_nested():
        return own + _size(cells.explode())
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        return own + int(cells.cast(pl.String).str.len_bytes().cast(pl.Int64).sum())
    return own + int(cells.bin.size().cast(pl.Int64).sum()) if cells.dtype == pl.Binary else own


def _hold_memory(allowance: int) -> None:
    """Let this process take `allowance` more bytes, and leave no core file if it wants more."""
    if sys.platform == "linux":
        import resource

        pl.DataFrame({"a": [0]}).lazy().collect(engine="streaming")  # Start the threads first.
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        most = pages * resource.getpagesize() + allowance
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def main() -> None:
    """Standard input is the file. The output is its heading as a line of JSON, then Arrow."""
    format, sheet, header, limit, allowance = json.loads(sys.argv[1])
    data = sys.stdin.buffer.read()
    _hold_memory(allowance)
    try:
        heading, blocks = load(data, format, sheet, header)
        kept = []
        for block in blocks:
            if (limit := limit - size(block)) < 0:
                raise MemoryError
            kept.append(block)
        arrow = (pl.concat(kept) if kept else pl.DataFrame()).write_ipc(None)
    except MemoryError:
        sys.exit(TOO_LARGE)
    except BaseException as error:
        sys.stdout.buffer.write(reason(error, format).encode(errors="replace"))
        sys.exit(REFUSED)
    assert isinstance(arrow, io.BytesIO)
    sys.stdout.buffer.writelines([json.dumps(heading).encode(), b"\n", arrow.getbuffer()])


if __name__ == "__main__":
    main()

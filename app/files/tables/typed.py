"""Tables whose cells have types: Parquet, Arrow and Excel."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from app.files.access import File
from app.files.options import Dialect
from app.files.tables import loading
from app.files.tables.cells import Cells
from app.files.tables.loading import Heading
from app.files.tables.table import Table, rows_of_data
from decoders.common.cost import Cost
from decoders.common.stopping import may_stop
from decoders.errors import StatepathError, quoted

PROCESS_BYTES = 2**26  # what a reader needs for the smallest file
USUAL_RATIO = 100  # Few files unpack to more times their size.


def read_typed(file: File, dialect: Dialect, format: str) -> Table:
    file.unit = "row"
    cells = Cells(spill=file.limit is None)
    try:
        if file.limit is None:
            source = file.path or file.read()
            heading, blocks = loading.load(source, format, dialect.sheet, dialect.header)
        else:
            heading, blocks = _load_apart(file, dialect, format, file.limit)
        first = heading.first_row
        for block in blocks:
            may_stop()
            block.columns = list(map(str, range(block.width)))
            rows = pl.int_range(first, first := first + len(block), dtype=pl.UInt32, eager=True)
            if format == "xlsx":
                block, rows = rows_of_data(file, heading.names, block, rows)
            cells.append(block, rows)
    except (StatepathError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        if file.limit is not None:  # Then the file's faults have been told, and this is not one.
            raise
        raise file.error(loading.reason(error, format)) from None
    if not cells.height:
        raise file.error("has no rows")
    if heading.sheet:
        file.note(f"the sheet {quoted(heading.sheet)} is read; --sheet names another")
        file.name += f" (--sheet {quoted(heading.sheet)})"
    return Table(file, dialect, heading.names, cells)


def _load_apart(
    file: File, dialect: Dialect, format: str, limit: int
) -> tuple[Heading, Iterator[pl.DataFrame]]:
    """`loading.load` in a process of its own, first with the memory that such a file needs."""
    data, admitted = file.read(), 0
    for size in sorted({min(USUAL_RATIO * len(data) + 2**20, limit), limit}):
        memory = PROCESS_BYTES + 3 * size
        file.admit(Cost(2**32, memory - admitted))
        admitted = memory
        status, output = _run([format, dialect.sheet, dialect.header, size, memory], data)
        if status == loading.REFUSED:
            raise file.error(output.decode())
        if not status:
            heading, _, arrow = output.partition(b"\n")
            return Heading(*json.loads(heading)), loading.load(arrow, "arrow", None, None)[1]
    raise file.too_large()


def _run(arguments: list[object], data: bytes) -> tuple[int, bytes]:
    command = [sys.executable, "-P", "-m", loading.__name__, json.dumps(arguments)]
    settings = {"POLARS_MAX_THREADS": "1", "PYTHONPATH": str(Path(__file__).parents[3])}
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=nowhere, env=os.environ | settings
    ) as process:
        try:
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.write(data)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=0.05)[0]
                    return process.returncode, output
                may_stop()
        finally:
            process.kill()

"""What people read: progress on a terminal, and aligned tables."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from stat import S_ISREG


@contextmanager
def progress(what: str, *, printing: bool = False) -> Iterator[Callable[..., None]]:
    """A bar on standard error, if that is a terminal. Yields a call that updates it.

    That call takes a text, and may take the share of the work that is done.
    A block that is `printing` gets it only if that goes to a file, since the bar would erase lines.
    """
    if not sys.stderr.isatty() or (printing and not S_ISREG(os.fstat(1).st_mode)):
        yield lambda note, share=None: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    note = TextColumn("{task.fields[note]}", markup=False)
    columns = (TextColumn(what), BarColumn(), TimeElapsedColumn(), note)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(what, total=None, note="")

        def advance(note: str, share: float | None = None) -> None:
            shown = printable(note) if share is None else f"{printable(note)} {min(share, 1):.0%}"
            bar.update(task, completed=share, total=None if share is None else 1, note=shown)

        yield advance


def aligned(rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """A table that is never cut to a width. The first `left` columns are set flush left."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def tell(notes: Iterable[str]) -> None:
    """What a reader did on its own account goes to standard error."""
    for note in notes:
        print(printable(f"note: {note}"), file=sys.stderr)

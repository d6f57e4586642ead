"""The `statepath` command, run in this process, since starting one costs a second."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from app.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments, stdin=b""):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", ["statepath", *map(str, arguments)]),
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        patch.object(sys, "excepthook", sys.excepthook),  # Typer replaces it.
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            status = exit.code
    printed, noted = (stream.buffer.getvalue().decode() for stream in (out, err))
    if isinstance(status, str):
        return Outcome(1, printed, f"{noted}{status}\n")
    return Outcome(status or 0, printed, noted)


def output(*arguments, stdin=b""):
    """What a command that must succeed prints."""
    status, out, err = run(*arguments, stdin=stdin)
    assert status == 0, err
    return out


def refusal(*arguments, stdin=b""):
    """The one line with which a command fails, having printed nothing else."""
    status, out, err = run(*arguments, stdin=stdin)
    assert (status, out) == (1, ""), (out, err)
    assert err.startswith("error: ")
    assert err.count("\n") == 1
    return err

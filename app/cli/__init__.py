"""The `statepath` command.

A command's module holds its options, and imports what does the work only when the command runs,
so that `--help` answers at once and no command pays for the libraries of another.
"""

import typer

from app.cli import serve

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cli.callback()
def statepath() -> None:
    """Exact, fast decoding of HMMs, HSMMs, CRFs and semi-Markov CRFs."""


cli.command()(serve.serve)


def main() -> None:
    """Run the command that the process was started with."""
    cli(prog_name="statepath")

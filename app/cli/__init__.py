"""The `statepath` command.

A command's module holds its options, and imports what does the work only when the command runs,
so that `--help` answers at once and no command pays for the libraries of another.
"""

import atexit
import gc
import sys
from functools import partial

import typer

from app.allocator import keep_freed_memory
from app.cli import decode, evaluate, events, fit, importing, models, serve
from app.cli.options import as_options
from app.cli.terminal import printable

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command()(serve.serve)
cli.command()(decode.decode)
cli.command()(fit.fit)
cli.command()(evaluate.evaluate)
cli.command()(events.events)
cli.command("import")(importing.import_model)
cli.add_typer(models.models, name="models")


@cli.callback()
def statepath(context: typer.Context) -> None:
    """Exact, fast decoding of HMMs, HSMMs, CRFs and semi-Markov CRFs."""
    keep_freed_memory()
    if context.invoked_subcommand != "serve":
        # A command's objects live until it ends, so searching them for cycles is time lost.
        context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(10**6)
        atexit.register(gc.freeze)


def main() -> None:
    """Run the command. What the user can put right is one line on standard error, and exit 1."""
    try:
        cli(prog_name="statepath")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(printable(f"error: {place}{error.strerror or error}"))
    except MemoryError:
        sys.exit("error: out of memory; split the input, or --include less")
    except Exception as error:
        from decoders import InvalidRequest, StatepathError, Unsupported

        if not isinstance(error, StatepathError):
            raise
        if error.path and isinstance(error, InvalidRequest | Unsupported):
            sys.exit(printable(f"error: {as_options(error.path, error.detail)}"))
        sys.exit(printable(f"error: {error}"))

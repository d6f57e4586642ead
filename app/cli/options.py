"""Groups of options that several commands share, each held by a dataclass."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from app.files.options import DecodeOptions, FitOptions

Input = Annotated[
    Path,
    typer.Argument(help="The data; - for standard input.", allow_dash=True, show_default=False),
]
Output = Annotated[
    Path,
    typer.Option("--output", "-o", help="Where to write.", show_default="standard output"),
]
Start = Annotated[
    Path | None, typer.Option(help="A model file to start from.", rich_help_panel="Fitting")
]
STANDARD = Path("-")


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show each dataclass parameter to Typer as its fields, and hand the command the dataclass.

    A field is annotated with its help, and perhaps with an environment variable after that.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }
    flat = [each for name, each in parameters.items() if name not in groups]
    for name, group in groups.items():
        for field in fields(group):
            kind, text, *variable = get_args(field.type)
            option = typer.Option(
                flag(field.name),
                help=text,
                envvar=variable or None,
                rich_help_panel=name.capitalize(),
            )
            flat.append(
                inspect.Parameter(
                    field.name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=field.default,
                    annotation=Annotated[kind, option],
                )
            )

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def as_options(path: Sequence[str | int], detail: str) -> str:
    """The library's message about a field, with the fields spelled as the command's options."""
    options = [field.name for field in (*fields(FitOptions), *fields(DecodeOptions))]
    subject = next((key for key in reversed(path) if key in options), path[0])
    # Other words in quotes may be the user's own, such as a column called 'seed'.
    for name in options:
        if name == subject or "_" in name or name in ("labels", "duration", "transcript"):
            detail = detail.replace(repr(name), flag(name))
    return f"{flag(str(subject))}: {detail.removeprefix(f'{subject}: ')}"


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")

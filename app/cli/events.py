"""`statepath events`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import STANDARD, Output, grouped
from app.cli.terminal import progress
from app.files.options import Dialect


@grouped
def events(
    sensors: Annotated[Path, typer.Argument(help="The log of the sensors.", allow_dash=True)],
    activities: Annotated[Path | None, typer.Argument(help="The log of the activities.")] = None,
    *,
    output: Output = STANDARD,
    seconds: Annotated[float, typer.Option(help="A slice's length.", min=0.001, max=1e8)] = 60,
    day_starts: Annotated[
        datetime | None,
        typer.Option(help="When `day` turns over.", formats=["%H:%M"], show_default="00:00"),
    ] = None,
    trim: Annotated[
        bool, typer.Option("--trim", help="Drop the slices before and after all activities.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(help="Write this model's features, even of silent sensors.")
    ] = None,
    reading: Dialect,
) -> None:
    """Cut logs of (start, end, name) or (time, name, ON or OFF) into time slices."""
    from app.files.access import File, check_outputs, writing
    from app.files.delimited import read_table, write_table
    from app.files.documents import read_model
    from app.files.events import read_events, time_slices, trimmed

    check_outputs([output], [sensors, activities, model])
    features = read_model(model).emission.features if model else None
    if model and not features:
        raise typer.BadParameter("that model names no features", param_hint="--model")
    with progress("Slicing"):
        slices = time_slices(
            read_events(read_table(File(sensors), reading)),
            read_events(read_table(File(activities), reading)) if activities else None,
            timedelta(seconds=seconds),
            (day_starts or datetime.min).time(),
            features,
        )
        slices = trimmed(slices) if trim else slices
    with writing(output) as stream:
        write_table(stream, slices.columns, slices, Dialect())

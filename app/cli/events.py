"""`statepath events`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import STANDARD, Output, grouped
from app.cli.terminal import progress, tell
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
        bool, typer.Option(help="Drop the slices before and after all activities.")
    ] = True,
    model: Annotated[
        Path | None, typer.Option(help="Write this model's features, even of silent sensors.")
    ] = None,
    reading: Dialect,
) -> None:
    """Cut logs of (start, end, name) or (time, name, ON or OFF) into time slices."""
    from app.files.access import File, check_outputs, ending, writing
    from app.files.activities.events import time_slices, trimmed
    from app.files.activities.logs import read_log
    from app.files.sources.answers import spelling
    from app.files.sources.documents import read_model
    from app.files.sources.formats import SUFFIXES
    from app.files.tables.saving import TYPED, write_table

    check_outputs([output], [sensors, activities, model])
    features = read_model(model).emission.features if model else None
    if model and not features:
        raise typer.BadParameter("that model names no features", param_hint="--model")
    named = {**SUFFIXES, ".tsv": "tsv"}.get(ending(output), "")
    to = named if named in (*TYPED, "tsv") else "csv"
    with progress("Slicing"):
        files = [File.at(path) for path in (sensors, activities) if path]
        log, *others = (read_log(file, reading) for file in files)
        labels = others[0].events if others else log.marked
        if labels is not None:
            spelled = {name: spelling(to)(name) for name in labels["name"].unique()}
            labels = labels.with_columns(labels["name"].replace(spelled))
        length, turn = timedelta(seconds=seconds), (day_starts or datetime.min).time()
        slices = time_slices(log.events, labels, length, turn, features)
        if trim and labels is not None:
            kept = trimmed(slices)
            if dropped := len(slices) - len(kept):
                said = f"the slices before and after all activities are left out ({dropped:,})"
                files[-1].note(f"{said}; --no-trim keeps them, as idle")
            slices = kept
    with writing(output) as stream:
        write_table(stream, to, slices.columns, [slices])
    tell(note for file in files for note in file.notes)

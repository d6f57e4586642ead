"""`statepath fit`."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import STANDARD, Input, Output, Start, grouped
from app.cli.terminal import progress, tell
from app.files.options import FitOptions, Layout

if TYPE_CHECKING:
    from decoders.learning.budget import Progress


@grouped
def fit(
    input: Input,
    *,
    output: Output = STANDARD,
    report: Annotated[
        Path | None, typer.Option(help="Write the full report here, as JSON.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the laws over the data, and the residuals.")
    ] = None,
    start: Start = None,
    fitting: FitOptions,
    reading: Layout,
) -> None:
    """Learn a model, from labelled sequences or from unlabelled ones."""
    import decoders
    from app.cli.summary import summary
    from app.files.access import File, check_outputs, writing
    from app.files.fitting.training import Examples
    from app.files.sources.documents import read_model
    from app.files.sources.formats import open_source

    check_outputs([output, report, plot], [input])  # A model may replace its own start.
    if plot:
        from app.files.fitting.laws import laws, residuals
        from app.files.plot import check_name, draw_fit

        check_name(plot)
    # The outputs are opened first, so that a wrong path does not cost a long fit.
    with writing(output) as stream, writing(report) if report else nullcontext() as notes:
        with progress("Fitting") as note:
            data = open_source(File.at(input), reading)
            examples = Examples(
                data, data.labels(fitting.labels), fitting, read_model(start) if start else None
            )
            fitted = examples.fit(
                learn=partial(decoders.fit, progress=lambda now: note(_note(now)))
            )
        stream.write(fitted.model.json + b"\n")
        if notes:
            notes.write(fitted.report.model_dump_json().encode() + b"\n")
    tell(data.file.notes)
    print(summary(fitted), file=sys.stderr)
    if plot:  # It comes last, so that nothing in it can cost the model.
        model = fitted.model
        draw_fit(plot, model, laws(fitted, examples.sequences), residuals(model, examples))


def _note(now: "Progress") -> str:
    start = f"start {now.start} of {now.starts}, " if now.starts > 1 else ""
    return f"{start}iteration {now.iteration}, objective {now.objective:,.4f}"

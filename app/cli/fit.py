"""`statepath fit`."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import STANDARD, Input, Output, Start, grouped
from app.cli.terminal import aligned, progress, tell
from app.files.options import FitOptions, Layout

if TYPE_CHECKING:
    from decoders import Fit
    from decoders.learning.budget import Progress


@grouped
def fit(
    input: Input,
    *,
    output: Output = STANDARD,
    report: Annotated[
        Path | None, typer.Option(help="Write the full report here, as JSON.")
    ] = None,
    start: Start = None,
    fitting: FitOptions,
    reading: Layout,
) -> None:
    """Learn a model, from labelled sequences or from unlabelled ones."""
    import decoders
    from app.files.access import File, check_outputs, writing
    from app.files.documents import read_model
    from app.files.formats import open_source
    from app.files.training import Examples

    check_outputs([output, report], [input])  # A model may replace the one it started from.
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
    print(_summary(fitted), file=sys.stderr)


def _note(now: "Progress") -> str:
    start = f"start {now.start} of {now.starts}, " if now.starts > 1 else ""
    return f"{start}iteration {now.iteration}, objective {now.objective:,.4f}"


def _summary(fitted: "Fit") -> str:
    model, report = fitted.model, fitted.report
    features = model.emission.features or ()
    named = ", ".join(features) if len(features) <= 8 else f"{len(features):,} features"
    end = "converged" if report.converged else "NOT converged; raise --max-iterations"
    method = "" if report.method == "counting" else f", {report.iterations} iterations, {end}"
    rows = [
        ("model", f"{model.kind}, {model.n_states} states"),
        ("emission", model.emission.type + f" of {named}" * bool(features)),
        ("method", f"{report.method} on {report.n_steps:,} steps{method}"),
        ("log-likelihood", f"{report.log_likelihood:.4f}"),
        ("AIC, BIC", f"{report.aic:.1f}, {report.bic:.1f} ({report.n_parameters:,} parameters)"),
    ]
    return aligned(rows, left=2)

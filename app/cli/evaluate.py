"""`statepath evaluate`."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import Input, Start, grouped
from app.cli.terminal import progress, tell
from app.files.options import DecodeOptions, FitOptions, Layout


@grouped
def evaluate(
    input: Input,
    *,
    decoded: Annotated[
        str | None, typer.Option(help="The column of decoded states.", show_default="state")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="Decode with this model first.")] = None,
    leave_out: Annotated[
        str | None,
        typer.Option(help="Cross-validate: decode each group of this column, fitted on the rest."),
    ] = None,
    algorithm: Annotated[str, typer.Option(help="How to decode.")] = "viterbi",
    unknown_symbols: Annotated[
        Literal["error", "missing"], typer.Option(help="How to read a symbol that the model lacks.")
    ] = "error",
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Count only entities that are well formed, as seqeval can."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Report as JSON.")] = False,
    start: Start = None,
    fitting: FitOptions,
    reading: Layout,
) -> None:
    """Score decoded states against the true ones: from the file, a model or cross-validation.

    Without labels, --model and --leave-out give the log-likelihood.
    """
    if sum(map(bool, (decoded, model, leave_out))) > 1:
        raise typer.BadParameter("give only one of --decoded, --model and --leave-out")
    labels, scheme = fitting.labels, fitting.tag_scheme if strict else None
    if (start or fitting != FitOptions(labels=labels, tag_scheme=scheme)) and not leave_out:
        raise typer.BadParameter("the options of fitting go with --leave-out")

    with progress("Evaluating") as note:
        from app.cli.report import as_text, report
        from app.files.access import File
        from app.files.fitting import held_out, trials
        from app.files.fitting.training import Examples
        from app.files.sources.documents import read_model
        from app.files.sources.formats import open_source

        layout = replace(reading, sequence=reading.sequence or leave_out)
        data = open_source(File.at(input), layout)
        options = DecodeOptions(algorithm=algorithm, unknown_symbols=unknown_symbols)
        scored = partial(report, strict=strict, scheme=scheme)
        truth = data.labels(labels) if model or leave_out else None
        if leave_out:
            groups = data.groups(leave_out)
            examples = Examples(data, truth, fitting, read_model(start) if start else None)
            if truth:
                document = scored(trials.cross_validated(examples, truth, groups, options, note))
            else:
                document = held_out.by_group(examples, groups, options, note)
        elif model and truth:
            document = scored(trials.with_model(data, truth, read_model(model), options))
        elif model:
            document = held_out.of_model(data, read_model(model), options)
        else:
            document = scored(trials.as_written(data, labels, decoded))
    tell(data.file.notes)
    text = json.dumps(document) if as_json else as_text(document)
    sys.stdout.buffer.write(f"{text}\n".encode())

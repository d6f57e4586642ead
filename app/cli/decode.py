"""`statepath decode`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import STANDARD, Output, grouped
from app.cli.remote import Remote
from app.cli.terminal import progress, tell
from app.files.options import DecodeOptions, Layout


@grouped
def decode(
    model: Annotated[str, typer.Argument(help="A model file; with --url, or a registered id.")],
    input: Annotated[
        list[Path], typer.Argument(help="The data; - for standard input.", allow_dash=True)
    ],
    *,
    output: Output = STANDARD,
    output_dir: Annotated[
        Path | None, typer.Option(help="Write a file here for each input; a rerun does the rest.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Share the files out on this Dask cluster, as HOST:PORT.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the result, as .png or .svg.")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="For a padded .npy: an .npy of its mask, or its lengths.")
    ] = None,
    decoding: DecodeOptions,
    reading: Layout,
    service: Remote,
) -> None:
    """Decode a table, CoNLL columns, FASTA, JSON, JSON Lines or .npy, and answer in kind."""
    with progress("Decoding", printing=output == STANDARD and not output_dir) as report:
        from app.files.access import File, check_outputs
        from app.files.decoding import FileDecoder
        from app.files.sources.arrays import read_array
        from app.files.sources.documents import read_model
        from decoders import InvalidRequest

        if output_dir is None and (len(input) > 1 or scheduler):
            raise InvalidRequest("several inputs, or --scheduler, need --output-dir")
        if output_dir and (output != STANDARD or plot):
            raise InvalidRequest("--output and --plot are for one input, without --output-dir")
        transcript = Path(decoding.transcript) if decoding.transcript else None
        check_outputs([output, plot], [Path(model), mask, transcript, *input])
        if transcript:
            decoding = replace(decoding, transcript=File.at(transcript).text(reading.encoding))
        if registered := service.url and model != "-" and not Path(model).exists():
            with service.client() as client:
                loaded = client.model(model)
        else:
            loaded = read_model(Path(model))
        remote = partial(service.decode_batch, model if registered else loaded)
        kept = read_array(File.at(mask)) if mask else None
        job = FileDecoder(loaded, decoding, reading, remote if service.url else None, kept)
        notes = [] if output_dir else job(input[0], output, plot, report)
    tell(notes)
    if output_dir:
        from app.cli.folders import decode_corpus

        decode_corpus(job, input, output_dir, scheduler)

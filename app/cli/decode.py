"""`statepath decode`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import STANDARD, Output, UnknownSymbols, commas, grouped
from app.cli.remote import Remote
from app.cli.terminal import progress
from app.files.options import AnswerFormat, Layout

ALGORITHMS = (
    "viterbi, posterior, posterior_viterbi, longest_path, longest_path_advanced, brute_force"
)
PARTS = "confidence, marginals, filtered, step_scores, segments; as JSON, all that /decode has"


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
    include: Annotated[list[str] | None, typer.Option(help=f"What to add: {PARTS}.")] = None,
    algorithm: Annotated[str, typer.Option(help=f"One of {ALGORITHMS}.")] = "viterbi",
    n_best: Annotated[int | None, typer.Option(help="Give this many best paths.")] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(help="Limit a step of each sequence to some states, as 0=a,b or -1=done."),
    ] = None,
    unknown_symbols: UnknownSymbols = "error",
    arc_weights: Annotated[
        Literal["paper", "joint"], typer.Option(help="For the longest-path algorithms.")
    ] = "paper",
    to: Annotated[
        AnswerFormat | None, typer.Option(help="Answer in this format, and not in the input's.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the result, as .png or .svg.")
    ] = None,
    reading: Layout,
    service: Remote,
) -> None:
    """Decode a table, CoNLL columns, FASTA, JSON, JSON Lines or .npy, and answer in kind."""
    with progress("Decoding", printing=output == STANDARD and not output_dir):
        from app.files.access import check_outputs
        from app.files.decoding import FileDecoder
        from app.files.documents import read_model
        from decoders import InvalidRequest, Options
        from decoders.common.schema import parse

        if output_dir is None and (len(input) > 1 or scheduler):
            raise InvalidRequest("several inputs, or --scheduler, need --output-dir")
        if output_dir and (output != STANDARD or plot):
            raise InvalidRequest("--output and --plot are for one input, without --output-dir")
        check_outputs([output, plot], [Path(model), *input])
        options = {
            "include": commas(include),
            "algorithm": algorithm,
            "n_best": n_best,
            "unknown_symbols": unknown_symbols,
            "arc_weights": arc_weights,
        }
        parse(Options, options)
        if registered := service.url and model != "-" and not Path(model).exists():
            with service.client() as client:
                loaded = client.model(model)
        else:
            loaded = read_model(Path(model))
        remote = partial(service.decode_batch, model if registered else loaded)
        job = FileDecoder(
            loaded,
            options,
            reading,
            to,
            remote if service.url else None,
            _allowed(allow, loaded.states),
        )
        if output_dir is None:
            job(input[0], output, plot)
            return
    from app.cli.folders import decode_corpus

    decode_corpus(job, input, output_dir, scheduler)


def _allowed(limits: list[str] | None, names: tuple[str, ...] | None) -> dict[str, list[str | int]]:
    """`allowed_states`. Where the model has no names, states are indices."""
    allowed: dict[str, list[str | int]] = {}
    for limit in limits or ():
        step, equals, states = (part.strip() for part in limit.partition("="))
        if not equals:
            raise typer.BadParameter("write STEP=STATES, as 0=a,b", param_hint="--allow")
        listed = [int(x) if not names and x.isdecimal() else x for x in commas([states])]
        allowed.setdefault(step, []).extend(listed)
    return allowed

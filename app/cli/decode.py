"""`statepath decode`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import STANDARD, Input, Output, commas, grouped
from app.cli.service import Service
from app.cli.terminal import progress
from app.files import layout

ALGORITHMS = (
    "viterbi, posterior, posterior_viterbi, longest_path, longest_path_advanced, brute_force"
)
PARTS = "confidence, marginals, filtered, step_scores, segments; as JSON, all that /decode has"


@grouped
def decode(
    model: Annotated[str, typer.Argument(help="A model file; with --url, or a registered id.")],
    input: Input,
    *,
    output: Output = STANDARD,
    include: Annotated[list[str] | None, typer.Option(help=f"What to add: {PARTS}.")] = None,
    algorithm: Annotated[str, typer.Option(help=f"One of {ALGORITHMS}.")] = "viterbi",
    n_best: Annotated[int | None, typer.Option(help="Give this many best paths.")] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(help="Limit a step of each sequence to some states, as 0=a,b or -1=done."),
    ] = None,
    unknown_symbols: Annotated[
        Literal["error", "missing"], typer.Option(help="How to read a symbol that the model lacks.")
    ] = "error",
    arc_weights: Annotated[
        Literal["paper", "joint"], typer.Option(help="For the longest-path algorithms.")
    ] = "paper",
    to: Annotated[
        layout.Output | None, typer.Option(help="Answer in this format, and not in the input's.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the result, as .png or .svg.")
    ] = None,
    reading: layout.Layout,
    service: Service,
) -> None:
    """Decode a table, CoNLL columns, FASTA, JSON, JSON Lines or .npy, and answer in kind."""
    with progress("Decoding"):
        from app.files.documents import read_model
        from app.files.job import Job
        from decoders import Options
        from decoders.schema import parse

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
        job = Job(
            loaded,
            options,
            reading,
            to,
            remote if service.url else None,
            _allowed(allow, loaded.states),
        )
        job(input, output, plot)


def _allowed(limits: list[str] | None, names: tuple[str, ...] | None) -> dict[str, list[str | int]]:
    """`allowed_states`. Where the model has no names, states are indices."""
    pairs = (limit.partition("=") for limit in limits or ())
    return {
        step: [int(x) if not names and x.isdecimal() else x for x in commas([states])]
        for step, _, states in pairs
    }

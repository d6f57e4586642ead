"""`statepath import`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import STANDARD, Output
from app.files.options import Scheme, commas


def import_model(
    file: Annotated[Path, typer.Argument(help="A CRFsuite model, an .npz or a safetensors file.")],
    output: Output = STANDARD,
    states: Annotated[list[str] | None, typer.Option(help="The states' names, in order.")] = None,
    symbols: Annotated[list[str] | None, typer.Option(help="For hmmlearn: the symbols'.")] = None,
    features: Annotated[list[str] | None, typer.Option(help="For hmmlearn: the columns'.")] = None,
    tag_scheme: Annotated[
        Scheme | None, typer.Option(help="For CRFs: read states as tags.")
    ] = None,
) -> None:
    """Convert a model of CRFsuite, hmmlearn, pytorch-crf or AllenNLP. No pickle is ever read.

    Save an hmmlearn model with numpy.savez("model.npz", **vars(model)), and a CRF layer with
    numpy.savez("model.npz", **layer.state_dict()).
    """
    from app.files.access import check_outputs
    from app.files.sources.documents import write_model
    from decoders import InvalidModel
    from decoders.importers import from_file

    check_outputs([output], [file])
    names = {"states": states, "symbols": symbols, "features": features}
    given = {name: commas(values) or None for name, values in names.items()}
    try:
        model = from_file(file, tag_scheme=tag_scheme, **given)
    except InvalidModel as error:
        if not error.pointer:
            raise
        sources = [str(file), *(f"--{name}" for name in given if given[name])]
        raise InvalidModel(f"{' with '.join(sources)}: {error}") from None
    write_model(output, model)

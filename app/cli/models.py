"""`statepath models`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import STANDARD, Output, grouped
from app.cli.remote import LOCAL, Remote
from app.cli.terminal import aligned

models = typer.Typer(no_args_is_help=True, help=f"Manage a service's models; by default {LOCAL}.")

Id = Annotated[str, typer.Argument(help="The model's id.")]


@models.command("list")
@grouped
def list_(*, service: Remote) -> None:
    """List the registered models."""
    with service.client() as client:
        rows = [(m["id"], m["kind"], m["digest"][:12], m["n_states"]) for m in client.models()]
    print(aligned([("id", "kind", "digest", "states"), *rows], left=3))


@models.command()
@grouped
def add(
    model: Annotated[Path, typer.Argument(help="The model file.", allow_dash=True)],
    *,
    id: Annotated[str | None, typer.Option(help="An id to take or replace.")] = None,
    service: Remote,
) -> None:
    """Register a model and print its id."""
    from app.files.sources.documents import read_model

    with service.client() as client:
        print(client.add_model(read_model(model), id=id))


@models.command()
@grouped
def show(id: Id, *, output: Output = STANDARD, service: Remote) -> None:
    """Write a registered model's document."""
    from app.files.sources.documents import write_model

    with service.client() as client:
        write_model(output, client.model(id))


@models.command()
@grouped
def remove(id: Id, *, service: Remote) -> None:
    """Remove a registered model."""
    with service.client() as client:
        client.remove_model(id)

"""`statepath serve`."""

from typing import Annotated

import typer


def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port.", show_default="8000")] = None,
    workers: Annotated[
        int | None, typer.Option(help="How many processes serve.", show_default="1")
    ] = None,
) -> None:
    """Run the HTTP service. Each setting is an environment variable under STATEPATH_."""
    from app.server.process import run

    run(host=host, port=port, workers=workers)

"""The `spanwise` command. Each command loads only what it needs."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from pydantic import ValidationError

from spanwise_service.cluster_command import cluster
from spanwise_service.errors import StartupError
from spanwise_service.settings import Settings

app = typer.Typer(
    help="Distances and clustering for interval data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(cluster)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Serve the API, and run its jobs."""
    from spanwise_service import running

    with _starting() as settings:
        running.serve(settings, host, port)


@app.command()
def worker() -> None:
    """Run jobs for the servers on the same PostgreSQL."""
    from spanwise_service import running

    with _starting() as settings:
        running.work(settings)


@app.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from spanwise_service.app import create_app

    print(json.dumps(create_app(Settings.model_construct()).openapi(), indent=2))


@contextmanager
def _starting() -> Iterator[Settings]:
    logging.basicConfig(format="%(levelname)s:     %(message)s")
    logging.getLogger("spanwise").setLevel(logging.INFO)
    try:
        settings = Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        sys.exit(f"spanwise: SPANWISE_{str(fault['loc'][0]).upper()} is wrong: {reason}.")
    try:
        yield settings
    except StartupError as error:
        sys.exit(f"spanwise: {error}")

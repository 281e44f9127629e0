"""The `spanwise` command. Each command loads only what it needs."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Annotated

import typer
from pydantic import ValidationError

from spanwise_service.cli.commands import add_commands
from spanwise_service.runtime.logs import configure_logs
from spanwise_service.runtime.refusals import StartupError
from spanwise_service.runtime.settings import Settings, read_settings

app = typer.Typer(
    help="Distances and clustering for interval data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
add_commands(app)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For probes and metrics, with no key.")
    ] = None,
) -> None:
    """Serve the API, and run its jobs."""
    from spanwise_service.cli import serving

    with _starting() as settings:
        serving.serve(settings, host, port, metrics_port)


@app.command()
def worker(
    host: Annotated[str, typer.Option(help="The address for --port.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For probes and metrics.")
    ] = None,
) -> None:
    """Run jobs for the servers on the same PostgreSQL."""
    from spanwise_service.cli import serving

    with _starting() as settings:
        serving.work(settings, host, port)


@app.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from spanwise_service.api.app import create_app

    print(json.dumps(create_app(Settings.model_construct()).openapi(), indent=2))


@contextmanager
def _starting() -> Iterator[Settings]:
    try:
        settings = read_settings()
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        sys.exit(f"spanwise: SPANWISE_{str(fault['loc'][0]).upper()} is wrong: {reason}.")
    configure_logs(settings.log_level)
    _check_for_unknown_settings()
    try:
        yield settings
    except StartupError as error:
        sys.exit(f"spanwise: {error}")


def _check_for_unknown_settings() -> None:
    """Only near misses are refused: Kubernetes sets SPANWISE_PORT for a service of that name."""
    known = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        prefix, _, name = variable.upper().partition("_")
        if prefix == "SPANWISE" and name not in known and os.environ[variable]:
            if near := get_close_matches(name, known, 1, 0.85):
                sys.exit(f"spanwise: {variable} is not a setting. Did you mean SPANWISE_{near[0]}?")
            logging.getLogger("spanwise").warning("%s is not a setting, and is ignored.", variable)

"""The `spanwise` command."""

import json
import logging
import sys
from typing import Annotated

import typer
import uvicorn
from pydantic import ValidationError

from spanwise_service.app import create_app
from spanwise_service.http.access import is_loopback
from spanwise_service.settings import Settings

app = typer.Typer(
    help="Distances and clustering for interval data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Serve the API."""
    settings = _read_settings()
    if not (is_loopback(host) or settings.owners_by_key or settings.allow_anonymous):
        sys.exit(
            f"spanwise: {host} is open to other machines, and there are no keys. Set "
            "SPANWISE_API_KEYS=owner:key, or SPANWISE_ALLOW_ANONYMOUS=true on a trusted network."
        )
    uvicorn.run(create_app(settings), host=host, port=port)


@app.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    print(json.dumps(create_app(Settings.model_construct()).openapi(), indent=2))


def _read_settings() -> Settings:
    logging.basicConfig(format="%(levelname)s:     %(message)s")
    logging.getLogger("spanwise").setLevel(logging.INFO)
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        sys.exit(f"spanwise: SPANWISE_{str(fault['loc'][0]).upper()} is wrong: {reason}.")

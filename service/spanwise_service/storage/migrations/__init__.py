"""Brings a database's tables up to date, with Alembic. Revision N makes stored format N."""

from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config


def upgrade(connection: sa.Connection, format: int, size_of: Callable[[str], int]) -> None:
    """Runs the revisions up to `format` that have not run, in the caller's transaction.

    `size_of` gives the bytes of a file in the store.
    """
    config = Config(attributes={"connection": connection, "size_of": size_of})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, str(format))

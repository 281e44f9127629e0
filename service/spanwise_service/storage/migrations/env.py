"""Alembic runs this for each `upgrade`."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="spanwise_migrations")
context.run_migrations()

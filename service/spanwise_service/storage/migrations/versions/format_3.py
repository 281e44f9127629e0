"""Format 3: jobs in parts, and the format and release that each job was stored by."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "3", "2"


def upgrade() -> None:
    op.create_table(
        "spanwise_parts",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True),
        sa.Column("attempt", sa.Text),
        sa.Column("is_done", sa.Boolean, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("starts", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
    )
    for name, value in (("format", 2), ("parts_wanted", 1), ("parts_total", 1), ("parts_done", 0)):
        column = sa.Column(name, sa.Integer, nullable=False, server_default=str(value))
        op.add_column("spanwise_jobs", column)
    op.add_column("spanwise_jobs", sa.Column("release", sa.Text))
    op.add_column("spanwise_jobs", sa.Column("step", sa.JSON))
    jobs = sa.table("spanwise_jobs", sa.column("status"), sa.column("parts_done"))
    op.execute(jobs.update().where(jobs.c.status == "succeeded").values(parts_done=1))

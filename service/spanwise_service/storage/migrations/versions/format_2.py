"""Format 2: drafts, a column for each data set's size, and a queue that is parted by owner."""

import sqlalchemy as sa
from alembic import context, op

revision, down_revision = "2", "1"


def upgrade() -> None:
    op.create_table(
        "spanwise_drafts",
        sa.Column("folder", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    size = sa.Column("stored_bytes", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("spanwise_datasets", size)

    connection = op.get_bind()
    size_of = context.config.attributes["size_of"]  # for the sizes that 0.1 did not record
    datasets = sa.table(
        "spanwise_datasets",
        sa.column("id"),
        sa.column("summary", sa.JSON),
        sa.column("stored_bytes"),
    )
    # Read here and not in SQL, which fails on a summary that holds NUL.
    for dataset_id in connection.scalars(sa.select(datasets.c.id)).all():
        own = datasets.c.id == dataset_id
        summary = connection.execute(sa.select(datasets.c.summary).where(own)).scalar_one()
        stored_bytes = summary.get("stored_bytes") or size_of(f"datasets/{dataset_id}/data.npz")
        connection.execute(datasets.update().where(own).values(stored_bytes=stored_bytes))

    jobs = sa.table("spanwise_jobs", sa.column("id"), sa.column("estimate", sa.JSON))
    for job_id, estimate in connection.execute(jobs.select()).all():
        if "input_bytes" not in estimate:
            estimate["input_bytes"] = size_of(f"jobs/{job_id}/input.npz")
            connection.execute(jobs.update().where(jobs.c.id == job_id).values(estimate=estimate))

    # DBOS passes over a job that has no partition. Those that wait now share one, which no owner
    # can be named after.
    schema = None if connection.dialect.name == "sqlite" else "dbos"
    queue = sa.table("workflow_status", sa.column("queue_partition_key"), schema=schema)
    unparted = queue.c.queue_partition_key.is_(None)
    connection.execute(queue.update().where(unparted).values(queue_partition_key=":earlier"))

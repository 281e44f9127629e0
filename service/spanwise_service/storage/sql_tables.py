"""Our tables, as `migrations` make them. The queue's are DBOS's. Times are seconds since 1970."""

import sqlalchemy as sa

METADATA = sa.MetaData()

FORMAT_TABLE = sa.Table(
    "spanwise_format",
    METADATA,
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("store_id", sa.Text, nullable=False),
)

JOBS = sa.Table(
    "spanwise_jobs",
    METADATA,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    sa.Column("note", sa.Text),
    sa.Column("error", sa.JSON(none_as_null=True)),
    sa.Column("estimate", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("expires_at", sa.Double, index=True),
    sa.Column("keep_seconds", sa.Double),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("request_hash", sa.Text),
    # The one attempt that may finish the job, and afterwards the folder of its result.
    sa.Column("attempt", sa.Text),
    sa.Column("starts", sa.Integer, nullable=False, default=0),
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
    # What stored it, so that a worker of an earlier release can leave it alone.
    sa.Column("format", sa.Integer, nullable=False, server_default="2"),
    sa.Column("release", sa.Text),
    sa.Column("parts_wanted", sa.Integer, nullable=False, server_default="1"),
    sa.Column("parts_total", sa.Integer, nullable=False, server_default="1"),
    sa.Column("parts_done", sa.Integer, nullable=False, server_default="0"),
    # Once it has been divided: the latest step's `span` of progress, and the `release` that did so.
    sa.Column("step", sa.JSON(none_as_null=True)),
    sa.UniqueConstraint("owner", "idempotency_key"),
    sa.Index("spanwise_jobs_by_owner", "owner", "id"),
)

PARTS = sa.Table(
    "spanwise_parts",
    METADATA,
    sa.Column("job_id", sa.Text, primary_key=True),
    sa.Column("step", sa.Integer, primary_key=True),
    sa.Column("place", sa.Integer, primary_key=True),
    # The one attempt that may finish the part, and afterwards the folder of its piece.
    sa.Column("attempt", sa.Text),
    sa.Column("is_done", sa.Boolean, nullable=False),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    sa.Column("starts", sa.Integer, nullable=False, default=0),
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
)

DATASETS = sa.Table(
    "spanwise_datasets",
    METADATA,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("deleted", sa.Boolean, nullable=False, default=False, index=True),
    # Apart from the summary, which PostgreSQL cannot look into if a name there holds NUL.
    sa.Column("stored_bytes", sa.BigInteger, nullable=False, server_default="0"),
    sa.Index("spanwise_datasets_by_owner", "owner", "id"),
)

DRAFTS = sa.Table(
    "spanwise_drafts",
    METADATA,
    sa.Column("folder", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.Double, nullable=False),
)

WORKERS = sa.Table(
    "spanwise_workers",
    METADATA,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
    sa.Column("memory", sa.BigInteger, nullable=False),
)

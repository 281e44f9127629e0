"""Format 1. Releases before 0.3 made these tables without Alembic, so each may be there."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None


def upgrade() -> None:
    _create("spanwise_format", _required("version", sa.Integer), _required("store_id", sa.Text))
    _create(
        "spanwise_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *(_required(name, sa.Text) for name in ("owner", "kind", "status")),
        *(_required(name, sa.Double) for name in ("progress", "created_at")),
        *(_required(name, sa.Integer) for name in ("starts", "crashes")),
        _required("estimate", sa.JSON),
        sa.Column("error", sa.JSON),
        *(sa.Column(name, sa.Double) for name in ("started_at", "finished_at", "expires_at")),
        sa.Column("keep_seconds", sa.Double),
        *(sa.Column(name, sa.Text) for name in ("note", "idempotency_key", "request_hash")),
        sa.Column("attempt", sa.Text),
        sa.UniqueConstraint("owner", "idempotency_key"),
    )
    _create(
        "spanwise_datasets",
        sa.Column("id", sa.Text, primary_key=True),
        _required("owner", sa.Text),
        _required("created_at", sa.Double),
        _required("summary", sa.JSON),
        _required("deleted", sa.Boolean),
    )
    _create(
        "spanwise_workers",
        sa.Column("id", sa.Text, primary_key=True),
        *(_required(name, sa.BigInteger) for name in ("beats", "memory")),
    )
    for table, columns in (
        ("spanwise_jobs", ("status", "expires_at")),
        ("spanwise_datasets", ("deleted",)),
    ):
        op.create_index(f"{table}_by_owner", table, ["owner", "id"], if_not_exists=True)
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column], if_not_exists=True)


def _create(name: str, *parts: Any) -> None:
    op.create_table(name, *parts, if_not_exists=True)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)

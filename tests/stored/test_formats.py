"""Every store that a release has written must open, whole, in this one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

from spanwise.methods import METHODS
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.method_schemas import reply_schema
from spanwise_service.storage import FORMAT
from spanwise_service.storage.database import Database
from spanwise_service.storage.sql_tables import DATASETS, FORMAT_TABLE, JOBS, METADATA
from tests.jobs.calls import ended, result, submit, under_way
from tests.jobs.test_limits import refusal_to_start
from tests.live import Server

each_format = pytest.mark.parametrize("version", range(1, FORMAT + 1))


def copy_of(version, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"format-{version}"), tmp_path / "copy")


def is_within(old, new):
    """Whether `new` holds all of `old`, and differs only by further fields."""
    if isinstance(old, dict):
        return all(is_within(value, new[name]) for name, value in old.items())
    return old == new


def moved_to_postgres(store, url):
    """The same tables and rows there, and the same jobs in its queue."""
    old = sa.create_engine(f"sqlite:///{store}/spanwise.db")
    new = sa.create_engine(url.replace("postgresql", "postgresql+psycopg"))
    tables = sa.MetaData()

    @sa.event.listens_for(tables, "column_reflect")
    def for_any_database(inspector, table, column):
        column["type"] = column["type"].as_generic()

    tables.reflect(old, only=lambda name, _: name.startswith("spanwise"))
    tables.create_all(new)
    with old.connect() as source, new.begin() as target:
        for table in tables.sorted_tables:
            for row in source.execute(table.select()).mappings():
                target.execute(
                    table.insert().values({k: v for k, v in row.items() if v is not None})
                )
    DBOS.migrate(url)
    readers = (
        DBOSClient(system_database_engine=each, serializer=DBOSPortableJSONSerializer())
        for each in (old, new)
    )
    source, target = readers
    for each in source.list_workflows(status=["ENQUEUED", "PENDING"]):
        options = {"workflow_name": each.name, "queue_name": each.queue_name, "app_version": "1"}
        if each.queue_partition_key:
            options["queue_partition_key"] = each.queue_partition_key
        target.enqueue(options, *each.input["args"])
    return {"database_url": url, "storage_url": str(store / "files")}


@each_format
@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_an_earlier_store_opens_whole_under_a_new_key(version, database, tmp_path, request):
    folder = copy_of(version, tmp_path)
    expected = json.loads((folder / "expected.json").read_text())
    settings = {"data_dir": folder / "store"}
    if database == "PostgreSQL":
        url = request.getfixturevalue("postgres").settings()["database_url"]
        settings = moved_to_postgres(folder / "store", url)
    with Server(api_keys="ann:second", **settings) as server:
        client = server.client
        client.headers["Authorization"] = "Bearer second"
        for old in expected["finished"]:
            job = submit(client, old["body"], old["path"], headers=old["headers"])
            assert is_within(old["state"], client.get(job).json())
            reply = result(client, job)
            assert is_within(old["result"], reply.json())
            schema = reply_schema(METHODS[old["state"]["kind"]])
            schema.model_validate_json(reply.content, strict=True)
            if reply.json().get("model"):
                body = {"data": old["body"]["data"], "model": reply.json()["model"]}
                assigned = client.post("/cluster/assign", json=body).json()
                assert assigned["labels"] == old["result"]["labels"]
                assert reply.json()["quality"]["davies_bouldin"] > 0
            assert client.get(f"{job}/download").text.startswith("id,")
            if old["result"].get("labels"):
                assert "What sets it apart" in client.get(f"{job}/report").text
            if "merges" in old["result"]:
                assert client.get(f"{job}/cut?k=2").json()["labels"] == old["result"]["labels"]
        for old in expected["datasets"]:
            path = f"/datasets/{old['summary']['id']}"
            assert old["summary"].items() <= client.get(path).json().items()
            assert old["data"].items() <= client.get(f"{path}/data").json().items()
        assert result(client, expected["queued"]).json()["labels"] == [0, 0, 1]
        ended(client, expected["canceled"], "canceled")
        server.wait_until(server.job_processes)
        under_way(client, expected["running"])
    with Database(Settings(**settings)).transaction() as connection:
        assert connection.scalars(sa.select(FORMAT_TABLE.c.version)).all() == [FORMAT]
        sizes = connection.scalars(sa.select(DATASETS.c.stored_bytes).order_by("id")).all()
        files = sorted(folder.glob("store/files/datasets/*/data.npz"))
        assert sizes == [
            old["summary"].get("stored_bytes", file.stat().st_size)
            for old, file in zip(expected["datasets"], files, strict=True)
        ]
        assert all(each["input_bytes"] for each in connection.scalars(sa.select(JOBS.c.estimate)))
        assert differences_from_the_tables(connection) == []


def differences_from_the_tables(connection):
    def is_ours(name, kind, _):
        return kind != "table" or name in METADATA.tables

    context = MigrationContext.configure(connection, opts={"include_name": is_ours})
    return compare_metadata(context, METADATA)


def test_the_migrations_make_the_tables_that_the_code_declares(server):
    with Database(Settings(data_dir=server.data_dir)).transaction() as connection:
        assert differences_from_the_tables(connection) == []


@each_format
def test_files_carry_a_format_and_an_owner_and_need_no_pickle(version, tmp_path):
    store = copy_of(version, tmp_path)
    headers = [path.read_bytes().splitlines()[0] for path in store.rglob("*.jsonl")]
    for path in [*store.rglob("input.npz"), *store.rglob("data.npz")]:
        with np.load(path, allow_pickle=False) as file:
            headers.append(dict(file)["header"].tobytes())
    stamps = {(header["format"], header["owner"]) for header in map(json.loads, headers)}
    assert stamps == {(version, "ann")}
    with closing(sqlite3.connect(store / "store" / "spanwise.db")) as database:
        used = database.execute("SELECT DISTINCT serialization FROM workflow_status").fetchall()
    assert used == [("portable_json",)]


def test_a_later_format_is_refused_untouched(tmp_path):
    store = copy_of(FORMAT, tmp_path) / "store"
    with closing(sqlite3.connect(store / "spanwise.db")) as database, database:
        database.execute("UPDATE spanwise_format SET version = version + 1")
    assert "Run the newer release" in refusal_to_start("serve", data_dir=store)

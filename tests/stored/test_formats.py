"""Every store that a release has written must open, whole, in this one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from spanwise_service.storage import FORMAT
from tests.jobs.calls import ended, result, submit, under_way
from tests.jobs.test_limits import refusal_to_start
from tests.live import Server

each_format = pytest.mark.parametrize("version", range(1, FORMAT + 1))


def copy_of(version, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"format-{version}"), tmp_path / "copy")


@each_format
def test_an_earlier_store_opens_whole_under_a_new_key(version, tmp_path):
    folder = copy_of(version, tmp_path)
    expected = json.loads((folder / "expected.json").read_text())
    with Server(data_dir=folder / "store", api_keys="ann:second") as server:
        client = server.client
        client.headers["Authorization"] = "Bearer second"
        for old in expected["finished"]:
            job = submit(client, old["body"], old["path"], headers=old["headers"])
            assert old["state"].items() <= client.get(job).json().items()
            assert result(client, job).json() == old["result"]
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
    with closing(sqlite3.connect(folder / "store" / "spanwise.db")) as database:
        assert database.execute("SELECT version FROM spanwise_format").fetchall() == [(FORMAT,)]


@each_format
def test_files_carry_a_format_and_an_owner_and_need_no_pickle(version, tmp_path):
    store = copy_of(version, tmp_path)
    headers = [path.read_bytes().splitlines()[0] for path in store.rglob("*.jsonl")]
    for path in store.rglob("*.npz"):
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

"""Makes this release's fixture: `python -m tests.stored.make`. Once released, one never changes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from examples.papers.data import OILS
from spanwise_service.storage import FORMAT
from tests.jobs.calls import KMEANS, TINY, ended, result, submit, under_way
from tests.live import Server
from tests.samples import as_json, points, random_data

KEYS = {"api_keys": "ann:first"}


def fill(client):
    """Data sets, jobs in every state, and what each should give."""
    names = {"ids": ["é", "=1+1", "a,b", "4", "5"], "classes": "xxyyy"}
    data = as_json(random_data(5, 2, moments=True, **names))
    gappy = {"intervals": [[[0, 1], None], *data["intervals"][1:]], "keys": {"n": list("abcde")}}
    requests = [
        ("/distance", {"data": data, "other": data}),
        ("/distance", {"data": data, "form": "condensed", "metric": {"name": "p_distance"}}),
        ("/cluster/hierarchical", {"data": data, "k": 2, "linkage": "ward"}),
        (KMEANS, {"data": data, "k": 2}),
        (KMEANS, {"data": gappy | {"missing": "neighbors"}, "k": 2}),
    ]
    expected = {"finished": []}
    for place, (path, body) in enumerate(requests):
        headers = {"Idempotency-Key": f"key {place}"}
        job = submit(client, body, path, headers=headers)
        outcome = {"state": ended(client, job), "result": result(client, job).json()}
        expected["finished"].append({"path": path, "body": body, "headers": headers} | outcome)
    records = {"file": ("records.csv", "unit,v,kind\né,1,x\né,4,x\nb,2.5,y\n")}
    with_gaps = {"group_by": "unit", "features_by": "kind", "missing": "keep"}
    uploads = [
        client.post("/datasets", files={"file": OILS.open("rb")}, data={"class_column": "use"}),
        client.post("/datasets/aggregate", files=records, data={"group_by": "unit"}),
        client.post("/datasets/aggregate", files=records, data=with_gaps),
    ]
    expected["datasets"] = [
        {"summary": each.json(), "data": client.get(f"{each.headers['location']}/data").json()}
        for each in uploads
    ]
    # Its blocks stay in the folders of its parts.
    in_parts = {
        "data": as_json(random_data(12, 2)),
        "metric": {"name": "p_distance", "pdf": "beta"},
    }
    job = submit(client, in_parts, "/distance", headers=(headers := {"Idempotency-Key": "parts"}))
    outcome = {"state": ended(client, job), "result": result(client, job).json()}
    assert outcome["state"]["parts"]["total"] > 1
    expected["finished"].append(
        {"path": "/distance", "body": in_parts, "headers": headers} | outcome
    )
    endless = {"data": as_json(points(*range(200))), "k": 20, "n_init": 10**6}
    expected["running"] = under_way(client, submit(client, endless))
    expected["queued"], expected["canceled"] = submit(client, TINY), submit(client, TINY)
    client.post(f"{expected['canceled']}/cancel")
    return expected


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    folder.mkdir()
    with Server(
        data_dir=folder / "store", job_retention_days=0, job_workers=1, part_seconds=0.01, **KEYS
    ) as server:
        server.client.headers["Authorization"] = "Bearer first"
        (folder / "expected.json").write_text(json.dumps(fill(server.client)) + "\n")
    with closing(sqlite3.connect(folder / "store" / "spanwise.db")) as database:
        database.execute("VACUUM")
    for name in ("lock", "reserve"):
        (folder / "store" / name).unlink()

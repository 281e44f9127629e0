"""Upload a table, cluster it, do the same as a job, and aggregate records."""

import json
import os
import sys
from io import BytesIO
from pathlib import Path

from spanwise_client import AuthenticatedClient
from spanwise_client.api.compute import assign, kmeans
from spanwise_client.api.datasets import aggregate_dataset, get_dataset_data, upload_dataset
from spanwise_client.api.jobs import get_job, submit_hierarchical, watch_job
from spanwise_client.api.results import download_result, get_hierarchical_result
from spanwise_client.models import (
    AggregateUpload,
    AssignRequest,
    IntervalUpload,
    Job,
    JobStatus,
    KMeansRequest,
    MetricName,
    MetricSpec,
    Missing,
    Model,
    Problem,
    Quality,
    TreeRequest,
)
from spanwise_client.types import File


def ok[T](reply: T | Problem | None) -> T:
    if reply is None or isinstance(reply, Problem):
        sys.exit(reply.detail if reply else "The reply was not one of the API's.")
    return reply


url, key = os.getenv("SPANWISE_URL", "http://127.0.0.1:8000"), os.getenv("SPANWISE_KEY", "none")
client = AuthenticatedClient(url, token=key)

with Path(sys.argv[1]).open("rb") as file:
    upload = IntervalUpload(file=[File(file, "table.csv")], class_column="use")
    dataset = ok(upload_dataset.sync(client=client, body=upload))

partition = ok(kmeans.sync(client=client, body=KMeansRequest(dataset_id=dataset.id, k=2)))
print("k-means:", *partition.labels)
assert isinstance(partition.model, Model)
again = AssignRequest(dataset_id=dataset.id, model=partition.model)
print("assigned:", *ok(assign.sync(client=client, body=again)).labels)

metric = MetricSpec(name=MetricName.P_DISTANCE, alpha=0.1)
request = TreeRequest(dataset_id=dataset.id, metric=metric, k=4)
job = ok(submit_hierarchical.sync(client=client, body=request))
while job.status in (JobStatus.QUEUED, JobStatus.RUNNING):
    job = ok(get_job.sync(job.id, client=client, wait=30))

tree = ok(get_hierarchical_result.sync(job.id, client=client))
assert isinstance(tree.quality, Quality)
print("tree:", *tree.labels or ())
print(f"accuracy: {tree.quality.accuracy:.2f}")
print(
    "download:", ok(download_result.sync(job.id, client=client)).payload.readline().decode().strip()
)
events = ok(watch_job.sync(job.id, client=client)).payload
states = [Job.from_dict(json.loads(line[5:])) for line in events if line.startswith(b"data:")]
print("last event:", states[-1].status)

files = [File(BytesIO(path.read_bytes()), path.name) for path in map(Path, sys.argv[2:])]
stations = ok(
    aggregate_dataset.sync(
        client=client,
        body=AggregateUpload(file=files, missing=Missing.MISSING_KEEP),
        group_by=["région", "station"],
        lower_columns=["temp, min", "rh_low"],
        upper_columns=["temp, max", "rh_high"],
        where=["year>=2023", "station!=Pier, old"],
        na_values=["-99,9", "-999"],
    )
)
data = ok(get_dataset_data.sync(stations.id, client=client))
print("stations:", "; ".join(data.ids or ()))
print("cells:", *(f"{c[0]:g}..{c[1]:g}" if c else "null" for row in data.intervals for c in row))
data.missing = Missing.MEDIAN
print("filled:", *ok(kmeans.sync(client=client, body=KMeansRequest(data=data, k=2))).labels)

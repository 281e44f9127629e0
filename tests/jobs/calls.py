"""Requests of known length, and the calls that the job tests share."""

from functools import cache

import spanwise as sw
from tests.live import wait_for
from tests.samples import as_json, points, random_data

KMEANS = "/cluster/kmeans"
_NOISE = random_data(1000)

TINY = {"data": as_json(points(0, 1, 9)), "k": 2}
SLOW = {"data": as_json(_NOISE), "k": 20, "n_init": 1000}  # about a second
ENDLESS = SLOW | {"n_init": 500_000}


@cache
def slow_criterion():
    return sw.kmeans(_NOISE, SLOW["k"], n_init=SLOW["n_init"]).criterion


def submit(client, body, path=KMEANS, **options):
    response = client.post(f"/jobs{path}", json=body, **options)
    assert response.status_code == 202, response.text
    return response.headers["location"]


def under_way(client, job):
    wait_for(lambda: client.get(job).json()["progress"] > 0, what="the job to get under way")
    return job


def ended(client, job, status="succeeded"):
    state = client.get(job, params={"wait": 100}).json()
    assert state["status"] == status, state
    return state


def result(client, job):
    response = client.get(ended(client, job)["result_url"])
    assert response.status_code == 200, response.text
    return response

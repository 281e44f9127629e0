"""The manifests: against Kubernetes' schemas, and as the commands and probes that they name."""

import signal
import time

import httpx
import pytest
import yaml
from kubernetes_validate import utils

import spanwise as sw
from spanwise_service.runtime.settings import Settings
from tests.jobs.calls import KMEANS, TINY, result, submit
from tests.live import ROOT, Process, Server, environment, free_port, spanwise, wait_for

FOLDER = ROOT / "deploy" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
RESOURCES = [
    resource
    for name in KUSTOMIZATION["resources"]
    for resource in yaml.safe_load_all((FOLDER / name).read_text())
]
PODS = {
    each["metadata"]["name"]: each["spec"]["template"]["spec"]
    for each in RESOURCES
    if each["kind"] == "Deployment"
}


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda each: each["kind"])
def test_each_resource_meets_its_schema(resource):
    utils.validate(resource, utils.latest_version(), strict=True)
    with pytest.raises(utils.ValidationError):
        utils.validate(resource | {"spec": {"misspelled": 1}}, utils.latest_version(), strict=True)


def test_the_image_is_this_release_and_the_api_has_time_to_stop():
    assert KUSTOMIZATION["images"][0]["newTag"] == sw.__version__
    drain = Settings.model_fields["drain_seconds"].default
    assert PODS["spanwise-api"]["terminationGracePeriodSeconds"] > drain + 60


def as_here(name, port, **more):
    """A pod's command, variables and probes, with `port` for 9000, and on loopback."""
    (container,) = PODS[name]["containers"]
    here = {"0.0.0.0": "127.0.0.1", "9000": str(port)}
    command = spanwise(*(here.get(each, each) for each in container["args"][1:]))
    variables = dict(each.split("=") for each in KUSTOMIZATION["configMapGenerator"][0]["literals"])
    variables |= {each["name"]: each["value"] for each in container["env"]} | more
    probes = [each["httpGet"]["path"] for field, each in container.items() if "Probe" in field]
    return command, variables, probes


def status_of(port, path):
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False).status_code
    except httpx.TransportError:
        return None


def test_the_pods_make_a_fleet_that_outlasts_postgresql_and_stops_gently(postgres, s3, tmp_path):
    store, ports = s3.settings(), [free_port(), free_port()]
    secrets = {
        "SPANWISE_API_KEYS": "ann:key",
        "SPANWISE_DATABASE_URL": postgres.settings()["database_url"],
        "SPANWISE_S3_KEY_ID": store.pop("AWS_ACCESS_KEY_ID"),
        "SPANWISE_S3_SECRET_KEY": store.pop("AWS_SECRET_ACCESS_KEY"),
    }
    for name, secret in secrets.items():
        (tmp_path / name).write_text(f"{secret}\n")
    here = {"SPANWISE_STORAGE_URL": store.pop("storage_url"), "SPANWISE_SECRETS_DIR": tmp_path}
    (api, api_variables, probes), (worker, variables, worker_probes) = (
        as_here(name, port, **store | here) for name, port in zip(PODS, ports, strict=True)
    )
    with (
        Process(worker, environment(**variables)),
        Server(api, drain_seconds=3, **api_variables) as server,
    ):
        client = server.client
        assert client.get("/metrics").status_code == 401
        assert status_of(ports[0], "/metrics") == 200
        assert status_of(ports[0], "/jobs") == 404
        client.headers["Authorization"] = "Bearer key"
        assert result(client, submit(client, TINY)).json()["labels"] == [0, 0, 1]

        postgres.stop()
        try:
            wait_for(lambda: client.get("/ready").status_code == 503)
            assert all(client.get(path).is_success for path in probes)
            assert all(status_of(ports[1], path) == 200 for path in worker_probes)
            assert client.post(KMEANS, json=TINY).is_success
        finally:
            postgres.start()

        server.popen.send_signal(signal.SIGTERM)
        began = time.monotonic()
        wait_for(lambda: status_of(server.port, "/serving") == 503)
        assert (status_of(server.port, "/ready"), status_of(server.port, "/health")) == (503, 200)
        assert client.post(KMEANS, json=TINY).is_success
        assert server.popen.wait(60) == 0
        assert time.monotonic() - began >= 3

import json
import re
import subprocess

import pytest

from spanwise.methods import METHODS
from spanwise_service.schemas.method_schemas import reply_schema
from tests.live import ROOT, environment, spanwise
from tests.samples import as_json, random_data


@pytest.fixture(scope="module")
def document(server):
    return server.client.get("/openapi.json").json()


def test_the_command_prints_the_served_document(document):
    assert json.loads(subprocess.check_output(spanwise("openapi"), env=environment())) == document


def test_the_committed_document_is_not_stale(document):
    assert json.loads((ROOT / "openapi.json").read_text()) == document, "run `make openapi`"


def test_every_operation_has_a_short_id_a_summary_and_typed_replies(document):
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert len({each["operationId"] for each in operations}) == len(operations)
    for operation in operations:
        assert re.fullmatch(r"[a-z_]{1,24}", operation["operationId"])
        assert operation["summary"]
        for status, response in operation["responses"].items():
            assert status == "204" or all(each["schema"] for each in response["content"].values())
        assert all(
            each["examples"]
            for each in operation.get("requestBody", {}).get("content", {}).values()
        )


@pytest.mark.parametrize("path", ["/datasets", "/datasets/aggregate"])
def test_each_uploads_example_runs(client, document, path):
    operation = document["paths"][path]["post"]
    body = operation["requestBody"]["content"]["multipart/form-data"]
    fields = dict(body["examples"]["csv"]["value"])
    shown = (each for each in operation["parameters"] if "examples" in each)
    query = {each["name"]: each["examples"]["csv"]["value"] for each in shown}
    reply = client.post(path, files={"file": fields.pop("file")[0]}, data=fields, params=query)
    assert reply.json()["n_objects"] == 2


@pytest.mark.parametrize("kind", METHODS.values(), ids=METHODS)
def test_each_example_runs_and_each_reply_fits_its_schema(client, document, kind):
    body = document["paths"][kind.path]["post"]["requestBody"]["content"]["application/json"]
    (example,) = (each["value"] for each in body["examples"].values())
    rich = {"data": as_json(random_data(6, moments=True, classes="aabbcc"))}
    if "model" in example:
        rich["model"] = client.post("/cluster/kmeans", json=rich | {"k": 2}).json()["model"]
    elif "metric" in example:
        rich["metric"] = None
    for request in (example, example | rich):
        response = client.post(kind.path, json=request)
        reply = reply_schema(kind).model_validate_json(response.content, strict=True)
        assert len(reply.ids) == len(request["data"]["intervals"])


def test_every_error_is_documented_as_a_problem(document):
    errors = [
        response["content"]
        for path in document["paths"].values()
        for operation in path.values()
        for status, response in operation["responses"].items()
        if status >= "400"
    ]
    assert {media for content in errors for media in content} == {"application/problem+json"}


def test_every_float_is_declared_a_double(document):
    numbers = re.findall(r'\{[^{}]*"type": "number"[^{}]*\}', json.dumps(document))
    assert numbers
    assert all('"double"' in schema for schema in numbers)


def test_the_docs_page_loads_nothing_from_elsewhere(client):
    page = client.get("/", follow_redirects=True).text
    files = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(files) >= 2
    assert all(file.startswith("/docs/") and client.get(file).is_success for file in files)

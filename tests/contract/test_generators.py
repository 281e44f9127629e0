"""The rules that keep generated clients usable, for every schema that is ever added."""

import json
import re
from collections import Counter
from http import HTTPStatus

import pytest
from starlette.exceptions import HTTPException

from spanwise_service.api.app import create_app
from spanwise_service.runtime.refusals import RefusalError, to_problem
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.common import TwoWay
from spanwise_service.schemas.method_schemas import EXAMPLE_DATA
from tests.live import ROOT

DOCUMENT = json.loads((ROOT / "openapi.json").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]
OPERATIONS = [operation for path in DOCUMENT["paths"].values() for operation in path.values()]


def objects_in(part):
    """The names of the objects that the operations' `part` leads to, at any depth."""
    names, nodes = set(), [operation.get(part) for operation in OPERATIONS]
    while new := set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(nodes))) - names:
        names, nodes = names | new, [SCHEMAS[name] for name in new]
    return {name for name in names if "properties" in SCHEMAS[name]}


def test_no_two_enums_give_go_the_same_constant():
    constants = [
        name.upper()
        for schema in SCHEMAS.values()
        for name in schema.get("x-enum-varnames", schema.get("enum", ()))
    ]
    assert {"QUEUED", "MISSING_ERROR"} <= set(constants)
    assert [name for name, uses in Counter([*constants, *SCHEMAS]).items() if uses > 1] == []


def test_every_object_in_a_reply_may_gain_a_field():
    assert {"Problem", "Estimate", "FeaturePdf"} <= objects_in("responses")
    for name in objects_in("responses"):
        assert SCHEMAS[name]["additionalProperties"] is True, name


def test_objects_that_are_only_sent_are_declared_closed():
    only_sent = objects_in("requestBody") - objects_in("responses")
    assert {SCHEMAS[name].get("additionalProperties") for name in only_sent} == {False}


@pytest.mark.parametrize("part", ["data", "metric"])
def test_a_request_refuses_unknown_fields_in_objects_that_replies_share(client, part):
    body = {"data": EXAMPLE_DATA, "metric": {"name": "l2"}}
    reply = client.post("/distance", json=body | {part: body[part] | {"colour": 1}})
    assert [fault["field"] for fault in reply.json()["errors"]] == [f"{part}.colour"]


def test_objects_that_go_both_ways_are_made_to():
    both_ways = objects_in("requestBody") & objects_in("responses")
    assert both_ways == {kind.__name__ for kind in TwoWay.__subclasses__()}


def test_a_field_in_camel_case_is_ignored_only_as_a_copy(client):
    shapes = [{"name": "normal"}] * 2
    metric = {"name": "p_distance", "featurePdfs": shapes}
    alone = client.post("/distance", json={"data": EXAMPLE_DATA, "metric": metric})
    assert [fault["field"] for fault in alone.json()["errors"]] == ["metric.featurePdfs"]
    metric["feature_pdfs"] = shapes
    copied = client.post("/distance", json={"data": EXAMPLE_DATA, "metric": metric})
    assert copied.json()["metric"]["feature_pdfs"][0]["name"] == "normal"
    unset = {"name": "p_distance", "featurePdfs": None}
    assert client.post("/distance", json={"data": EXAMPLE_DATA, "metric": unset}).is_success


def test_a_form_declares_no_list_but_its_files():
    bodies = [operation.get("requestBody", {}).get("content", {}) for operation in OPERATIONS]
    forms = [body["multipart/form-data"] for body in bodies if "multipart/form-data" in body]
    assert forms
    for form in forms:
        fields = SCHEMAS[form["schema"]["$ref"].rpartition("/")[2]]["properties"]
        assert [name for name in fields if '"array"' in json.dumps(fields[name])] == ["file"]


def test_an_uploads_query_is_checked_as_its_form_is(client):
    reply = client.post("/datasets?colour=red", files={"file": b"x_min,x_max\n1,2\n"})
    assert [fault["field"] for fault in reply.json()["errors"]] == ["colour"]


def test_a_reply_that_is_neither_json_nor_plain_text_is_declared_as_bytes_first():
    successes = [
        response["content"]
        for operation in OPERATIONS
        for status, response in operation["responses"].items()
        if status < "400" and "content" in response
    ]
    understood = ["application/json"], ["text/plain"]
    others = [content for content in successes if list(content) not in understood]
    assert any("text/event-stream" in content for content in others)
    for content in others:
        assert next(iter(content)) == "application/octet-stream"
        assert content["application/octet-stream"]["schema"]["format"] == "binary"


def test_a_comma_in_a_field_is_never_taken_for_a_list(client):
    records = b'a,b,"a,b",x\n1,1,p,5\n1,1,q,6\n'
    fields = {"group_by": "a,b", "columns": "x"}
    reply = client.post("/datasets/aggregate", files={"file": records}, data=fields).json()
    assert (reply["keys"], reply["n_objects"]) == (["a,b"], 2)


@pytest.mark.parametrize("charset", ["ISO-8859-1", "UTF-8"])
def test_a_field_is_read_in_the_charset_that_it_declares(client, charset):
    parts = {
        "file": "région,x\nNord,1\nSud,2\n".encode(),
        "group_by": (None, "région".encode(charset), f"text/plain; charset={charset}"),
    }
    assert client.post("/datasets/aggregate", files=parts).json()["keys"] == ["région"]


def test_python_3_13s_words_for_statuses_change_neither_document_nor_problem(monkeypatch):
    for status, phrase in {413: "Content Too Large", 422: "Unprocessable Content"}.items():
        monkeypatch.setattr(HTTPStatus(status), "phrase", phrase)
    assert json.loads(json.dumps(create_app(Settings()).openapi())) == DOCUMENT
    assert to_problem(RefusalError("invalid_data", "")).title == "Unprocessable Entity"
    assert to_problem(HTTPException(413)).code == "request_entity_too_large"

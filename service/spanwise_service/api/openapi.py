"""Corrects the OpenAPI document where FastAPI's own would mislead a client generator."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from http import HTTPStatus
from typing import Any

from pydantic.alias_generators import to_snake

from spanwise_service.api.responses import PROBLEM_JSON
from spanwise_service.runtime.refusals import title_of
from spanwise_service.schemas.problem import Problem

_Node = dict[str, Any]
_SCHEMAS = "#/components/schemas/"


def suit_generators(document: _Node) -> None:
    """Changes `document` in place. docs/clients.md gives the reason for each rule."""
    schemas = document["components"]["schemas"]
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    declared = deepcopy(schemas)  # two routes may share a form
    for operation in operations:
        _declare_problems(operation["responses"])
        if form := operation.get("requestBody", {}).get("content", {}).get("multipart/form-data"):
            _move_lists_to_query(operation, form, schemas, declared)
    _open_replies([operation["responses"] for operation in operations], schemas)
    _name_shared_values(schemas)


def _declare_problems(responses: _Node) -> None:
    """FastAPI lists every declared model under the media type of the route's success."""
    for status, response in responses.items():
        if int(status) >= HTTPStatus.BAD_REQUEST:
            response["description"] = title_of(int(status))
            response["content"] = {PROBLEM_JSON: {"schema": {"$ref": _SCHEMAS + Problem.__name__}}}


def _move_lists_to_query(operation: _Node, form: _Node, schemas: _Node, declared: _Node) -> None:
    """In a form, Java throws on a list that is unset, and others join its items with commas."""
    title = form["schema"]["$ref"].removeprefix(_SCHEMAS)
    for name, field in declared[title]["properties"].items():
        if field.get("type") == "array" and field["items"].get("format") != "binary":
            schemas[title]["properties"].pop(name, None)
            parameter = {"name": name, "in": "query", "description": field["description"]}
            parameter["schema"] = {"type": "array", "items": field["items"]}
            operation.setdefault("parameters", []).append(parameter)
            for example_name, example in form["examples"].items():
                if name in example["value"]:
                    value = example["value"].pop(name)
                    parameter.setdefault("examples", {})[example_name] = {"value": value}


def _open_replies(node: Any, schemas: _Node) -> None:
    """Go refuses a field that a later release adds, unless its object expressly allows more."""
    for name in _schemas_named_in(node):
        schema = schemas[name]
        if "properties" in schema and not schema.get("additionalProperties"):
            schema["additionalProperties"] = True
            _open_replies(schema, schemas)


def _schemas_named_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and "$ref" in node:
        yield node["$ref"].removeprefix(_SCHEMAS)
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _schemas_named_in(child)


def _name_shared_values(schemas: _Node) -> None:
    """Go's constants share one namespace, so a value of two enums gets each one's name in front."""
    enums = {name: schema for name, schema in schemas.items() if "enum" in schema}
    uses = Counter(value for schema in enums.values() for value in schema["enum"])
    for name, schema in enums.items():
        if any(uses[value] > 1 for value in schema["enum"]):
            schema["x-enum-varnames"] = [
                (f"{to_snake(name)}_{value}" if uses[value] > 1 else value).upper()
                for value in schema["enum"]
            ]

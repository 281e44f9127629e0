"""A request's JSON, checked and parted into options, data sets, and references to stored ones."""

import gc
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from spanwise import Intervals
from spanwise.errors import Fault, InputError, within
from spanwise_service.errors import RefusalError, schema_error
from spanwise_service.operations.base import Operation
from spanwise_service.schemas.requests import Options

REFERENCES = {"data": "dataset_id", "other": "other_dataset_id"}


class Parsed(NamedTuple):
    options: Options
    sets: dict[str, Intervals]
    stored: dict[str, str]
    """The ids of the sets that are still to be loaded."""

    def complete(
        self, kind: type[Operation[Any]], load: Callable[[str], Intervals]
    ) -> Operation[Any]:
        """The operation, checked in full. `load` fetches a stored data set."""
        return kind(self.options, self.sets | {role: load(at) for role, at in self.stored.items()})


def parse(kind: type[Operation[Any]], body: bytes) -> Parsed:
    gc.disable()  # it would walk the millions of new lists again and again
    try:
        return _part(kind, dict(kind.request_type.model_validate(_read_json(body))))
    except ValidationError as error:
        raise schema_error(error) from None
    finally:
        gc.enable()


def _part(kind: type[Operation[Any]], fields: dict[str, Any]) -> Parsed:
    sets, stored = {}, {}
    for role, reference in REFERENCES.items():
        data, dataset_id = fields.pop(role, None), fields.pop(reference, None)
        if data is not None and dataset_id is not None:
            raise _wrong(reference, f"cannot be given together with {role}. Give one of them.")
        if data is not None:
            with within(role):
                sets[role] = data.to_core()
        elif dataset_id is not None:
            stored[role] = dataset_id
        elif role == "data":
            raise _wrong(role, "is missing. Give data, or a dataset_id.")
    return Parsed(kind.options_type.model_validate(fields), sets, stored)


def _wrong(field: str, message: str) -> InputError:
    return InputError("invalid_request", [Fault(field, message)])


def _read_json(body: bytes) -> Any:
    try:
        # NaN and 1e999 get through, so that the core can name their cell.
        return from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=True)
    except ValueError as error:
        reason = str(error).replace("recursion limit exceeded", "it is nested too deeply")
        raise RefusalError(
            "invalid_json", f"The body is not valid JSON: {reason}. Send one JSON object, in UTF-8."
        ) from None

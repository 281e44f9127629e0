"""A request's JSON, checked and parted into options, data sets, and references to stored ones."""

import gc
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from spanwise import Intervals
from spanwise._engine.threads import Progress, no_progress
from spanwise.data.intervals import outline
from spanwise.errors import Fault, InputError, within
from spanwise_service.operations.admission import (
    check_filling,
    check_memory_to_read,
    check_size,
)
from spanwise_service.operations.base import Operation
from spanwise_service.runtime.refusals import RefusalError, schema_error
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.requests import Options

REFERENCES = {"data": "dataset_id", "other": "other_dataset_id"}


class Parsed(NamedTuple):
    options: Options
    sets: dict[str, Intervals]
    stored: dict[str, str]
    """The ids of the sets that are still to be loaded."""
    unfilled: tuple[str, ...] = ()
    """The sets whose gaps are still to be filled from neighbors."""

    @property
    def is_at_hand(self) -> bool:
        """Whether nothing is to be loaded or filled."""
        return not (self.stored or self.unfilled)

    def check_outline(
        self,
        kind: type[Operation[Any]],
        outline_of: Callable[[str], Intervals],
        admit: Callable[[Operation[Any]], object],
    ) -> None:
        """Lets `admit` refuse the same work on data of this size, before any are loaded or filled.

        `outline_of` gives such data for a stored set's id, or refuses the id.
        """
        outlines = {role: outline_of(at) for role, at in self.stored.items()}
        for role, data in self.sets.items():
            outlines[role] = outline(len(data), data.n_features, data.moments is not None)
        with suppress(InputError):  # the real data will show that better
            admit(kind(self.options, outlines))

    def complete(
        self,
        kind: type[Operation[Any]],
        load: Callable[[str], Intervals],
        progress: Progress = no_progress,
    ) -> Operation[Any]:
        """The operation, checked in full. `load` fetches a set whose outline has been checked."""
        sets = dict(self.sets)
        for role in self.unfilled:
            with within(role):
                sets[role] = sets[role].without_gaps("neighbors", progress=progress)
        return kind(self.options, sets | {role: load(at) for role, at in self.stored.items()})


def parse(kind: type[Operation[Any]], body: bytes, settings: Settings) -> Parsed:
    check_memory_to_read(body, settings)
    gc.disable()  # it would walk the millions of new lists again and again
    try:
        parsed = _part(kind, dict(kind.request_type.model_validate(_read_json(body))))
    except ValidationError as error:
        raise schema_error(error) from None
    finally:
        gc.enable()
    for data in parsed.sets.values():
        check_size(data, settings)
    for role in parsed.unfilled:
        check_filling(parsed.sets[role], settings)
    return parsed


def _part(kind: type[Operation[Any]], fields: dict[str, Any]) -> Parsed:
    sets, stored, unfilled = {}, {}, []
    for role, reference in REFERENCES.items():
        data, dataset_id = fields.pop(role, None), fields.pop(reference, None)
        if data is not None and dataset_id is not None:
            raise _wrong(reference, f"cannot be given together with {role}. Give one of them.")
        if data is not None:
            with within(role):
                sets[role] = data.to_core(kind.takes_gaps)
            if data.missing == "neighbors" and sets[role].has_gaps:
                unfilled.append(role)
        elif dataset_id is not None:
            stored[role] = dataset_id
        elif role == "data":
            raise _wrong(role, "is missing. Give data, or a dataset_id.")
    return Parsed(kind.options_type.model_validate(fields), sets, stored, tuple(unfilled))


def _wrong(field: str, message: str) -> InputError:
    return InputError("invalid_request", [Fault(field, message)])


def _read_json(body: bytes) -> Any:
    try:
        # NaN and 1e999 get through, so that the core can name their cell.
        return from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise RefusalError(
                "invalid_json",
                "The body is nested too deeply: over 200 levels. No request needs more than 6.",
            ) from None
        raise RefusalError(
            "invalid_json", f"The body is not valid JSON: {error}. Send one JSON object, in UTF-8."
        ) from None

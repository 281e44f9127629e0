"""A request's JSON, checked and parted into options, data sets, and references to stored ones."""

import gc
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import from_json

from spanwise import Intervals
from spanwise.errors import Fault, InputError, within
from spanwise.methods import Progress, no_progress
from spanwise_service.operations.admission import (
    check_filling,
    check_memory_to_read,
    check_size,
)
from spanwise_service.operations.operation import MethodType, Operation
from spanwise_service.runtime.refusals import RefusalError, schema_error
from spanwise_service.runtime.settings import Settings
from spanwise_service.schemas.common import Strict
from spanwise_service.schemas.method_schemas import data_references, request_schema


class Parsed(NamedTuple):
    """A request whose JSON has been read. `sets` are the data that it held, by role."""

    options: dict[str, Any]
    """Those that were given, as JSON."""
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
        kind: MethodType,
        outline_of: Callable[[str], Intervals],
        admit: Callable[[Operation], object],
    ) -> None:
        """Lets `admit` refuse the same work on data of this size, before any are loaded or filled.

        `outline_of` gives such data for a stored set's id, or refuses the id.
        """
        outlines = {role: outline_of(at) for role, at in self.stored.items()}
        outlines |= self.sets
        for role in self.unfilled:
            data = self.sets[role]
            outlines[role] = Intervals.placeholder(
                len(data), data.n_features, data.moments is not None
            )
        with suppress(InputError):  # the real data will show that better
            admit(Operation.from_json(kind, self.options, outlines))

    def complete(
        self,
        kind: MethodType,
        load: Callable[[str], Intervals],
        progress: Progress = no_progress,
    ) -> Operation:
        """The operation, checked in full. `load` fetches a set whose outline has been checked."""
        sets = dict(self.sets)
        for role in self.unfilled:
            with within(role):
                sets[role] = sets[role].without_gaps("neighbors", progress=progress)
        sets |= {role: load(at) for role, at in self.stored.items()}
        return Operation.from_json(kind, self.options, sets)


def parse(kind: MethodType, body: bytes, settings: Settings) -> Parsed:
    """Reads the `body` of a request to the method `kind`, within the `settings`' limits."""
    check_memory_to_read(body, settings)
    gc.disable()  # it would walk the millions of new lists again and again
    try:
        parsed = _part(kind, request_schema(kind).model_validate(_read_json(body)))
    except ValidationError as error:
        raise schema_error(error) from None
    finally:
        gc.enable()
    for data in parsed.sets.values():
        check_size(data, settings)
    for role in parsed.unfilled:
        check_filling(parsed.sets[role], settings)
    return parsed


def _part(kind: MethodType, request: Strict) -> Parsed:
    sets, stored, unfilled = {}, {}, []
    references = data_references(kind)
    for role, reference in references.items():
        data, dataset_id = getattr(request, role), getattr(request, reference)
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
    of_data = {*references, *references.values()}
    options = request.model_dump(mode="json", exclude=of_data, exclude_none=True)
    return Parsed(options, sets, stored, tuple(unfilled))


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

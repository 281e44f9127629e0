"""Each method's request and reply, made from its declaration."""

import inspect
from functools import cache
from types import NoneType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import Field, create_model

import spanwise as sw
from spanwise.methods import METHODS, Fields, Method
from spanwise.options import Choices
from spanwise_service.schemas.common import Number, Strict, enum_of, fields_of
from spanwise_service.schemas.object_schemas import Cluster, Data, MetricSpec, Model, Quality

EXAMPLE_DATA = {
    "intervals": [
        [[-27, -18], [170, 204]],
        [[-5, -4], [192, 208]],
        [[30, 38], [40, 48]],
        [[22, 32], [53, 77]],
    ],
    "ids": ["Linseed", "Perilla", "Beef", "Hog"],
    "features": ["freezing_point", "iodine_value"],
}

_SCHEMAS: dict[type, type] = {
    sw.Cluster: Cluster,
    sw.Intervals: Data,
    sw.Metric: MetricSpec,
    sw.Model: Model,
    sw.Quality: Quality,
}


def plot_kinds() -> Any:
    """The type of every kind of picture that some method has."""
    kinds = (kind for method in METHODS.values() for kind in method.plot_kinds)
    return enum_of(Choices("PlotKind", sorted(set(kinds))))


@cache
def data_references(method: type[Method[Any, Any]]) -> dict[str, str]:
    """For each data set that a `method` takes, the field that names a stored one in its place."""
    others = [each.name for each in method.options_type.offered() if each.kind is sw.Intervals]
    return {"data": "dataset_id"} | {role: f"{role}_dataset_id" for role in others}


@cache
def request_schema(method: type[Method[Any, Any]]) -> type[Strict]:
    """The body that the `method`'s routes take.

    The order of its fields is part of the fingerprint behind an `Idempotency-Key`.
    """
    options = fields_of(method.options_type.offered(), _SCHEMAS)
    fields = {
        "data": (Data | None, Field(None, description="Give this or `dataset_id`.")),
        "dataset_id": (str | None, Field(None, description="A stored data set.")),
    }
    if "metric" in options:
        fields["metric"] = options.pop("metric")
    drawn = Field(None, description="Also draw the result, as `svg` in the reply.")
    fields |= {"plot": (plot_kinds() | None, drawn), **options}
    for role, reference in data_references(method).items():
        stored = Field(None, description=f"A stored data set, in place of `{role}`.")
        fields.setdefault(reference, (str | None, stored))
    name = method.options_type.__name__.removesuffix("Options") + "Request"
    return _create(name, None, fields)


def reply_schema(method: type[Method[Any, Any]]) -> type[Strict]:
    """The body of the `method`'s reply. Replies are written as plain mappings, not through it."""
    declared: type = method.reply_type
    return _schema_of(declared, has_picture=True)


@cache
def _schema_of(declared: Any, has_picture: bool = False) -> type[Strict]:
    """The schema of a subclass of `Fields`."""
    fields = {}
    for name, annotation in declared.annotations().items():
        notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
        description = next((note for note in notes if isinstance(note, str)), None)
        default = getattr(declared, name, ...)
        fields[name] = (_reply_type(annotation), Field(default, description=description))
    if has_picture:
        fields["svg"] = (
            str | None,
            Field(None, description="The picture, if `plot` asked for one."),
        )
    summary = inspect.cleandoc(declared.__doc__ or "").partition("\n\n")[0]
    return _create(declared.__name__.removesuffix("Fields"), summary, fields)


def _reply_type(annotation: Any) -> Any:
    """The schema's type for the `annotation` of a reply's field."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner, note, *_ = arguments
        return enum_of(note) if isinstance(note, Choices) else _reply_type(inner)
    if origin is Union:
        (inner,) = (member for member in arguments if member is not NoneType)
        return _reply_type(inner) | None
    if origin is list:
        return list[_reply_type(arguments[0])]  # type: ignore[misc]
    if issubclass(annotation, Fields):
        return _schema_of(annotation)
    return Number if annotation is float else _SCHEMAS.get(annotation, annotation)


def _create(name: str, summary: str | None, fields: dict[str, Any]) -> type[Strict]:
    return create_model(name, __base__=Strict, __module__=__name__, __doc__=summary, **fields)

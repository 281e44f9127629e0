"""A command's options, as the JSON that a request would hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

import spanwise as sw
from spanwise.errors import invalid_parameter, quoted
from spanwise.file_options import IntervalOptions, RecordOptions
from spanwise.options import REQUIRED, Choices, Option, options_of
from spanwise_service.operations.operation import MethodType

_OF_FILES = [*IntervalOptions.offered(), *RecordOptions.offered()]
_TAKEN = {"file", "output", "save_model", "report", "table", "plot_kind", "x", "y", "help"}
_TAKEN |= {each.name for each in _OF_FILES}
_OF_METRICS = {each.name: each.kind for each in options_of(sw.Metric)}


def flag_of(option: Option) -> str:
    """A method's `option` as a flag. One that files or metrics have too is like --method-trim.

    A method with no metric may offer a metric's list of choices, such as the scales, in its place.
    """
    of_metrics = _OF_METRICS.get(option.name)
    is_lent = isinstance(of_metrics, Choices) and option.kind is of_metrics
    is_taken = option.name in _TAKEN or (of_metrics is not None and not is_lent)
    return f"method_{option.name}" if is_taken else option.name


def options_as_json(method: MethodType, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `method`'s options among those `given`, but for any that are data sets."""
    options = {}
    for each in method.options_type.offered():
        if each.kind is sw.Metric:
            if any(part.name in given for part in options_of(sw.Metric)) or "metric" in given:
                options[each.name] = _metric(given, method.usual_metric(given))
        elif flag_of(each) in given:
            if each.kind is not sw.Intervals:
                options[each.name] = _value(each, given[flag_of(each)])
        elif each.default is REQUIRED:
            remedy = "Give a file that --save-model wrote." if each.kind is sw.Model else each.help
            raise invalid_parameter(flag_of(each), f"is missing. {remedy}")
    return options


def _metric(given: Mapping[str, Any], usual: sw.Metric) -> dict[str, Any]:
    """Without --metric, its other options change the `usual` one."""
    metric = {"name": usual.name, "scale": usual.scale}
    if "metric" in given:
        metric = {"name": given["metric"]}
    own = [each for each in options_of(sw.Metric) if each.name in given]
    return metric | {each.name: _value(each, given[each.name]) for each in own}


def _value(option: Option, value: Any) -> Any:
    if option.kind is sw.Model:
        return _read_model(option.name, value)
    if not option.is_list or option.kind is str:
        return value
    items = [item.strip() for text in value for item in text.split(",")]
    if option.kind is sw.Shape:
        shapes = [item.split(":") for item in items]
        return [
            {"name": name, "params": [_number(option.name, float, text) for text in params]}
            for name, *params in shapes
        ]
    if option.kind in (int, float):
        return [_number(option.name, option.kind, item) for item in items]
    return items


def _number(name: str, kind: type, text: str) -> Any:
    try:
        return kind(text)
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise invalid_parameter(
            name, f"cannot read {quoted(text)}. Give {wanted}, with commas between."
        ) from None


def _read_model(name: str, path: Path) -> Any:
    """From a file that holds a model, or a whole reply that has one."""
    try:
        content = orjson.loads(path.read_text("utf-8-sig", errors="replace"))
    except orjson.JSONDecodeError as error:
        raise invalid_parameter(
            name, f"is not JSON: {error}. Give a file that --save-model wrote."
        ) from None
    for field in ("best", "model"):
        if isinstance(content, dict) and field in content:
            content = content[field]
    if content is None:
        raise invalid_parameter(name, "holds a tree with no cut, and so no model. Give it a --k.")
    return content

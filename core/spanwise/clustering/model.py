"""What a clustering has learned: all that is needed to label new objects."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from spanwise.arrays import Floats, Ints
from spanwise.clustering.partitioning.adaptive import LARGEST_FACTOR
from spanwise.clustering.partitioning.plan import check_fuzziness
from spanwise.errors import check_choice, check_whole, invalid_parameter, renaming, within
from spanwise.intervals import Intervals
from spanwise.metrics.metric import Metric, check_metric

FORMAT = 1
_AS_RETURNED = "Send the model as it was returned."


@dataclass(frozen=True, eq=False)
class Model:
    """Prototype i stands for label i. `to_dict` gives the service's `model` object."""

    metric: Metric
    prototypes: Intervals
    scaling: Floats
    """What each feature is divided by."""
    ranges: Floats | None = None
    """Each feature's range in the clustered data, if the metric reads it."""
    feature_weights: Floats | None = None
    """k x p, from adaptive distances."""
    fuzziness: float | None = None

    # These three let the clustered objects get their own labels even on ties, to the last bit.
    priority: Ints | None = None
    """The labels, in the order in which they win ties."""
    origin: Floats | None = None
    """What was subtracted from each feature."""
    remainders: Floats | None = None
    """k x p x 2: what rounding took from the prototypes when that was added back."""

    def to_dict(self) -> dict[str, Any]:
        """Lists and numbers, fit for JSON."""
        return {name: _plain(value) for name, value in self.parts().items()}

    def parts(self) -> dict[str, Any]:
        """As `to_dict`, but with NumPy arrays for lists of numbers."""
        data = self.prototypes
        return vars(self) | {
            "format": FORMAT,
            "metric": self.metric.to_dict(),
            "prototypes": data.bounds,
            "mean": None if data.mean is None else data.mean.copy(),
            "std": None if data.std is None else data.std.copy(),
            "features": data.features,
            "histograms": data.histograms,
        }

    @classmethod
    def from_dict(cls, parts: Mapping[str, Any]) -> Self:
        """Checks all of it. Only `format`, `metric` and `prototypes` are required."""
        with within("model"):
            check_whole("format", parts.get("format"), 1)
            if parts["format"] > FORMAT:
                raise invalid_parameter("format", "is that of a newer release. Upgrade this one.")
            for name in parts:
                check_choice("fields", name, _FIELDS)
            metric = _read_metric(parts)
            if metric.centre is None and parts.get("origin") is not None:
                raise invalid_parameter("origin", f"does not suit {metric.name}. {_AS_RETURNED}")
            prototypes = _read_prototypes(parts, metric)
            if metric.scale != "none" and parts.get("scaling") is None:
                raise invalid_parameter("scaling", f"is missing. {_AS_RETURNED}")
            if metric.definition.over_range != (parts.get("ranges") is not None):
                raise invalid_parameter("ranges", f"does not suit {metric.name}. {_AS_RETURNED}")
            if parts.get("fuzziness") is not None:
                check_fuzziness(parts["fuzziness"], metric)
            numbers = _read_numbers(parts, *prototypes.bounds.shape[:2])
            return cls(metric, prototypes, fuzziness=parts.get("fuzziness"), **numbers)


_FIELDS = (
    "format",
    "mean",
    "std",
    "features",
    "histograms",
    *(part.name for part in fields(Model)),
)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _read_metric(parts: Mapping[str, Any]) -> Metric:
    spec, names = parts.get("metric"), {field.name for field in fields(Metric)}
    if not isinstance(spec, Mapping) or "name" not in spec or not spec.keys() <= names:
        raise invalid_parameter("metric", f"is not a metric. {_AS_RETURNED}")
    with within("metric"):
        return Metric(**spec)


def _read_prototypes(parts: Mapping[str, Any], metric: Metric) -> Intervals:
    others: dict[str, Any] = {
        name: parts.get(name) for name in ("mean", "std", "features", "histograms")
    }
    with renaming(lambda field: field.removeprefix("data.").replace("intervals", "prototypes")):
        prototypes = Intervals.from_pairs(parts.get("prototypes", ()), **others)
        check_metric(prototypes, metric)
    return prototypes


def _read_numbers(parts: Mapping[str, Any], k: int, features: int) -> dict[str, Any]:
    huge, tiny, read = 1e101, 5e-324, {"scaling": np.ones(features)}
    for name, shape, least, most in (
        ("scaling", (features,), tiny, huge),
        ("ranges", (features,), tiny, huge),
        ("feature_weights", (k, features), 1 / LARGEST_FACTOR, LARGEST_FACTOR),
        ("priority", (k,), 0, k - 1),
        ("origin", (features,), -huge, huge),
        ("remainders", (k, features, 2), -huge, huge),
    ):
        if parts.get(name) is not None:
            try:
                values = np.array(parts[name], np.float64)
            except (TypeError, ValueError, OverflowError):
                values = np.empty(0)
            if values.shape != shape or not ((least <= values) & (values <= most)).all():
                size = " x ".join(map(str, shape))
                raise invalid_parameter(
                    name, f"must be {size} numbers from {least:g} to {most:g}. {_AS_RETURNED}"
                )
            read[name] = values
    if "priority" in read:
        if not np.array_equal(np.sort(read["priority"]), np.arange(k)):
            raise invalid_parameter("priority", f"must name each label once. {_AS_RETURNED}")
        read["priority"] = read["priority"].astype(np.int64)
    return read

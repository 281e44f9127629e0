"""The rules that the names, bounds, moments and histograms of `Intervals` must meet together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from spanwise._engine.arrays import Floats
from spanwise.data.names import name_or_place
from spanwise.data.validation import read_numbers, read_weights
from spanwise.errors import check_list, invalid_data, quoted

if TYPE_CHECKING:
    from spanwise.data.intervals import Intervals

# How far, relative to its bounds' magnitude, the sum behind a mean may have drifted.
_MEAN_ROUNDING = 1e-12

Histograms = Iterable[Iterable[float]] | None


def check_names(data: "Intervals") -> None:
    """Refuses names that are too few or too many, and a feature that is named twice."""
    for field, names, count, each in (
        ("ids", data.ids, data.n_objects, "object"),
        ("classes", data.classes, data.n_objects, "object"),
        ("features", data.features, data.n_features, "feature"),
        *(
            (f"keys[{quoted(name)}]", key, data.n_objects, "object")
            for name, key in (data.keys or {}).items()
        ),
    ):
        if names is not None and len(names) != count:
            raise invalid_data(
                field, f"has {len(names)} entries. Give {count}: one for each {each}."
            )
    for name, uses in Counter(data.features).most_common():
        if uses > 1:
            raise invalid_data(
                "features", f"names {quoted(name)} {uses} times. Give each its own name."
            )


def check_order(data: "Intervals") -> None:
    """Refuses each cell whose lower bound is above its upper one."""
    data.refuse(
        data.lower > data.upper,
        "intervals",
        lambda at: (
            f"the lower bound {data.lower[at]} is above the upper bound {data.upper[at]}. "
            "Write each interval as [lower, upper]."
        ),
    )


def read_moments(data: "Intervals", mean: ArrayLike | None, std: ArrayLike | None) -> Floats | None:
    """Returns n x p x 2: the `mean` and `std` of each cell, checked against its bounds."""
    if mean is None and std is None:
        return None
    if mean is None or std is None:
        raise invalid_data(
            "mean" if mean is None else "std", "is missing. Give both mean and std, or neither."
        )
    means = read_like(data, data.lower, mean, "mean", data.has_gaps)
    stds = read_like(data, data.lower, std, "std", data.has_gaps)
    if data.has_gaps:
        gaps, problem = data.gaps, "is missing, though its interval is not. Give a number."
        data.refuse(np.isnan(means) & ~gaps, "mean", lambda _: problem)
        data.refuse(np.isnan(stds) & ~gaps, "std", lambda _: problem)
        means, stds = np.where(gaps, np.nan, [means, stds])
    moments = np.empty(data.bounds.shape)
    inside, moments[..., 1] = np.clip(means, data.lower, data.upper, out=moments[..., 0]), stds
    is_outside = (means < inside) | (means > inside)
    if is_outside.any():
        sizes = abs(data.bounds[is_outside]).max(axis=1)
        is_outside[is_outside] = (
            abs(means[is_outside] - inside[is_outside]) > _MEAN_ROUNDING * sizes
        )
    data.refuse(
        is_outside,
        "mean",
        lambda at: (
            f"{means[at]} lies outside its interval {data.bounds[at].tolist()}. "
            "Give the mean of the points within the interval."
        ),
    )
    data.refuse(stds < 0, "std", lambda at: f"{stds[at]} is negative. Give 0 or more.")
    return moments


def read_histograms(data: "Intervals", histograms: Histograms) -> list[list[float]] | None:
    """Returns each feature's bin weights, checked."""
    if histograms is None:
        return None
    check_list("histograms", histograms, "with a list of bin weights for each feature")
    read = [read_weights(f"histograms[{at}]", row, "bin") for at, row in enumerate(histograms)]
    if len(read) != data.n_features:
        raise invalid_data(
            "histograms",
            f"has {len(read)} entries. Give {data.n_features}: one for each feature.",
        )
    return list(map(list, read))


def read_like(
    data: "Intervals", table: Floats, values: ArrayLike, field: str, gaps: bool
) -> Floats:
    """Reads the `values` of `field`, which must have the shape of `table`."""
    numbers = read_numbers(
        values, field, partial(place_name, data), width=table.shape[1], gaps=gaps
    )
    if numbers.shape != table.shape:
        found, wanted = (" x ".join(map(str, array.shape)) for array in (numbers, table))
        raise invalid_data(field, f"is {found}. Give {wanted}: one number for each cell.")
    return numbers


def place_name(data: "Intervals", index: Sequence[int]) -> str:
    """How a message begins for the object, or the cell, at `index`."""
    feature = f", feature {data.feature_name(index[1])}" if len(index) > 1 else ""
    return f"object {name_or_place(data.ids, index[0])}{feature}: "

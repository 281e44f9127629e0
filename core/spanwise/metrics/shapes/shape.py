"""A caller's choice of density shape for one feature, and the numbers that its term reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise.data.validation import read_weights
from spanwise.errors import check_choice, check_list, invalid_data, invalid_parameter, within
from spanwise.metrics.shapes import areas
from spanwise.metrics.shapes.curves import fit_curve
from spanwise.options import REQUIRED, Choices, option

_CLOSED_FORMS = {
    "uniform": areas.uniform,
    "normal": areas.normal,
    "triangular": areas.triangular,
    "laplace": areas.laplace,
}
SHAPES = (*_CLOSED_FORMS, "beta", "histogram", "estimated")

Pdf = Annotated[str, Choices("Pdf", SHAPES)]
MOST_BINS = 256
_DEFAULT_BETA = (2.0, 5.0)
_LEAST_BETA, _MOST_BETA = 0.01, 10_000
_CLOSED_TOLERANCE, _INTEGRATED_TOLERANCE = 5e-11, 2e-8
_NO_CORNERS = np.empty(0)


@dataclass(frozen=True)
class Shape:
    """How points are spread within the intervals of one feature, for `p_distance`.

    Args:
        name: `uniform`, `normal`, `triangular`, `laplace`, `beta`, `histogram` or `estimated`.
        params: For `beta`, [a, b], by default [2, 5]. For `histogram`, the weights of equal bins.

    Examples:
        >>> metric = sw.Metric("p_distance", feature_pdfs=["normal", sw.Shape("beta")])
        >>> metric.feature_pdfs[1]
        Shape(name='beta', params=(2.0, 5.0))
    """

    name: Pdf = option("The shape.", REQUIRED)
    params: Sequence[float] | None = option(
        "`beta`: [a, b], by default [2, 5]. `histogram`: weights of equal bins."
    )

    def __post_init__(self) -> None:
        check_choice("name", self.name, SHAPES)
        params = self.params
        if params is not None:
            check_list("params", params, "of numbers")
            params = list(params) or None
        if self.name == "beta":
            params = _read_beta(params or _DEFAULT_BETA)
        elif self.name == "histogram":
            params = _read_bins(params)
        elif params is not None:
            raise invalid_parameter(
                "params", f"{self.name} has no params. Leave them out, or use beta or histogram."
            )
        object.__setattr__(self, "params", params)


def _read_beta(params: Sequence[float]) -> tuple[float, ...]:
    read = read_weights("params", params, "of a and b")
    if len(read) != 2 or min(read) < _LEAST_BETA or max(read) > _MOST_BETA:
        raise invalid_parameter(
            "params", f"must be [a, b] for beta, each from {_LEAST_BETA} to {_MOST_BETA:,}."
        )
    return read


def _read_bins(params: Sequence[float] | None) -> tuple[float, ...]:
    if params is None or len(params) > MOST_BINS:
        raise invalid_parameter("params", f"must be the weights of 1 to {MOST_BINS} equal bins.")
    return read_weights("params", params, "bin")


def read_shapes(field: str, entries: Sequence[object]) -> tuple[Shape, ...]:
    """Each entry is a `Shape`, a mapping of its fields, or its name."""
    check_list(field, entries, "with one shape for each feature")
    shapes = []
    for place, entry in enumerate(entries):
        with within(f"{field}[{place}]"):
            if isinstance(entry, Mapping):
                for key in entry:
                    check_choice("name", key, ("name", "params"))
                entry = Shape(entry.get("name", ""), entry.get("params"))
            shapes.append(entry if isinstance(entry, Shape) else Shape(str(entry)))
    return tuple(shapes)


def estimate(shapes: Sequence[Shape], histograms: Sequence[Sequence[float]] | None) -> list[Shape]:
    """The shapes, with the data's histogram in place of each `estimated`."""
    resolved = list(shapes)
    for feature in (at for at, shape in enumerate(shapes) if shape.name == "estimated"):
        if histograms is None:
            raise invalid_data(
                "data.histograms",
                "is missing, and the shape estimated reads it. Aggregate raw records, which keeps "
                f"histograms; give them yourself; or use one of: {', '.join(SHAPES[:-1])}.",
            )
        if len(histograms[feature]) > MOST_BINS:
            raise invalid_data(
                f"data.histograms[{feature}]", f"has too many bins. Give {MOST_BINS} or fewer."
            )
        resolved[feature] = Shape("histogram", histograms[feature])
    return resolved


@lru_cache(maxsize=64)
def tabulate(shape: Shape) -> Floats:
    """Where the shape's mean lies in the interval, from 0 to 1, and then its curve."""
    params = np.array(shape.params or (), np.float64)
    if shape.name == "beta":
        mean = params[0] / params.sum()
        curve = fit_curve(partial(areas.beta, *params), _NO_CORNERS, _INTEGRATED_TOLERANCE)
    elif shape.name == "histogram":
        masses = params / params.sum()
        edges = areas.histogram_edges(masses)
        mean, corners = -edges[0], areas.histogram_corners(masses, edges)
        curve = fit_curve(partial(areas.histogram, masses, edges), corners, _INTEGRATED_TOLERANCE)
    else:
        mean, curve = 0.5, fit_curve(_CLOSED_FORMS[shape.name], _NO_CORNERS, _CLOSED_TOLERANCE)
    return np.concatenate([[mean], curve])

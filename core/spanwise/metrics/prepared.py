"""A data set made ready to be measured by one metric. Every algorithm starts from it."""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import (
    CompiledMetric,
    block_kernel_address,
    mixing_kernel_address,
    pack,
)
from spanwise._engine.extrema import ColumnExtrema, column_extrema
from spanwise._engine.threads import in_parallel
from spanwise._engine.working_units import fit_normalisation, to_working_units
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_data, within
from spanwise.metrics.metric import Metric, check_cells, check_metric
from spanwise.metrics.scaling import divisors
from spanwise.metrics.shadows import MOST_FILLED_IN, cast_shadows, fit_plane
from spanwise.metrics.shapes.shape import tabulate

# Of a length to the range or width that it is divided by. Its square then fits in working units.
_LARGEST_RATIO = 1e80
_CELLS_IN_CACHE = 2**14


class Calibration(NamedTuple):
    """What a metric takes from the first data set that it meets: one number for each feature."""

    divisors: Floats
    """The scaling."""
    ranges: Floats | None = None
    """The features' ranges, for a metric that divides by them."""
    origin: Floats | None = None
    """The origin of the working units, where a model has fixed it; or that of the `plane`."""
    plane: Floats | None = None
    """2 x p: the axes on which a metric measures shadows."""


def calibrate(data: Intervals, metric: Metric) -> Calibration:
    """Fits a metric's scaling, and any ranges or plane, to `data`."""
    ranges = None
    if metric.definition.over_range:
        _, least, greatest = data.bound_extrema
        ranges = np.where(greatest[:, 1] > least[:, 0], greatest[:, 1] - least[:, 0], 1.0)
    scaling = divisors(data, str(metric.scale))
    if metric.definition.on_shadows:
        least = data.bound_extrema.least[:, 0].copy()
        return Calibration(scaling, origin=least, plane=fit_plane(data, metric))
    return Calibration(scaling, ranges)


def check_other(
    data: Intervals, other: Intervals, metric: Metric, field: str = "other"
) -> Intervals:
    """Checks that `other` can be compared with `data`, and gives it the same order of features.

    `field` is what errors call `other`.
    """
    with within(field):
        if metric.reads_moments(data) != metric.reads_moments(other):
            raise invalid_data(
                "mean",
                f"only one of the two data sets has mean and std, which {metric.name} reads. "
                "Give them to both or to neither, or use hausdorff.",
            )
        check_cells(other, metric)
        return other.aligned_with(data)


class PreparedData:
    """One or two data sets, converted to working units for one metric.

    `cells` are the objects of `data`, and `other_cells` those of `other`, or the same again. Both
    are n x p x fields. The `calibration` is by default that of `data`.
    """

    def __init__(
        self,
        data: Intervals,
        metric: Metric | str | None,
        other: Intervals | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.data = data
        self.metric = metric = check_metric(data, metric)
        self.calibration = calibration = calibration or calibrate(data, metric)
        self.on_moments = metric.reads_moments(data)
        self._term = metric.term(data)
        sets = [data] if other is None else [data, check_other(data, other, metric)]
        weights = np.array(metric.weights or np.ones(data.n_features))
        scaling, _, origin, plane = calibration
        if plane is None:
            extrema = [
                column_extrema(metric.pairs(each)) if self.on_moments else each.bound_extrema
                for each in sets
            ]
            self._check_ratios(extrema)
        else:  # the shadows' intervals take the place of the features, already scaled and weighed
            assert origin is not None
            shadows = [cast_shadows(each, plane, origin, scaling, weights) for each in sets]
            extrema, origin = list(map(column_extrema, shadows)), None
            weights = scaling = np.ones(shadows[0].shape[1])
        scales = scaling if metric.definition.has_units else None
        self.normalisation = fit_normalisation(
            extrema, self.on_moments, weights, scales, metric.power, origin
        )
        cells = [self._cells(each.pairs) for each in extrema]
        self.cells, self.other_cells = cells[0], cells[-1]

    def __len__(self) -> int:
        return len(self.cells)

    def __getstate__(self) -> dict[str, object]:
        # `compiled` holds an address in this process, and the blocks are easily made again.
        return {
            name: part for name, part in vars(self).items() if name not in ("compiled", "blocks")
        }

    def with_cells(self, cells: Floats) -> Self:
        """Returns a copy for other `cells` in the same working units. Its `data` is out of date."""
        prepared = copy(self)
        prepared.cells = prepared.other_cells = cells
        prepared.compiled = self.compiled
        if cells is not self.cells:
            vars(prepared).pop("blocks", None)
        return prepared

    def weighted(self, factors: Floats) -> Self:
        """Returns a copy with one row of weights for each of `factors`.

        Each is p numbers that multiply the weights, or for a quadratic distance the p x p upper
        triangular R of its matrix RᵀR.
        """
        prepared = self.with_cells(self.cells)
        prepared.compiled = self.compiled._replace(weights=self.weight_rows(factors))
        if factors.ndim == 3:
            address = mixing_kernel_address(self._term)
            prepared.compiled = prepared.compiled._replace(address=address)
            prepared.pair_cost = mixing_pair_cost(self.data.n_features)
        return prepared

    def weight_rows(self, factors: Floats) -> Floats:
        """The rows of `compiled.weights` that `weighted` makes of `factors`."""
        weights = self.normalisation.weights
        if factors.ndim == 3:
            return np.ascontiguousarray(factors * np.sqrt(weights)).reshape(len(factors), -1)
        return weights * factors

    def in_callers_units(self, costs: Floats) -> Floats:
        """The distances whose D^order in working units are `costs`. Too great a one is infinite."""
        with np.errstate(over="ignore"):
            return np.ldexp(costs ** (1 / self.metric.power), self.normalisation.unit)

    @cached_property
    def compiled(self) -> CompiledMetric:
        """The metric in the form that kernels take."""
        address = block_kernel_address(self._term, self.metric.power)
        weights = self.normalisation.weights[None]
        parameters, extents = self._parameters()
        return CompiledMetric(address, weights, parameters, extents, self.metric.power)

    @cached_property
    def blocks(self) -> Floats:
        """All of `cells`, packed for `measure`."""
        return pack(self.cells, np.arange(len(self)))

    @cached_property
    def pair_cost(self) -> float:
        """The work in one distance, as `in_parallel` counts it."""
        return pair_cost(self.data, self.metric)

    @property
    def obeys_triangle(self) -> bool:
        """Whether the metric obeys the triangle inequality."""
        return self.metric.definition.obeys_triangle

    def _cells(self, pairs: Floats) -> Floats:
        derive = self._term.derive
        if derive is None:
            return to_working_units(self.normalisation, pairs)
        cells = np.empty((*pairs.shape[:2], 4))
        step = 1 + _CELLS_IN_CACHE // pairs.shape[1]

        def work(start: int, stop: int) -> None:
            for first in range(start * step, stop * step, step):
                bounds = to_working_units(self.normalisation, pairs[first : first + step])
                parts = bounds[..., 0], bounds[..., 1], *derive(bounds)
                np.stack(parts, axis=-1, out=cells[first : first + step])

        in_parallel(work, -(-len(pairs) // step), cells.size * 10)
        return cells

    def _parameters(self) -> tuple[Floats, Ints]:
        """The numbers that the term takes, and where each feature's start and stop."""
        common, ranges = self.metric.parameters, self.calibration.ranges
        if ranges is not None:
            with np.errstate(over="ignore"):
                inverses = 1 / np.ldexp(ranges, self.normalisation.exponents)
            return inverses, np.add.outer(np.arange(len(ranges)), [0, 1])
        if self._term.look_up is None:
            extents = np.full((len(self.normalisation.weights), 2), [0, len(common)])
            return np.array(common, np.float64), extents
        shapes = self.metric.shapes(self.data)
        places = {shape: place for place, shape in enumerate(dict.fromkeys(shapes))}
        parts = [np.concatenate([common, tabulate(shape)]) for shape in places]
        ends = np.cumsum([0, *map(len, parts)])
        return np.concatenate(parts), ends[[[places[shape], places[shape] + 1] for shape in shapes]]

    def _check_ratios(self, sets: list[ColumnExtrema]) -> None:
        least = self.calibration.ranges
        if self.metric.definition.over_width:
            least = np.array([np.diff(each.pairs).min(axis=(0, 2)) for each in sets]).min(axis=0)
        if least is not None:
            ends = [end for each in sets for end in (each.least[:, 0], each.greatest[:, 1])]
            too_large = np.flatnonzero(np.ptp(ends, axis=0) > _LARGEST_RATIO * least)
            if len(too_large):
                feature = int(too_large[0])
                raise invalid_data(
                    "data",
                    f"{self.metric.name} makes distances too large to represent, on feature "
                    f"{self.data.feature_name(feature)}. Check its units, or use another metric.",
                )


def pair_cost(data: Intervals, metric: Metric) -> float:
    """Estimates the work in one distance, in terms: its features, and four to store the result."""
    return metric.term(data).cost * cells_per_object(data, metric) + 4


def mixing_pair_cost(features: int) -> float:
    """As `pair_cost`, for a quadratic distance."""
    return features * (features + 3) + 4


def cells_per_object(data: Intervals, metric: Metric) -> int:
    """How many cells an object of `data` has at most, once it is prepared for `metric`."""
    return data.n_features + MOST_FILLED_IN * metric.definition.on_shadows

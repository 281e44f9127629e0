"""Labels new objects with a model."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.groups import group
from spanwise._engine.threads import Progress, no_progress, stage, stages
from spanwise.clustering.kmeans.fuzzy import memberships
from spanwise.clustering.model import Model
from spanwise.clustering.presenting import object_frame, picture, summary
from spanwise.clustering.prototypes.closest import closest
from spanwise.data.intervals import Intervals
from spanwise.errors import counted, invalid_data, listed, quoted, within
from spanwise.metrics.members import member_costs
from spanwise.metrics.prepared import Calibration, PreparedData, check_other
from spanwise.metrics.saturation import metric_warnings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_ROUNDING_ULPS = 4


class _Nearest(NamedTuple):
    labels: Ints
    distances: Floats
    memberships: Floats | None = None


class Assignment(_Nearest):
    """Each object's label, and its distance to that prototype.

    A fuzzy model gives `memberships` too. It unpacks into those three. Its `warnings` name any
    gaps, and doubts about the metric.
    """

    warnings: Sequence[str] = ()
    _data: Intervals
    _model: Model

    def __repr__(self) -> str:
        return summary(self, len(self.labels), None, self.labels)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `label`, `distance`, any memberships, and keys."""
        columns = {"label": self.labels, "distance": self.distances}
        return object_frame(self._data, columns, self.memberships)

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """A Matplotlib figure of the objects, with their prototypes' cells in any gaps.

        kind: `boxes` (default), `profiles` or `heatmap`.
        features: For `boxes`, the two to draw. Default: two principal components.
        """
        data, metric = with_stand_ins(self._data, self._model, self.labels), self._model.metric
        return picture(data, kind, labels=self.labels, metric=metric, features=features)


def assign(data: Intervals, model: Model, *, progress: Progress = no_progress) -> Assignment:
    """Labels each object of `data` with the nearest of `model`'s prototypes and exemplars.

    Features are matched by name if both sides have names, and scaled as the model's were. An object
    is measured on the features that it has. `progress` is told the share of the work done.
    """
    data = check_assignment(data, model)
    found = Assignment(*_find_nearest(data, model, progress))
    found.warnings, found._data, found._model = _warnings(data, model), data, model
    return found


def _find_nearest(data: Intervals, model: Model, progress: Progress) -> _Nearest:
    calibration = Calibration(model.scaling, model.ranges, model.origin)
    prepared = PreparedData(
        _references(model), model.metric, with_stand_ins(data, model), calibration
    )
    k = len(model.prototypes)
    order = np.arange(k) if model.priority is None else model.priority
    prototypes, exemplars = _exact_prototypes(prepared, model)[order], prepared.cells[k:]
    prepared = prepared.of(prepared.other_cells)
    weights = np.ones((1, 1)) if model.feature_weights is None else model.feature_weights[order]

    def label(prepared: PreparedData, progress: Progress) -> _Nearest:
        nearing = stage(progress, 0, 0.5 if model.fuzziness else 1)
        if model.exemplar_labels is None:
            places, costs = closest(prepared, prototypes, nearing)
        else:
            owners = np.concatenate([np.argsort(order)[model.exemplar_labels], np.arange(k)])
            places = owners[closest(prepared, np.concatenate([exemplars, prototypes]), nearing)[0]]
            groups, costs = group(places, k), np.empty(len(prepared))
            costs[groups.members] = member_costs(prepared, groups, prototypes)
        with np.errstate(over="ignore"):
            distances = np.ldexp(costs ** (1 / model.metric.power), prepared.normalisation.unit)
        if not np.isfinite(distances).all():
            raise invalid_data("data", "lies too far from the model to measure. Check its units.")
        if model.fuzziness is None:
            return _Nearest(order[places], distances)
        shares = memberships(prepared, prototypes, float(model.fuzziness), stage(progress, 0.5, 1))
        return _Nearest(order[places], distances, shares.take(np.argsort(order), axis=1))

    if not data.has_gaps:
        return label(prepared.weighted(weights), progress)
    gaps = data.gaps
    groups = objects_by_gaps(gaps)
    parts = [
        label(prepared.of(prepared.cells[rows]).weighted(weights * ~gaps[rows[0]]), step)
        for rows, step in zip(groups, stages(progress, len(groups)), strict=True)
    ]
    back = np.argsort(np.concatenate(groups))
    fields = (field for field in zip(*parts, strict=True) if field[0] is not None)
    return _Nearest(*(np.concatenate(field)[back] for field in fields))


def prototype_distances(data: Intervals, model: Model) -> Floats:
    """n x k: the distance from each object of `data` to each prototype, as `assign` measures it."""
    columns = []
    for label in range(len(model.prototypes)):
        weights, remainders = (
            None if part is None else part[[label]]
            for part in (model.feature_weights, model.remainders)
        )
        alone = Model(model.metric, model.prototypes[label], model.scaling, model.ranges, weights)
        alone = replace(alone, origin=model.origin, remainders=remainders)
        columns.append(_find_nearest(check_assignment(data, alone), alone, no_progress).distances)
    return np.column_stack(columns)


def _warnings(data: Intervals, model: Model) -> list[str]:
    said = metric_warnings(model.prototypes, model.metric, with_stand_ins(data, model))
    if data.has_gaps:
        objects, features = np.nonzero(data.gaps)
        names = listed(
            data.features[at] if data.features else str(at) for at in np.unique(features)
        )
        count = counted(len(np.unique(objects)), "object")
        said.insert(0, f"Measured on the features that are there: {count}, with gaps in {names}.")
    return said


def objects_by_gaps(gaps: Flags) -> list[Ints]:
    """The objects in groups that lack the same features. `gaps` is n x p."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    members, starts = group(patterns, int(patterns.max()) + 1)
    return np.split(members, starts[1:-1])


def check_assignment(data: Intervals, model: Model) -> Intervals:
    """`data` with the model's features and histograms. A feature that it lacks becomes a gap."""
    if not isinstance(data, Intervals) or not isinstance(model, Model):
        raise TypeError("Give an Intervals, then a result's model or Model.from_dict(model).")
    with within("data"):
        aligned = copy(_with_every_feature(data, model).aligned_with(model.prototypes))
    check_other(model.prototypes, with_stand_ins(aligned, model), model.metric, "data")
    if aligned.has_gaps:
        unmeasured = aligned.gaps | (np.array(model.metric.weights or 1) == 0)
        for row in np.flatnonzero(unmeasured.all(axis=1))[:1]:
            raise invalid_data(
                f"data.intervals[{row}]",
                f"object {quoted(data.ids[row]) if data.ids else row} has no whole cell to "
                "measure. Leave it out.",
            )
    aligned.histograms, aligned.warnings = model.prototypes.histograms, data.warnings
    return aligned


def _with_every_feature(data: Intervals, model: Model) -> Intervals:
    own, wanted = set(data.features or ()), model.prototypes.features or ()
    if not own or not own < set(wanted):
        return data
    lacking = [name for name in wanted if name not in own]
    wider = copy(data)
    wider.features, wider.histograms = (*(data.features or ()), *lacking), None
    padding = [(0, 0), (0, len(lacking)), (0, 0)]
    wider.bounds = np.pad(data.bounds, padding, constant_values=np.nan)
    if data.moments is not None:
        wider.moments = np.pad(data.moments, padding, constant_values=np.nan)
    return wider


def with_stand_ins(data: Intervals, model: Model, labels: Ints | int = 0) -> Intervals:
    """With the cells of the prototypes of `labels` in the gaps, for what takes no NaN."""
    if not data.has_gaps:
        return data
    whole, gaps, prototypes = copy(data), data.gaps[..., None], model.prototypes
    whole.bounds, whole.has_gaps = np.where(gaps, prototypes.bounds[labels], data.bounds), False
    if data.moments is not None:
        stand_ins = prototypes.bounds * [1, 0] if prototypes.moments is None else prototypes.moments
        whole.moments = np.where(gaps, stand_ins[labels], data.moments)
    return copy(whole)  # which makes the new arrays read-only, as kernels expect


def _references(model: Model) -> Intervals:
    """The prototypes, and then any exemplars."""
    first, second = model.prototypes, model.exemplars
    if second is None:
        return first
    both = copy(first)
    both.bounds = np.concatenate([first.bounds, second.bounds])
    if first.moments is not None and second.moments is not None:
        both.moments = np.concatenate([first.moments, second.moments])
    return copy(both)  # which makes the new arrays read-only


def _exact_prototypes(prepared: PreparedData, model: Model) -> Floats:
    cells = prepared.cells[: len(model.prototypes)]
    if model.remainders is None or model.origin is None:
        return cells
    sizes = np.maximum(
        np.abs(model.metric.pairs(model.prototypes)), np.abs(prepared.normalisation.origin)
    )
    limits = _ROUNDING_ULPS * np.spacing(sizes) * (sizes > 0)
    remainders = model.remainders.clip(-limits, limits)
    exact: Floats = cells + np.ldexp(remainders, prepared.normalisation.exponents[:, None])
    return exact

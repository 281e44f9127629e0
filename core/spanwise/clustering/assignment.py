"""Labels new objects with a model."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.groups import group, rows_alike
from spanwise._engine.threads import Progress, no_progress, stage, stages
from spanwise.clustering.kmeans.fuzzy import memberships
from spanwise.clustering.model import Model
from spanwise.clustering.presenting import object_frame, summary
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.costs import Cost, pairs_cost, preparing_cost
from spanwise.data.intervals import Intervals
from spanwise.data.names import name_or_place
from spanwise.declaration import (
    BYTES_PER_NUMBER,
    Method,
    MethodOptions,
    Reply,
    picture,
    warm_up_data,
)
from spanwise.errors import counted, invalid_data, listed, within
from spanwise.metrics.members import member_costs
from spanwise.metrics.metric import DEFAULT_METRIC, Metric
from spanwise.metrics.prepared import Calibration, PreparedData, check_other
from spanwise.metrics.saturation import comparison_warnings
from spanwise.options import REQUIRED, option, taking
from spanwise.reply_fields import Document

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_ROUNDING_ULPS = 4
_SECONDS_PER_PATTERN = 100e-6  # of gaps
_PASSES_FOR_MEMBERSHIPS = 12


class _Nearest(NamedTuple):
    labels: Ints
    distances: Floats
    memberships: Floats | None = None


class Assignment(_Nearest):
    """The labels that `assign` gave. It unpacks into `labels`, `distances` and `memberships`.

    Attributes:
        labels: Each object's cluster.
        distances: Its distance to that cluster's prototype.
        memberships: For a fuzzy model or a mixture, n x k: each object's share in each cluster.
        warnings: Any gaps, and doubts about the metric.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> found = sw.assign(sw.Intervals([[7]], [[9]]), sw.kmeans(data, 2, "l2").model)
        >>> found.to_frame().to_dict("list")
        {'label': [1], 'distance': [1.0]}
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
        """Draws the objects, with their prototypes' cells in any gaps.

        Args:
            kind: `boxes` (default), `profiles` or `heatmap`.
            features: For `boxes`, the two to draw. Default: two principal components.

        Returns:
            A Matplotlib figure.
        """
        return _draw(self._data, self._model, self.labels, kind, features)


@dataclass
class AssignOptions(MethodOptions):
    """The options of `assign`."""

    model: Model = option("A clustering's model, as it was returned.", REQUIRED)


class AssignReply(Reply):
    """Each object's label."""

    labels: Annotated[list[int], "Each object's cluster."]
    distances: Annotated[list[float], "And its distance to that cluster's prototype."]
    memberships: Annotated[list[list[float]] | None, "n x k, for a fuzzy model or a mixture."] = (
        None
    )


class AssignMethod(Method[AssignOptions, Assignment]):
    """The declaration of `assign`."""

    name = "assign"
    path = "/cluster/assign"
    summary = "Label new objects with a model"
    example: ClassVar[Mapping[str, Any]] = {
        "model": {
            "format": 1,
            "metric": {"name": "hausdorff"},
            "prototypes": [[[-16, -11], [181, 206]], [[26, 35], [46, 62]]],
        }
    }
    options_type = AssignOptions
    reply_type = AssignReply
    takes_gaps = True
    columns: ClassVar[Mapping[str, str]] = {
        "labels": "label",
        "distances": "distance",
        "memberships": "membership",
    }

    def choose_metric(self) -> Metric:
        if not isinstance(self.data, Intervals) or not isinstance(self.options.model, Model):
            raise TypeError("Give an Intervals, then a result's model or Model.from_dict(model).")
        return self.options.model.metric

    def check(self) -> None:
        self.data = _matched_to_model(self.data, self.options.model)

    def cost(self) -> Cost:
        data, model = self.data, self.options.model
        exemplars = len(model.exemplars or ())
        references = len(model.prototypes) + exemplars
        # Objects that lack the same features share blocks, which may be nearly empty.
        groups = len(rows_alike(data.gaps)) if data.has_gaps else 0
        pairs = (len(data) + groups * LANES) * references
        measuring = pairs_cost(model.prototypes, model.metric, pairs)
        cost = preparing_cost(model.prototypes, model.metric, len(data) + exemplars)
        cost = cost.then(measuring).then(Cost(_SECONDS_PER_PATTERN), groups)
        if model.classifier is not None:
            cost = cost.then(model.classifier.cost(len(data), groups + 1))
        if model.fuzziness is not None:
            cost = cost.then(measuring, _PASSES_FOR_MEMBERSHIPS)
        return cost.then(Cost(0, 16 * len(data) * self._membership_count))

    @property
    def _membership_count(self) -> int:
        model = self.options.model
        return len(model.prototypes) if model.fuzziness or model.mixture else 0

    def reply_bytes(self) -> int:
        return len(self.data) * (2 + self._membership_count) * BYTES_PER_NUMBER

    def run(self, progress: Progress) -> Assignment:
        data, model = self.data, self.options.model
        found = Assignment(*_find_nearest(data, model, progress))
        found.warnings, found._data, found._model = _warnings(data, model), data, model
        return found

    @classmethod
    def warm_up_steps(cls) -> list[Callable[[], object]]:
        data = warm_up_data(8)
        by_exemplars = Model(
            DEFAULT_METRIC, data, np.ones(2), exemplars=data, exemplar_labels=np.arange(8)
        )
        return [lambda: assign(data, by_exemplars)]

    def draw(self, reply: Document, kind: str, features: Sequence[str]) -> "Figure":
        return _draw(self.data, self.options.model, np.array(reply["labels"]), kind, features)


@taking(AssignOptions)
def assign(data: Intervals, options: AssignOptions) -> Assignment:
    """Labels each object as the clustering that gave a model would have.

    Features are matched by name if both sides have names, and scaled as the model's were. An object
    with gaps is measured on the features that it has.

    Args:
        data: The new objects.

    Returns:
        Each object's label, and its distance to that prototype.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.assign(sw.Intervals([[7]], [[8]]), sw.kmeans(data, 2).model).labels.tolist()
        [1]
    """
    return AssignMethod(data, options).run(options.progress)


def _draw(
    data: Intervals, model: Model, labels: Ints, kind: str | None, features: Sequence[str]
) -> "Figure":
    whole = _with_stand_ins(data, model, labels)
    return picture(whole, kind, labels=labels, metric=model.metric, features=features)


def _find_nearest(data: Intervals, model: Model, progress: Progress) -> _Nearest:
    calibration = Calibration(model.scaling, model.ranges, model.origin)
    prepared = PreparedData(
        _references(model), model.metric, _with_stand_ins(data, model), calibration
    )
    k = len(model.prototypes)
    order = np.arange(k) if model.priority is None else model.priority
    prototypes, exemplars = _exact_prototypes(prepared, model)[order], prepared.cells[k:]
    prepared = prepared.with_cells(prepared.other_cells)
    weights = np.ones((1, 1)) if model.feature_weights is None else model.feature_weights[order]

    ruled, probabilities = None, None
    if model.classifier is not None:
        ruled, probabilities = model.classifier.classify(data, order, stage(progress, 0, 0.9))
        progress = stage(progress, 0.9, 1)

    def label(prepared: PreparedData, rows: Ints | slice, progress: Progress) -> _Nearest:
        labelling, costs = stage(progress, 0, 0.5 if model.fuzziness else 1), None
        if ruled is not None:
            places = np.argsort(order)[ruled[rows]]
        elif model.exemplar_labels is not None:
            owners = np.concatenate([np.argsort(order)[model.exemplar_labels], np.arange(k)])
            places = owners[
                nearest_prototypes(prepared, np.concatenate([exemplars, prototypes]), labelling)[0]
            ]
        else:
            places, costs = nearest_prototypes(prepared, prototypes, labelling)
        if costs is None:
            groups, costs = group(places, k), np.empty(len(prepared))
            costs[groups.members] = member_costs(prepared, groups, prototypes)
        with np.errstate(over="ignore"):
            distances = np.ldexp(costs ** (1 / model.metric.power), prepared.normalisation.unit)
        if not np.isfinite(distances).all():
            raise invalid_data("data", "lies too far from the model to measure. Check its units.")
        if model.fuzziness is None:
            own = None if probabilities is None else probabilities[rows]
            return _Nearest(order[places], distances, own)
        shares = memberships(prepared, prototypes, float(model.fuzziness), stage(progress, 0.5, 1))
        return _Nearest(order[places], distances, shares.take(np.argsort(order), axis=1))

    if not data.has_gaps:
        return label(prepared.weighted(weights), slice(None), progress)
    gaps = data.gaps
    groups = rows_alike(gaps)
    parts = [
        label(
            prepared.with_cells(prepared.cells[rows]).weighted(weights * ~gaps[rows[0]]), rows, step
        )
        for rows, step in zip(groups, stages(progress, len(groups)), strict=True)
    ]
    back = np.argsort(np.concatenate(groups))
    fields = (field for field in zip(*parts, strict=True) if field[0] is not None)
    return _Nearest(*(np.concatenate(field)[back] for field in fields))


def prototype_distances(data: Intervals, model: Model) -> Floats:
    """n x k: the distance from each object of `data` to each prototype, as `assign` measures it."""
    matched, columns = _matched_to_model(data, model), []
    for label in range(len(model.prototypes)):
        weights, remainders = (
            None if part is None else part[[label]]
            for part in (model.feature_weights, model.remainders)
        )
        alone = Model(model.metric, model.prototypes[label], model.scaling, model.ranges, weights)
        alone = replace(alone, origin=model.origin, remainders=remainders)
        columns.append(_find_nearest(matched, alone, no_progress).distances)
    return np.column_stack(columns)


def _warnings(data: Intervals, model: Model) -> list[str]:
    said = comparison_warnings(model.prototypes, model.metric, _with_stand_ins(data, model))
    if data.has_gaps:
        objects, features = np.nonzero(data.gaps)
        names = listed(
            data.features[at] if data.features else str(at) for at in np.unique(features)
        )
        count = counted(len(np.unique(objects)), "object")
        said.insert(0, f"Measured on the features that are there: {count}, with gaps in {names}.")
    return said


def _matched_to_model(data: Intervals, model: Model) -> Intervals:
    """`data` with the model's features and histograms. A feature that it lacks becomes a gap."""
    with within("data"):
        aligned = copy(_with_every_feature(data, model).aligned_with(model.prototypes))
    if model.classifier is not None:
        model.classifier.check(aligned)
        if not model.classifier.reads_moments:
            aligned.moments = None
    check_other(model.prototypes, _with_stand_ins(aligned, model), model.metric, "data")
    if aligned.has_gaps:
        unmeasured = aligned.gaps | (np.array(model.metric.weights or 1) == 0)
        empty = unmeasured.all(axis=1)
        if empty.any():
            row = int(empty.argmax())
            raise invalid_data(
                f"data.intervals[{row}]",
                f"object {name_or_place(data.ids, row)} has no whole cell to measure. "
                "Leave it out.",
            )
    aligned.histograms, aligned.warnings = model.prototypes.histograms, data.warnings
    return aligned


def _with_every_feature(data: Intervals, model: Model) -> Intervals:
    own, wanted = set(data.features or ()), model.prototypes.features or ()
    if not own or not own < set(wanted):
        return data
    lacking = [name for name in wanted if name not in own]
    padding = [(0, 0), (0, len(lacking)), (0, 0)]
    bounds, moments = (
        None if pairs is None else np.pad(pairs, padding, constant_values=np.nan)
        for pairs in (data.bounds, data.moments)
    )
    assert bounds is not None
    wider = data.with_cells(bounds, moments)
    wider.features, wider.histograms = (*(data.features or ()), *lacking), None
    return wider


def _with_stand_ins(data: Intervals, model: Model, labels: Ints | int = 0) -> Intervals:
    """`data` with each gap filled from its object's prototype, for what takes no NaN."""
    if not data.has_gaps:
        return data
    gaps, prototypes, moments = data.gaps[..., None], model.prototypes, None
    if data.moments is not None:
        stand_ins = prototypes.bounds * [1, 0] if prototypes.moments is None else prototypes.moments
        moments = np.where(gaps, stand_ins[labels], data.moments)
    return data.with_cells(np.where(gaps, prototypes.bounds[labels], data.bounds), moments)


def _references(model: Model) -> Intervals:
    """The prototypes, and then any exemplars."""
    first, second = model.prototypes, model.exemplars
    if second is None:
        return first
    moments = None
    if first.moments is not None and second.moments is not None:
        moments = np.concatenate([first.moments, second.moments])
    return first.with_cells(np.concatenate([first.bounds, second.bounds]), moments)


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

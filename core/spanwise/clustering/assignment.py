"""Labels new objects with a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import bdtrc

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import LANES
from spanwise._engine.groups import group, rows_alike
from spanwise._engine.threads import Progress, no_progress, stage, stages
from spanwise.clustering.kmeans.fuzzy import Softness, memberships
from spanwise.clustering.kmeans.quadratic import factoring_cost, without_features
from spanwise.clustering.model import Model
from spanwise.clustering.model_partition import ModelPartition
from spanwise.clustering.presenting import Reportable, object_frame, summary
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.clustering.under_model import matched_to_model, prepare_under, with_stand_ins
from spanwise.costs import Cost, pairs_cost, preparing_cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.declaration import (
    BYTES_PER_NUMBER,
    Method,
    MethodOptions,
    Reply,
    picture,
    warm_up_data,
)
from spanwise.errors import counted, invalid_data, listed
from spanwise.metrics.members import member_costs
from spanwise.metrics.metric import DEFAULT_METRIC, Metric
from spanwise.metrics.prepared import PreparedData, mixing_pair_cost
from spanwise.metrics.saturation import comparison_warnings
from spanwise.options import REQUIRED, option, taking
from spanwise.reply_fields import Columns, Document

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_UNLIKELY, _FAR_OUT = 0.01, 2
_MANY_OUTLIERS, _BY_CHANCE = 0.1, 0.02  # as shares of the objects
_SECONDS_PER_PATTERN = 100e-6  # of gaps
_PASSES_FOR_MEMBERSHIPS = 12
_OBJECTS_AT_ONCE = 2**16  # however many parts there are, since last digits may follow the batch


class _Nearest(NamedTuple):
    labels: Ints
    distances: Floats
    memberships: Floats | None = None


class Assignment(_Nearest, Reportable):
    """The labels that `assign` gave. It unpacks into `labels`, `distances` and `memberships`.

    Attributes:
        labels: Each object's cluster.
        distances: Its distance to that cluster's prototype.
        memberships: For a fuzzy model or a mixture, n x k: each object's share in each cluster.
        outliers: The objects that lie beyond the reach of their cluster.
        knows_reach: False for a model that has no `reach`, and so can show no outliers.
        warnings: Any gaps, many outliers, and doubts about the metric.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> found = sw.assign(sw.Intervals([[7]], [[9]]), sw.kmeans(data, 2, "l2").model)
        >>> found.to_frame().to_dict("list")
        {'label': [1], 'distance': [1.0], 'outlier': [False]}
    """

    outliers: Ints
    knows_reach: bool
    warnings: Sequence[str] = ()
    _data: Intervals
    _model: Model

    def __repr__(self) -> str:
        return summary(self, len(self.labels), None, self.labels)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with each object's `label`, `distance`, `outlier`, shares and keys."""
        columns: dict[str, Any] = {"label": self.labels, "distance": self.distances}
        if self.knows_reach:
            columns["outlier"] = np.isin(np.arange(len(self.labels)), self.outliers)
        return object_frame(self._data, columns, self.memberships)

    def plot(self, kind: str | None = None, features: Sequence[str] = ()) -> "Figure":
        """Draws the objects, with their prototypes' cells in any gaps.

        Args:
            kind: `boxes` (default), `profiles`, `silhouette` or `heatmap`.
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
    # Optional only because a stored result may be older than these.
    outliers: Annotated[list[int] | None, "The objects beyond their cluster's reach."] = None
    knows_reach: Annotated[bool | None, "False if the model has no `reach` to find them by."] = None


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
    columns: ClassVar[Columns] = {
        "labels": "label",
        "distances": "distance",
        "outliers": "outlier",
        "memberships": "membership",
    }

    def choose_metric(self) -> Metric:
        if not isinstance(self.data, Intervals) or not isinstance(self.options.model, Model):
            raise TypeError("Give an Intervals, then a result's model or Model.from_dict(model).")
        return self.options.model.metric

    def check(self) -> None:
        self.data = matched_to_model(self.data, self.options.model)

    def cost(self) -> Cost:
        data, model = self.data, self.options.model
        exemplars = len(model.exemplars or ())
        references = len(model.prototypes) + exemplars
        # Objects that lack the same features share blocks, which may be nearly empty.
        groups = len(rows_alike(data.gaps)) if data.has_gaps else 0
        pairs = (len(data) + groups * LANES) * references
        measuring = pairs_cost(model.prototypes, model.metric, pairs)
        if model.cholesky is not None:
            features = model.prototypes.n_features
            measuring = terms_cost(pairs * mixing_pair_cost(features))
            measuring = measuring.then(factoring_cost(features), groups * references)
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

        def label(start: int, report: Progress) -> _Nearest:
            rows = slice(start, start + _OBJECTS_AT_ONCE)
            moments = None if data.moments is None else data.moments[rows]
            own = data.with_cells(data.bounds[rows], moments) if len(starts) > 1 else data
            return find_nearest(own, model, report)

        starts = range(0, len(data), _OBJECTS_AT_ONCE)
        fields = zip(*self.parts.each(starts, label, progress), strict=True)
        found = Assignment(*(np.concatenate(each) for each in fields if each[0] is not None))
        reach = _reach_of_each(data, model, found.labels)
        found.outliers, found.knows_reach = (
            np.flatnonzero(found.distances > reach),
            model.reach is not None,
        )
        if model.discriminant is not None:
            found.outliers = np.union1d(found.outliers, model.discriminant.strangers(data))
        found.warnings = _warnings(data, model) + _outlier_warnings(found, reach)
        found._data, found._model = data, model
        return found

    @classmethod
    def findings(cls, reply: Document) -> list[str]:
        """How many objects fit no cluster."""
        if not reply["knows_reach"]:
            return ["This model does not know how far its clusters reach. Fit it again for that."]
        return [f"Beyond the clusters' reach: {counted(len(reply['outliers']), 'object')}."]

    def explanation_of(self, reply: Document) -> Document:
        labels, model = np.asarray(reply["labels"]), self.options.model
        whole = with_stand_ins(self.data, model, labels)
        found: Document = ModelPartition(whole, model, labels).explanation._asdict()
        return found | {"distances": reply["distances"], "outliers": reply.get("outliers", [])}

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
        Each object's label, its distance to that prototype, and the objects that fit no cluster.

    Examples:
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> sw.assign(sw.Intervals([[7]], [[8]]), sw.kmeans(data, 2).model).labels.tolist()
        [1]
    """
    return AssignMethod(data, options).result()


def _draw(
    data: Intervals, model: Model, labels: Ints, kind: str | None, features: Sequence[str]
) -> "Figure":
    whole = with_stand_ins(data, model, labels)
    return picture(whole, kind, labels=labels, metric=model.metric, features=features)


def find_nearest(data: Intervals, model: Model, progress: Progress) -> _Nearest:
    """The labels of `data`, which have been matched to the `model`, and their distances."""
    prepared, references = prepare_under(with_stand_ins(data, model), model)
    k = len(model.prototypes)
    order = np.arange(k) if model.priority is None else model.priority
    factors = np.ones((1, 1)) if model.factors is None else model.factors[order]

    ruled, probabilities = None, None
    if model.classifier is not None:
        ruled, probabilities = model.classifier.classify(data, order, stage(progress, 0, 0.9))
        progress = stage(progress, 0.9, 1)

    def label(
        prepared: PreparedData, references: Floats, rows: Ints | slice, progress: Progress
    ) -> _Nearest:
        prototypes, exemplars = references[order], references[k:]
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
        distances = prepared.in_callers_units(costs)
        if not np.isfinite(distances).all():
            raise invalid_data("data", "lies too far from the model to measure. Check its units.")
        if model.fuzziness is None:
            own = None if probabilities is None else probabilities[rows]
            return _Nearest(order[places], distances, own)
        softness = Softness(float(model.fuzziness), model.kernel_width)
        shares = memberships(prepared, prototypes, softness, stage(progress, 0.5, 1))
        return _Nearest(order[places], distances, shares.take(np.argsort(order), axis=1))

    def label_without(rows: Ints, absent: Flags, progress: Progress) -> _Nearest:
        if model.plane is not None:
            whole = with_stand_ins(data.take(rows), model)
            own, cells = prepare_under(whole, replace(model, plane=model.plane * ~absent))
            return label(own, cells, rows, progress)
        own = prepared.with_cells(prepared.cells[rows])
        left = factors * ~absent if model.cholesky is None else without_features(factors, absent)
        return label(own.weighted(left), references, rows, progress)

    if not data.has_gaps:
        return label(prepared.weighted(factors), references, slice(None), progress)
    gaps = data.gaps
    groups = rows_alike(gaps)
    parts = [
        label_without(rows, gaps[rows[0]], step)
        for rows, step in zip(groups, stages(progress, len(groups)), strict=True)
    ]
    back = np.argsort(np.concatenate(groups))
    fields = (field for field in zip(*parts, strict=True) if field[0] is not None)
    return _Nearest(*(np.concatenate(field)[back] for field in fields))


def prototype_distances(data: Intervals, model: Model) -> Floats:
    """n x k: the distance from each object of `data` to each prototype, as `assign` measures it."""
    matched, columns = matched_to_model(data, model), []
    for label in range(len(model.prototypes)):
        weights, cholesky, remainders = (
            None if part is None else part[[label]]
            for part in (model.feature_weights, model.cholesky, model.remainders)
        )
        alone = Model(model.metric, model.prototypes[label], model.scaling, model.ranges, weights)
        alone = replace(
            alone, origin=model.origin, remainders=remainders, cholesky=cholesky, plane=model.plane
        )
        columns.append(find_nearest(matched, alone, no_progress).distances)
    return np.column_stack(columns)


def _warnings(data: Intervals, model: Model) -> list[str]:
    said = comparison_warnings(model.prototypes, model.metric, with_stand_ins(data, model))
    if data.has_gaps:
        objects, features = np.nonzero(data.gaps)
        names = listed(
            data.features[at] if data.features else str(at) for at in np.unique(features)
        )
        count = counted(len(np.unique(objects)), "object")
        said.insert(0, f"Measured on the features that are there: {count}, with gaps in {names}.")
    return said


def _reach_of_each(data: Intervals, model: Model, labels: Ints) -> Floats:
    """How far each object may lie from its prototype."""
    if model.reach is None:
        return np.full(len(data), np.inf)
    reach = model.reach[labels]
    if data.has_gaps:
        # Fewer features give less distance, but one that varies more. The root allows for both.
        weights = np.array(model.metric.weights or np.ones(data.n_features))
        reach *= (~data.gaps @ weights / weights.sum()) ** (0.5 / model.metric.power)
    return reach


def _outlier_warnings(found: Assignment, reach: Floats) -> list[str]:
    far, count = found.outliers, len(found.labels)
    if not len(far):
        return []
    multiples = found.distances[far] / np.where(reach[far] > 0, reach[far], np.inf)
    multiple, far_out = np.median(multiples), np.count_nonzero(multiples > _FAR_OUT)
    # One of a few objects is a large share, but no surprise unless it lies far out.
    is_unlikely = bdtrc(len(far) - 1, count, _BY_CHANCE) < _UNLIKELY
    if far_out <= _BY_CHANCE * count and not (is_unlikely and len(far) > _MANY_OUTLIERS * count):
        return []
    how_far = f", typically at {multiple:.2g} times its reach" * bool(multiple > 1)
    if far_out and multiple <= _FAR_OUT:
        how_far = f", {far_out:,} of them at over twice its reach"
    return [
        f"{len(far):,} of {counted(count, 'object')} ({len(far) / count:.0%}) fit no cluster, "
        f"where about 1% would be usual. They lie beyond the one whose label they have{how_far}. "
        "Check their units; or if the data have changed, fit the model again."
    ]

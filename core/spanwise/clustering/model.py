"""What a clustering has learned: all that is needed to label new objects."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.auto.discriminant import Discriminant
from spanwise.clustering.classifier import AS_RETURNED, Classifier, as_numbers, read_array
from spanwise.clustering.kmeans.balancing import LARGEST_FACTOR
from spanwise.clustering.kmeans.fuzzy import check_fuzziness
from spanwise.clustering.kmeans.gaussian_kernel import WIDEST_KERNEL
from spanwise.clustering.kmeans.quadratic import LARGEST_ENTRY
from spanwise.clustering.leaders.thresholds import FARTHEST
from spanwise.clustering.mixture.components import Components
from spanwise.data.intervals import Intervals
from spanwise.errors import (
    check_choice,
    check_number,
    check_whole,
    counted,
    invalid_parameter,
    renaming,
    within,
)
from spanwise.metrics.metric import Metric, check_metric

FORMAT = 1

_LEAST_AGREEMENT = 0.99
_CLASSIFIERS: Mapping[str, type[Classifier]] = {"mixture": Components, "discriminant": Discriminant}


@dataclass(frozen=True, eq=False)
class Model:
    """What a clustering has learned: all that `assign` needs to label new objects.

    `priority`, `origin` and `remainders` give the clustered objects their own labels on ties.

    Attributes:
        metric: The metric of the clustering.
        prototypes: Prototype i stands for label i.
        scaling: What each feature is divided by.
        ranges: Each feature's range in the clustered data, if the metric reads it.
        feature_weights: k x p, from adaptive distances.
        cholesky: k x p x p, from quadratic distances: the upper triangular R of each matrix RᵀR.
        fuzziness: That of fuzzy c-means.
        kernel_width: The s of its Gaussian kernel, if it has one.
        plane: 2 x p: the axes on which `hull_hausdorff` measures.
        thresholds: The lower and the upper one of `leaders`.
        priority: The labels, in the order in which they win ties.
        origin: What was subtracted from each feature.
        remainders: k x p x 2: what rounding took from the prototypes when that was added back.
        exemplars: Members of clusters that are not round. An object takes the label of the nearest
            of these or of the prototypes.
        exemplar_labels: Their labels.
        agreement: With those, the share of its own objects to which this model gives their label.
        reach: For each cluster, the distance from its prototype within which 99% of it lies.
        mixture: The components of a mixture. An object takes the label of the likeliest.
        discriminant: The rule by which `auto_cluster` labels objects.

    Examples:
        >>> import json
        >>> data = sw.Intervals([[0], [1], [8]], [[2], [2], [9]])
        >>> saved = json.dumps(sw.kmeans(data, 2).model.to_dict())
        >>> sw.Model.from_dict(json.loads(saved))
        <Model: 2 prototypes, metric mu_sigma>
    """

    metric: Metric
    prototypes: Intervals
    scaling: Floats
    ranges: Floats | None = None
    feature_weights: Floats | None = None
    fuzziness: float | None = None
    priority: Ints | None = None
    origin: Floats | None = None
    remainders: Floats | None = None
    exemplars: Intervals | None = None
    exemplar_labels: Ints | None = None
    agreement: float | None = None
    mixture: Components | None = None
    discriminant: Discriminant | None = None
    reach: Floats | None = None
    cholesky: Floats | None = None
    kernel_width: float | None = None
    plane: Floats | None = None
    thresholds: Floats | None = None

    def __repr__(self) -> str:
        parts = [counted(len(self.prototypes), "prototype"), f"metric {self.metric.name}"]
        if self.exemplars is not None:
            parts.insert(1, counted(len(self.exemplars), "exemplar"))
        return f"<Model: {', '.join(parts)}>"

    @property
    def classifier(self) -> Classifier | None:
        """Its `mixture` or its `discriminant`, if one of them gives the labels."""
        return self.mixture or self.discriminant

    @property
    def factors(self) -> Floats | None:
        """Its `feature_weights` or its `cholesky`, if its distances have adapted."""
        return self.feature_weights if self.cholesky is None else self.cholesky

    @property
    def warnings(self) -> list[str]:
        """Says so if the model gives many of its own objects another label."""
        if self.agreement is None or self.agreement >= _LEAST_AGREEMENT:
            return []
        why = "it can hold no more exemplars that would help"
        if self.thresholds is not None:
            why = "they came before the leader that is nearest to them"
        return [
            f"The model gives {1 - self.agreement:.1%} of these objects another label than the "
            f"clustering does, as {why}. k-means' model is exact."
        ]

    def to_dict(self) -> dict[str, Any]:
        """The model as lists and numbers, fit for JSON: the service's `model` object."""
        return _plain(self.to_document())

    def to_document(self) -> dict[str, Any]:
        """As `to_dict`, but with NumPy arrays for lists of numbers."""
        data = self.prototypes
        parts = vars(self) | {
            "format": FORMAT,
            "metric": self.metric.to_dict(),
            **dict(zip(_PROTOTYPE_FIELDS, _cells_of(data), strict=True)),
            **dict(zip(_EXEMPLAR_FIELDS, _cells_of(self.exemplars), strict=True)),
            "features": data.features,
            "features_are_labels": data.has_column_labels or None,
            "histograms": data.histograms,
            **{name: part.to_document() for name in _CLASSIFIERS if (part := getattr(self, name))},
        }
        return {
            name: part
            for name, part in parts.items()
            if part is not None or name not in _ONLY_IF_SET
        }

    @classmethod
    def from_dict(cls, parts: Mapping[str, Any]) -> Self:
        """Reads a model from the `parts` that `to_dict` gave, and checks all of them.

        Only `format`, `metric` and `prototypes` are required.
        """
        if not isinstance(parts, Mapping):
            raise invalid_parameter("model", f"must be a JSON object. {AS_RETURNED}")
        if not {"format", "prototypes"} & parts.keys():
            raise invalid_parameter("model", "is not a model. Give the one that a clustering gave.")
        with within("model"):
            check_whole("format", parts.get("format"), 1)
            if parts["format"] > FORMAT:
                raise invalid_parameter("format", "is that of a newer release. Upgrade this one.")
            for name in parts:
                check_choice("fields", name, _FIELDS)
            metric = Metric.from_dict(parts.get("metric", {}))
            _check_suitability(parts, metric)
            prototypes = _read_cells(parts, _PROTOTYPE_FIELDS, metric)
            prototypes.has_column_labels = parts.get("features_are_labels") is True
            if metric.scale != "none" and parts.get("scaling") is None:
                raise invalid_parameter("scaling", f"is missing. {AS_RETURNED}")
            if parts.get("fuzziness") is not None:
                check_fuzziness(parts["fuzziness"], metric)
            if parts.get("kernel_width") is not None:
                check_number("kernel_width", parts["kernel_width"], WIDEST_KERNEL, above=0)
            numbers = _read_numbers(parts, *prototypes.bounds.shape[:2])
            numbers |= _read_exemplars(parts, prototypes, metric)
            numbers |= _read_classifier(parts, *prototypes.bounds.shape[:2])
            numbers |= {name: parts.get(name) for name in ("fuzziness", "kernel_width")}
            return cls(metric, prototypes, **numbers)


_OF_KMEANS = ("fuzziness", "feature_weights", "cholesky")
_PROTOTYPE_FIELDS = ("prototypes", "mean", "std")
_EXEMPLAR_FIELDS = ("exemplars", "exemplar_mean", "exemplar_std")
_ONLY_IF_SET = (
    *_EXEMPLAR_FIELDS,
    "exemplar_labels",
    "agreement",
    "features_are_labels",
    "cholesky",
    "kernel_width",
    "plane",
    "thresholds",
    *_CLASSIFIERS,
)
_FIELDS = (
    "format",
    *_PROTOTYPE_FIELDS[1:],
    *_EXEMPLAR_FIELDS[1:],
    "features",
    "features_are_labels",
    "histograms",
    *(part.name for part in fields(Model)),
)


def _plain(document: Mapping[str, Any]) -> dict[str, Any]:
    plain = dict(document)
    for name, part in document.items():
        if isinstance(part, np.ndarray):
            plain[name] = part.tolist()
        elif isinstance(part, Mapping):
            plain[name] = _plain(part)
    return plain


def _check_suitability(parts: Mapping[str, Any], metric: Metric) -> None:
    """Refuses the parts that `metric` lacks or has no use for, and those that rule others out."""
    given, definition = {name for name in parts if parts[name] is not None}, metric.definition
    needed = {"ranges": definition.over_range, "plane": definition.on_shadows}
    if metric.centre is None:
        needed["origin"] = definition.on_shadows
    if definition.on_shadows:
        needed |= {"feature_weights": False, "remainders": False}
    if definition.term.form is None:
        needed["cholesky"] = False
    for name, is_needed in needed.items():
        if is_needed != (name in given):
            raise invalid_parameter(name, f"does not suit {metric.name}. {AS_RETURNED}")
    if {"cholesky", "feature_weights"} <= given:
        raise invalid_parameter("cholesky", f"cannot go with feature_weights. {AS_RETURNED}")
    if "kernel_width" in given and "fuzziness" not in given:
        raise invalid_parameter("kernel_width", f"needs fuzziness. {AS_RETURNED}")


def _cells_of(data: Intervals | None) -> list[Floats | None]:
    if data is None:
        return [None] * 3
    return [data.bounds, *(None if part is None else part.copy() for part in (data.mean, data.std))]


def _read_cells(parts: Mapping[str, Any], names: tuple[str, ...], metric: Metric) -> Intervals:
    """`names` are the fields of the bounds, the means and the deviations."""
    own = dict(zip(("intervals", "mean", "std"), names, strict=True))

    def rename(field: str) -> str:
        name, bracket, place = field.removeprefix("data.").partition("[")
        return own.get(name, name) + bracket + place

    with renaming(rename):
        cells = Intervals.from_pairs(
            parts.get(names[0], ()),
            *map(parts.get, names[1:]),
            features=parts.get("features"),
            histograms=parts.get("histograms"),
        )
        check_metric(cells, metric)
    return cells


def _read_exemplars(
    parts: Mapping[str, Any], prototypes: Intervals, metric: Metric
) -> dict[str, Any]:
    read = {"agreement": parts.get("agreement")}
    if read["agreement"] is not None:
        check_number("agreement", parts["agreement"], 1)
    if parts.get("exemplars") is None:
        return read
    exemplars = _read_cells(parts, _EXEMPLAR_FIELDS, metric)
    is_like = exemplars.n_features == prototypes.n_features
    is_like &= (exemplars.moments is None) == (prototypes.moments is None)
    if not is_like or any(parts.get(name) is not None for name in _OF_KMEANS):
        raise invalid_parameter("exemplars", f"do not suit the prototypes. {AS_RETURNED}")
    labels = as_numbers(parts.get("exemplar_labels"))
    if labels.shape != (len(exemplars),) or not np.isin(labels, range(len(prototypes))).all():
        raise invalid_parameter(
            "exemplar_labels", f"must give each exemplar a prototype's label. {AS_RETURNED}"
        )
    return read | {"exemplars": exemplars, "exemplar_labels": labels.astype(np.int64)}


def _read_classifier(parts: Mapping[str, Any], k: int, features: int) -> dict[str, Any]:
    rules = (*_CLASSIFIERS, "exemplars", *_OF_KMEANS)
    given = [name for name in rules if parts.get(name) is not None]
    if not given or given[0] not in _CLASSIFIERS:
        return {}
    name, *others = given
    if others:
        raise invalid_parameter(name, f"cannot go with {others[0]}. {AS_RETURNED}")
    with within(name):
        return {name: _CLASSIFIERS[name].from_dict(parts[name], k, features)}


def _read_numbers(parts: Mapping[str, Any], k: int, features: int) -> dict[str, Any]:
    huge, tiny, read = 1e101, 5e-324, {"scaling": np.ones(features)}
    for name, shape, least, most in (
        ("scaling", (features,), tiny, huge),
        ("ranges", (features,), tiny, huge),
        ("feature_weights", (k, features), 1 / LARGEST_FACTOR, LARGEST_FACTOR),
        ("cholesky", (k, features, features), -LARGEST_ENTRY, LARGEST_ENTRY),
        ("plane", (2, features), -1.01, 1.01),
        ("thresholds", (2,), 0, FARTHEST),
        ("priority", (k,), 0, k - 1),
        ("reach", (k,), 0, FARTHEST),
        ("origin", (features,), -huge, huge),
        ("remainders", (k, features, 2), -huge, huge),
    ):
        if parts.get(name) is not None:
            read[name] = read_array(parts, name, shape, least, most)
    if (roots := read.get("cholesky")) is not None and (
        np.tril(roots, -1).any() or (np.einsum("kii->ki", roots) <= 0).any()
    ):
        raise invalid_parameter(
            "cholesky", f"must be upper triangular, with a positive diagonal. {AS_RETURNED}"
        )
    if "thresholds" in read and read["thresholds"][0] > read["thresholds"][1]:
        raise invalid_parameter("thresholds", f"must be in rising order. {AS_RETURNED}")
    if "priority" in read:
        if not np.array_equal(np.sort(read["priority"]), np.arange(k)):
            raise invalid_parameter("priority", f"must name each label once. {AS_RETURNED}")
        read["priority"] = read["priority"].astype(np.int64)
    return read

"""A caller's choice of metric, checked and with its defaults filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

from spanwise._engine.arrays import Floats
from spanwise._engine.blocks import Term
from spanwise.data.intervals import Intervals
from spanwise.data.validation import read_weights
from spanwise.errors import (
    check_choice,
    check_number,
    check_whole,
    invalid_parameter,
    within,
)
from spanwise.metrics.definitions import METRICS, TERMS_BY_SHAPE, Definition, PrototypeRule
from spanwise.metrics.scaling import SCALES
from spanwise.metrics.shapes.shape import SHAPES, Pdf, Shape, estimate, read_shapes
from spanwise.options import REQUIRED, Choices, option, options_of

MetricName = Annotated[str, Choices("MetricName", METRICS)]
Scale = Annotated[str, Choices("Scale", SCALES)]


@dataclass(frozen=True)
class Metric:
    """D = (Σ weight · d^order)^(1/order) over the features, where `name` chooses the term d.

    Args:
        name: `p_distance`, `mu_sigma`, `mu_sigma_l2`, `hausdorff`, `l1`, `l2`, `wasserstein`,
            `ichino_yaguchi`, `gowda_diday`, `mutual` or `hull_hausdorff`.
        alpha: For `p_distance`, the weight of span against position, 0 to 1. Default 0.2.
        pdf: For `p_distance`, the name of a density `Shape`. Default `uniform`.
        feature_pdfs: In place of `pdf`, a `Shape` or its name for each feature.
        order: For `mu_sigma`, `hausdorff` and `ichino_yaguchi`, 2 (default) or 1.
        gamma: For `ichino_yaguchi`, 0 to 0.5. Default 0.5.
        scale: What divides each feature: `none` (default), `range`, `centers`, `bounds` or
            `robust`.
        weights: One for each feature, 0 or more. Default 1.

    Examples:
        >>> data = sw.Intervals([[0], [1]], [[2], [5]])
        >>> sw.pdist(data, sw.Metric("hausdorff")).tolist()
        [3.0]
        >>> sw.pdist(data, sw.Metric("hausdorff", scale="range")).round(9).tolist()
        [0.6]
    """

    name: MetricName = option("Chooses the term d.", REQUIRED)
    _: KW_ONLY
    alpha: float | None = option(
        "`p_distance`: the weight of span against position, 0 to 1. Default 0.2."
    )
    pdf: Pdf | None = option("`p_distance`: the density shape. Default uniform.")
    feature_pdfs: Sequence[Shape] | None = option(
        "`p_distance`: a shape for each feature, in place of `pdf`."
    )
    order: int | None = option("`mu_sigma`, `hausdorff`, `ichino_yaguchi`: 2 (default) or 1.")
    gamma: float | None = option("`ichino_yaguchi`: 0 to 0.5. Default 0.5.")
    scale: Scale | None = option("What divides each feature. Default none.")
    weights: Sequence[float] | None = option("One for each feature, 0 or more. Default 1.")

    def __post_init__(self) -> None:
        check_choice("name", self.name, METRICS)
        self._refuse_foreign_options()
        defaults = {"order": next(iter(self.definition.orders)), "scale": "none"}
        for name, default in {**defaults, **self.definition.options}.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
        check_choice("scale", self.scale, SCALES)
        self._check_order()
        if self.alpha is not None:
            check_number("alpha", self.alpha, 1)
            object.__setattr__(self, "alpha", float(self.alpha))
        if self.gamma is not None:
            check_number("gamma", self.gamma, 0.5)
            object.__setattr__(self, "gamma", float(self.gamma))
        if self.pdf is not None:
            self._check_shapes()
        if self.weights is not None:
            object.__setattr__(self, "weights", read_weights("weights", self.weights, "feature"))

    @property
    def definition(self) -> Definition:
        """Its row in the table of metrics."""
        return METRICS[self.name]

    @property
    def power(self) -> int:
        """`order`, which is never None once the defaults are in."""
        return int(self.order or 0)

    @property
    def centre(self) -> PrototypeRule | None:
        """How its best prototype is found. None is the medoid."""
        return self.definition.orders[self.power]

    @property
    def parameters(self) -> list[float]:
        """The numbers that its term takes."""
        options = self.definition.options.items()
        return [getattr(self, name) for name, default in options if isinstance(default, float)]

    @property
    def reads_histograms(self) -> bool:
        """Whether a feature has the shape `estimated`, which reads the data's histograms."""
        return "estimated" in self._shape_names()

    def to_dict(self) -> dict[str, Any]:
        """Its fields as JSON: the service's `metric` object."""
        shapes = [dict(vars(shape)) for shape in self.feature_pdfs or ()]
        return vars(self) | {"feature_pdfs": shapes or None}

    @classmethod
    def from_dict(cls, parts: Mapping[str, Any]) -> Self:
        """Reads a metric from the `parts` that `to_dict` gives. Only `name` is required."""
        names = {each.name for each in options_of(cls)}
        if not isinstance(parts, Mapping) or "name" not in parts or not parts.keys() <= names:
            raise invalid_parameter("metric", "is not a metric. Give its name, and its options.")
        with within("metric"):
            return cls(**parts)

    def reads_moments(self, data: Intervals) -> bool:
        """Whether it measures `data` by their mean and std, in place of their bounds."""
        return data.moments is not None and self.definition.term_on_moments is not None

    def pairs(self, data: Intervals) -> Floats:
        """The two numbers of each cell of `data` that it reads: the moments, or the bounds."""
        moments = data.moments if self.reads_moments(data) else None
        return data.bounds if moments is None else moments

    def shapes(self, data: Intervals) -> list[Shape]:
        """The density shape of each feature of `data`, if it has shapes."""
        alike = [Shape(self.pdf)] * data.n_features if self.pdf else []
        return estimate(self.feature_pdfs or alike, data.histograms)

    def term(self, data: Intervals) -> Term:
        """The per-feature term with which it measures `data`."""
        if self.reads_moments(data) and self.definition.term_on_moments:
            return self.definition.term_on_moments
        first, *others = self._shape_names()
        if others:
            return self.definition.term
        return TERMS_BY_SHAPE.get(first, self.definition.term)

    def _shape_names(self) -> set[str]:
        return {shape.name for shape in self.feature_pdfs or ()} or {str(self.pdf)}

    def _check_shapes(self) -> None:
        check_choice("pdf", self.pdf, SHAPES)
        if self.feature_pdfs is not None:
            object.__setattr__(self, "feature_pdfs", read_shapes("feature_pdfs", self.feature_pdfs))
            object.__setattr__(self, "pdf", None)
        elif self.pdf == "histogram":
            raise invalid_parameter(
                "pdf",
                "histogram needs bin weights. Give them in feature_pdfs, as the params of each "
                "feature, or use estimated, which reads the data's histograms.",
            )

    def _refuse_foreign_options(self) -> None:
        for owner, definition in METRICS.items():
            for name in definition.options:
                if name not in self.definition.options and getattr(self, name) is not None:
                    raise invalid_parameter(
                        name, f"{self.name} has no {name}. Leave it out, or use {owner}."
                    )

    def _check_order(self) -> None:
        check_whole("order", self.order, 1)
        if self.order not in self.definition.orders:
            orders = " or ".join(map(str, self.definition.orders))
            raise invalid_parameter("order", f"{self.name} is defined at order {orders}. Use that.")


DEFAULT_METRIC = Metric("mu_sigma", scale="range")
"""Ignores units, and is sound on wide intervals, narrow ones and points alike."""


def check_intervals(data: Intervals) -> Intervals:
    """`data`, unless a Python caller has given something else."""
    if not isinstance(data, Intervals):
        raise TypeError("data must be an Intervals, such as Intervals(lower, upper).")
    return data


def check_metric(data: Intervals, metric: Metric | str | None) -> Metric:
    """The metric to use on `data`: the one given if it fits them, or else the default.

    A name stands for that metric with no options, and so unscaled.
    """
    check_intervals(data)
    if metric is None:
        metric = DEFAULT_METRIC
    if isinstance(metric, str):
        with within("metric"):
            metric = Metric(metric)
    if not isinstance(metric, Metric):
        raise TypeError('metric must be a name, such as "l2", or a Metric.')
    for field, entries in (("weights", metric.weights), ("feature_pdfs", metric.feature_pdfs)):
        if entries is not None and len(entries) != data.n_features:
            raise invalid_parameter(
                f"metric.{field}",
                f"has {len(entries)} entries. Give {data.n_features}: one for each feature.",
            )
    metric.shapes(data)
    with within("data"):
        check_cells(data, metric)
    return metric


def check_cells(data: Intervals, metric: Metric) -> None:
    """Refuse the cells on which `metric` has no value."""
    if data.has_gaps:
        problem = "is missing, and only assign takes gaps. Set missing to neighbors to fill them."
        data.refuse(data.gaps, "intervals", lambda _: problem)
    if metric.definition.over_width:
        usable = ", ".join(name for name, row in METRICS.items() if not row.over_width)
        data.refuse(
            data.lower == data.upper,
            "intervals",
            lambda at: f"has no width, which {metric.name} divides by. Use one of: {usable}.",
        )

"""A caller's choice of metric, checked and with its defaults filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from spanwise.arrays import Floats
from spanwise.errors import (
    check_choice,
    check_number,
    check_whole,
    invalid_parameter,
    within,
)
from spanwise.intervals import Intervals
from spanwise.metrics.scaling import SCALES
from spanwise.metrics.table import METRICS, SHAPES, Centre, Definition, Term
from spanwise.reading import read_weights


@dataclass(frozen=True)
class Metric:
    """D = (Σ weight · d^order)^(1/order) over the features, where `name` chooses the term d.

    `alpha` and `pdf` belong to `p_distance`. A named metric is unscaled unless `scale` is given.
    """

    name: str
    _: KW_ONLY
    alpha: float | None = None
    pdf: str | None = None
    order: int | None = None
    scale: str | None = None
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_choice("name", self.name, METRICS)
        self._refuse_foreign_options()
        defaults = {"order": next(iter(self.definition.orders)), "scale": "none"}
        for option, default in {**defaults, **self.definition.options}.items():
            if getattr(self, option) is None:
                object.__setattr__(self, option, default)
        check_choice("scale", self.scale, SCALES)
        self._check_order()
        if self.alpha is not None:
            check_number("alpha", self.alpha, 1)
        if self.pdf is not None:
            check_choice("pdf", self.pdf, SHAPES)
        if self.weights is not None:
            object.__setattr__(self, "weights", read_weights("weights", self.weights, "feature"))

    @property
    def definition(self) -> Definition:
        return METRICS[self.name]

    @property
    def power(self) -> int:
        """`order`, which is never None once the defaults are in."""
        return int(self.order or 0)

    @property
    def centre(self) -> Centre | None:
        """How its best prototype is found. None is the medoid."""
        return self.definition.orders[self.power]

    @property
    def parameters(self) -> list[float]:
        """The numbers that its term takes."""
        options = self.definition.options.items()
        return [getattr(self, name) for name, default in options if isinstance(default, float)]

    def reads_moments(self, data: Intervals) -> bool:
        return data.moments is not None and self.definition.term_on_moments is not None

    def pairs(self, data: Intervals) -> Floats:
        """The two numbers of each cell that it reads: the moments, or else the bounds."""
        moments = data.moments if self.reads_moments(data) else None
        return data.bounds if moments is None else moments

    def term(self, data: Intervals) -> Term:
        term = self.definition.term
        if self.reads_moments(data) and self.definition.term_on_moments:
            return self.definition.term_on_moments
        return term[str(self.pdf)] if isinstance(term, Mapping) else term

    def _refuse_foreign_options(self) -> None:
        for name, definition in METRICS.items():
            for option in definition.options:
                if option not in self.definition.options and getattr(self, option) is not None:
                    raise invalid_parameter(
                        option, f"{self.name} has no {option}. Leave it out, or use {name}."
                    )

    def _check_order(self) -> None:
        check_whole("order", self.order, 1)
        if self.order not in self.definition.orders:
            orders = " or ".join(map(str, self.definition.orders))
            raise invalid_parameter("order", f"{self.name} is defined at order {orders}. Use that.")


DEFAULT_METRIC = Metric("mu_sigma", scale="range")
"""Ignores units, and is sound on wide intervals, narrow ones and points alike."""


def check_metric(data: Intervals, metric: Metric | None) -> Metric:
    """The metric to use on `data`: the one given if it fits them, or else the default."""
    if not isinstance(data, Intervals):
        raise TypeError("data must be an Intervals, such as Intervals(lower, upper).")
    if metric is None:
        return DEFAULT_METRIC
    if not isinstance(metric, Metric):
        raise TypeError('metric must be a Metric, such as Metric("l2").')
    if metric.weights is not None and len(metric.weights) != data.n_features:
        with within("metric"):
            raise invalid_parameter(
                "weights",
                f"has {len(metric.weights)} entries. Give {data.n_features}: one for each feature.",
            )
    return metric

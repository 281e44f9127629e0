"""The table of metrics. A new metric is a function in `terms` and a row here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from spanwise._engine.blocks import Term
from spanwise.metrics import spans, terms


class PrototypeRule(IntEnum):
    """How to find the interval with the least sum of d^order to some cells."""

    MEANS = 0
    MEDIANS = 1
    MEDIAN_CENTRE_AND_SPREAD = 2
    DESCENT = 3


@dataclass(frozen=True)
class Definition:
    """One row of the table: a metric's term, its options and its properties."""

    term: Term
    orders: Mapping[int, PrototypeRule | None]
    """The orders that it has, default first, each with its best prototype. None is the medoid."""
    options: Mapping[str, float | str | None] = field(default_factory=dict)
    """Its own fields of `Metric`, with their defaults. The term gets the numbers among them."""
    term_on_moments: Term | None = None
    """Takes the place of `term`, on (μ, √3 σ), where the data have a mean and std."""
    has_units: bool = True
    """False if multiplying a feature by a constant changes no distance."""
    obeys_triangle: bool = True
    """Whether D obeys the triangle inequality, so that bounds may spare some distances."""
    over_range: bool = False
    """Whether the term divides by the feature's range, whose reciprocal it is then given."""
    over_width: bool = False
    """Whether the term divides by a width, and so has no value where that is 0."""
    on_shadows: bool = False
    """Whether the term reads no features, but the intervals of each object's shadow on a plane."""


TERMS_BY_SHAPE: Mapping[str, Term] = {
    "uniform": Term(terms.p_uniform, derive=spans.widths, cost=2),
    "normal": Term(terms.p_normal, derive=spans.fourth_roots, cost=4),
}
"""These take the place of the tabulated term where every feature has that shape."""

_HAUSDORFF_ORDERS = {2: PrototypeRule.DESCENT, 1: PrototypeRule.MEDIAN_CENTRE_AND_SPREAD}
_WASSERSTEIN = Term(terms.squared_wasserstein, power=2, form=(1 / 3, 1 / 6, 1 / 3))

METRICS: Mapping[str, Definition] = {
    "p_distance": Definition(
        Term(terms.p_tabulated, derive=spans.widths, look_up=terms.look_up, cost=14),
        {2: None},
        {"alpha": 0.2, "pdf": "uniform", "feature_pdfs": None},
        has_units=False,
        obeys_triangle=False,
    ),
    "mu_sigma": Definition(
        Term(terms.hausdorff), _HAUSDORFF_ORDERS, term_on_moments=Term(terms.city_block)
    ),
    "mu_sigma_l2": Definition(
        _WASSERSTEIN,
        {2: PrototypeRule.MEANS},
        term_on_moments=Term(terms.squared_moments, power=2, form=(1, 0, 1 / 3)),
    ),
    "hausdorff": Definition(Term(terms.hausdorff), _HAUSDORFF_ORDERS),
    "l1": Definition(Term(terms.city_block), {1: PrototypeRule.MEDIANS}),
    "l2": Definition(Term(terms.squared_l2, power=2, form=(1, 0, 1)), {2: PrototypeRule.MEANS}),
    "wasserstein": Definition(_WASSERSTEIN, {2: PrototypeRule.MEANS}),
    "ichino_yaguchi": Definition(
        Term(terms.ichino_yaguchi, cost=1.5), {2: None, 1: None}, {"gamma": 0.5}
    ),
    "gowda_diday": Definition(
        Term(terms.gowda_diday, cost=2.5),
        {1: None},
        has_units=False,
        obeys_triangle=False,
        over_range=True,
    ),
    "mutual": Definition(
        Term(terms.mutual, derive=spans.widths, cost=2),
        {2: None},
        has_units=False,
        obeys_triangle=False,
        over_width=True,
    ),
    "hull_hausdorff": Definition(
        Term(terms.hausdorff, takes_greatest=True), {1: None}, on_shadows=True
    ),
}

"""The table of metrics. A new metric is a function in `terms` and a row here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from spanwise.arrays import Floats
from spanwise.metrics import shapes, terms
from spanwise.metrics.terms import Cell


class Centre(IntEnum):
    """How to find the interval with the least sum of d^order to some cells."""

    MEANS = 0
    MEDIANS = 1
    MEDIAN_CENTRE_AND_SPREAD = 2
    DESCENT = 3


@dataclass(frozen=True)
class Term:
    function: Callable[[Cell, Cell, Floats], float]
    power: int = 1
    """The power of d that the function returns: 2 saves a root that would be squared again."""
    derive: Callable[[Floats], list[Floats]] | None = None
    """Gives the third and fourth number of each `Cell`, from the bounds."""
    cost: float = 1
    """Its time, relative to that of `hausdorff`."""


@dataclass(frozen=True)
class Definition:
    term: Term | Mapping[str, Term]
    """One term, or one for each `pdf`."""
    orders: Mapping[int, Centre | None]
    """The orders that it has, default first, each with its best prototype. None is the medoid."""
    options: Mapping[str, float | str] = field(default_factory=dict)
    """Its own fields of `Metric`, with their defaults. The term gets the numbers among them."""
    term_on_moments: Term | None = None
    """Takes the place of `term`, on (μ, √3 σ), where the data have a mean and std."""
    has_units: bool = True
    """False if multiplying a feature by a constant changes no distance."""


SHAPES: Mapping[str, Term] = {
    "uniform": Term(terms.p_uniform, derive=shapes.uniform_sizes, cost=2),
    "normal": Term(terms.p_normal, derive=shapes.normal_sizes, cost=5),
}

_HAUSDORFF_ORDERS = {2: Centre.DESCENT, 1: Centre.MEDIAN_CENTRE_AND_SPREAD}

METRICS: Mapping[str, Definition] = {
    "p_distance": Definition(SHAPES, {2: None}, {"alpha": 0.2, "pdf": "uniform"}, has_units=False),
    "mu_sigma": Definition(
        Term(terms.hausdorff), _HAUSDORFF_ORDERS, term_on_moments=Term(terms.city_block)
    ),
    "hausdorff": Definition(Term(terms.hausdorff), _HAUSDORFF_ORDERS),
    "l1": Definition(Term(terms.city_block), {1: Centre.MEDIANS}),
    "l2": Definition(Term(terms.squared_l2, power=2), {2: Centre.MEANS}),
}

"""Each metric's per-feature term d. Every distance in the package comes from these.

A term takes two cells and the feature's parameters, and must be free of branches, so that it
vectorises. It takes differences before anything else: equal cells then give exactly 0, and
cells far from the origin keep their precision.
"""

from spanwise.arrays import Floats
from spanwise.compiled import inlined
from spanwise.metrics.shapes import TINY, normal_span, uniform_span

Cell = tuple[float, float, float, float]
"""Lower and upper bound, then whatever the metric's row in the table derives from them."""


@inlined
def hausdorff(x: Cell, y: Cell, parameters: Floats) -> float:
    return max(abs(x[0] - y[0]), abs(x[1] - y[1]))


@inlined
def city_block(x: Cell, y: Cell, parameters: Floats) -> float:
    """`l1` on bounds. On (μ, √3 σ) it is `mu_sigma`: Guo, Chen & Li (2013), equation 5."""
    return abs(x[0] - y[0]) + abs(x[1] - y[1])


@inlined
def squared_l2(x: Cell, y: Cell, parameters: Floats) -> float:
    return (x[0] - y[0]) ** 2 + (x[1] - y[1]) ** 2


@inlined
def position(x: Cell, y: Cell) -> float:
    """The centres' distance over the hull's width: Ouyang & Sethi (2007), equation 5."""
    hull = max(x[1], y[1]) - min(x[0], y[0])
    return abs((x[0] - y[0]) + (x[1] - y[1])) / max(hull + hull, TINY)


@inlined
def _blend(span: float, x: Cell, y: Cell, parameters: Floats) -> float:
    """Ouyang & Sethi (2007), equation 2."""
    alpha: float = parameters[0]
    return alpha * span + (1 - alpha) * position(x, y)


@inlined
def p_uniform(x: Cell, y: Cell, parameters: Floats) -> float:
    return _blend(uniform_span(x[2], x[3], y[2], y[3]), x, y, parameters)


@inlined
def p_normal(x: Cell, y: Cell, parameters: Floats) -> float:
    return _blend(normal_span(x[2], x[3], y[2], y[3]), x, y, parameters)

"""Each metric's per-feature term d. Every distance in the package comes from these.

A term takes two cells, x and y, and the feature's parameters. It must be free of branches, so that
it vectorises. It takes differences before anything else: equal cells then give exactly 0, and cells
far from the origin keep their precision.

A cell is an interval [a, b] with width w, centre c and radius r. For two cells, Δ is their
difference, U the width of their hull, and I that of their overlap.
"""

from spanwise._engine.arrays import Floats
from spanwise._engine.blocks import Cell
from spanwise._engine.compilation import inlined
from spanwise._engine.intrinsics import square
from spanwise.metrics.shapes.curves import look_up_spans
from spanwise.metrics.spans import NORMAL_FACTOR, TINY, normal_span, uniform_span


@inlined
def hausdorff(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes max(|Δa|, |Δb|)."""
    return max(abs(x[0] - y[0]), abs(x[1] - y[1]))


@inlined
def city_block(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes |Δa| + |Δb|, which is `l1`.

    On (μ, √3 σ) it is `mu_sigma`: Guo, Chen & Li (2013), equation 5.
    """
    return abs(x[0] - y[0]) + abs(x[1] - y[1])


@inlined
def squared_l2(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes Δa² + Δb²."""
    return square(x[0] - y[0]) + square(x[1] - y[1])


@inlined
def squared_wasserstein(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes Δc² + Δr²/3: Irpino & Verde (2008)."""
    lower, upper = x[0] - y[0], x[1] - y[1]
    return square(upper + lower) * (1 / 4) + square(upper - lower) * (1 / 12)


@inlined
def squared_moments(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes Δμ² + Δσ², from (μ, √3 σ)."""
    return square(x[0] - y[0]) + square(x[1] - y[1]) * (1 / 3)


@inlined
def _unshared(x: Cell, y: Cell) -> float:
    """Computes w + w' - 2I: the length that lies in one of the intervals only."""
    return min(abs(x[0] - y[0]) + abs(x[1] - y[1]), (x[1] - x[0]) + (y[1] - y[0]))


@inlined
def _hull(x: Cell, y: Cell) -> float:
    """Computes U, or `TINY` in place of 0 so that it can divide."""
    return max(max(x[1], y[1]) - min(x[0], y[0]), TINY)


@inlined
def ichino_yaguchi(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes U - I + γ (2I - w - w'), as a sum of two parts that cannot be negative.

    The parameter is γ.
    """
    gamma: float = parameters[0]
    gap = max(max(x[0], y[0]) - min(x[1], y[1]), 0.0)
    return gap + (1 - gamma) * _unshared(x, y)


@inlined
def gowda_diday(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes |Δa| / R + (|Δw| + w + w' - 2I) / U: position, span and content.

    The parameter is 1 over the feature's range R.
    """
    lower, upper = x[0] - y[0], x[1] - y[1]
    inverse_range: float = parameters[0]
    return abs(lower) * inverse_range + (abs(upper - lower) + _unshared(x, y)) / _hull(x, y)


@inlined
def mutual(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes the mean of (w + max a - min b) / w' and its mirror image.

    The numerator is how far one interval reaches past the other, on either side. Each cell's last
    field is 1 / w.
    """
    lower, upper = x[0] - y[0], x[1] - y[1]
    one_way = (max(-lower, 0.0) + max(upper, 0.0)) * y[3]
    other_way = (max(lower, 0.0) + max(-upper, 0.0)) * x[3]
    # In order of size, or a fused multiply-add would round the two directions differently.
    return (max(one_way, other_way) + min(one_way, other_way)) / 2


@inlined
def position(x: Cell, y: Cell) -> float:
    """Computes the position term |Δc| / U: Ouyang & Sethi (2007), equation 5."""
    return _twice_position(x, y) / 2


@inlined
def _twice_position(x: Cell, y: Cell) -> float:
    """Computes 2 |Δc| / U."""
    return abs((x[0] - y[0]) + (x[1] - y[1])) / _hull(x, y)


@inlined
def _blend(factor: float, span: float, x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes α · factor · span + (1 - α) · position: Ouyang & Sethi (2007), equation 2.

    The first parameter is α.
    """
    alpha: float = parameters[0]
    return alpha * factor * span + (1 - alpha) / 2 * _twice_position(x, y)


@inlined
def p_uniform(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes the P-distance's term for uniform densities. The parameter is α."""
    return _blend(1.0, uniform_span(x[2], x[3], y[2], y[3]), x, y, parameters)


@inlined
def p_normal(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes the P-distance's term for normal densities. The parameter is α."""
    return _blend(NORMAL_FACTOR, normal_span(x[2], x[3], y[2], y[3]), x, y, parameters)


@inlined
def look_up(x: Cell, ys: Floats, parameters: Floats, out: Floats) -> None:
    """Looks up the span term between `x` and each cell of a block, for `p_tabulated`.

    Args:
        ys: 4 x LANES, one feature of the block.
        parameters: α, the shape's mean, and then its curve.
        out: 2 · LANES, written. The first half gets the terms.
    """
    look_up_spans(x[2], x[3], ys[2], ys[3], parameters[2:], out)


@inlined
def p_tabulated(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes the P-distance's term for any shape, once `look_up` has put the span term in y[2].

    The parameters are α and the shape's mean on [0, 1].
    """
    alpha: float = parameters[0]
    mean: float = parameters[1]
    apart = abs((1 - mean) * (x[0] - y[0]) + mean * (x[1] - y[1]))
    return alpha * max(y[2], 0.0) + (1 - alpha) * (apart / _hull(x, y))

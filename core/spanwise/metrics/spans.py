"""The P-distance's span term 1 - s, as kernels compute it.

It depends only on u = 1 - ρ, where ρ is the narrower width over the wider. Each cell carries a size
(a power of its width) and the size's reciprocal, so that a pair's u needs no division and no root.
"""

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import inlined

TINY = 2.0**-1000
"""Stands in for a divisor of 0, so that 0/0 is 0. Working units keep real widths above it."""

# The minimax ratio of two polynomials for (1 - s) / u, with u = 1 - ρ^(1/4), in which the
# logarithm at ρ = 0 is tame. Highest power first. The error in 1 - s is under 1e-10.
_NORMAL = np.array(
    [
        [0.11968873526524577, 0.5743540501382214],
        [-0.8559121185606129, -3.609286053592868],
        [3.785930559424562, 10.64563420485967],
        [-10.666346027401348, -19.23742770823131],
        [19.02423069449498, 23.519016012145237],
        [-21.955323144370695, -20.14294054475177],
        [16.585984977636468, 11.875074503559254],
        [-7.963437899754399, -4.613842872544501],
        [1.935765814847535, 1.0],
    ]
)
# With leading coefficients of 1, the first step of each polynomial needs no multiplication.
NORMAL_FACTOR = float(_NORMAL[0, 0] / _NORMAL[0, 1])
_MONIC = _NORMAL / _NORMAL[0]


def widths(bounds: Floats) -> list[Floats]:
    """Computes the widths of n x p x 2 `bounds`, and their reciprocals."""
    return _with_reciprocal(bounds[..., 1] - bounds[..., 0])


def fourth_roots(bounds: Floats) -> list[Floats]:
    """Computes the fourth roots of the widths of n x p x 2 `bounds`, and their reciprocals."""
    return _with_reciprocal(np.sqrt(np.sqrt(bounds[..., 1] - bounds[..., 0])))


def _with_reciprocal(sizes: Floats) -> list[Floats]:
    return [sizes, 1 / np.maximum(sizes, TINY)]


@inlined
def uniform_span(size: float, inverse: float, other_size: float, other_inverse: float) -> float:
    """Computes 1 minus the smaller size over the larger, so that equal sizes give exactly 0."""
    return abs(size - other_size) * min(inverse, other_inverse)


@inlined
def normal_span(size: float, inverse: float, other_size: float, other_inverse: float) -> float:
    """Computes the span term of two normal densities with σ = width / 6, over `NORMAL_FACTOR`.

    The term is erf(z) - erf(ρz), where the densities cross at z. Sizes are from `fourth_roots`.
    """
    u = uniform_span(size, inverse, other_size, other_inverse)
    numerator, denominator = u + _MONIC[1, 0], u + _MONIC[1, 1]
    for power in range(2, len(_NORMAL)):
        numerator, denominator = (
            numerator * u + _MONIC[power, 0],
            denominator * u + _MONIC[power, 1],
        )
    return float(u * numerator / denominator)

"""The P-distance's density shapes: the area 1 - s that two densities do not share.

It depends only on ρ, the narrower width over the wider. Each cell carries a size (a power of its
width) and the size's reciprocal, so that a pair needs no division and no root.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from spanwise.arrays import Floats
from spanwise.compiled import inlined

TINY = 2.0**-1000
"""Stands in for a divisor of 0, so that 0/0 is 0. Working units keep real widths above it."""

# The normal shape has a logarithm at ρ = 0. In ρ^(1/5) it is smooth enough for a polynomial
# of this degree to stay within 1e-10.
_NORMAL_ROOT = 5
_NORMAL_DEGREE = 23


def uniform_sizes(bounds: Floats) -> list[Floats]:
    return _with_reciprocal(bounds[..., 1] - bounds[..., 0])


def normal_sizes(bounds: Floats) -> list[Floats]:
    return _with_reciprocal((bounds[..., 1] - bounds[..., 0]) ** (1 / _NORMAL_ROOT))


def _with_reciprocal(sizes: Floats) -> list[Floats]:
    return [sizes, 1 / np.maximum(sizes, TINY)]


def _fit_normal() -> Floats:
    """Coefficients, highest first, of (1 - s) / u in powers of 2u - 1, with u = 1 - ρ^(1/5)."""

    def span_over_u(u: float) -> float:
        log_ratio = _NORMAL_ROOT * math.log1p(-u)
        crossing = math.sqrt(log_ratio / math.expm1(2 * log_ratio))
        return (math.erf(crossing) - math.erf(math.exp(log_ratio) * crossing)) / u

    fit = Chebyshev.interpolate(np.vectorize(span_over_u), _NORMAL_DEGREE, domain=[0, 1])
    return np.array(chebyshev.cheb2poly(fit.coef)[::-1], np.float64)


_NORMAL = _fit_normal()


@inlined
def uniform_span(size: float, inverse: float, other_size: float, other_inverse: float) -> float:
    """1 minus the ratio of the sizes, written so that equal sizes give exactly 0."""
    return abs(size - other_size) * min(inverse, other_inverse)


@inlined
def normal_span(size: float, inverse: float, other_size: float, other_inverse: float) -> float:
    """erf(z) - erf(ρz), where two normal densities with σ = width / 6 cross at z."""
    u = uniform_span(size, inverse, other_size, other_inverse)
    t = 2 * u - 1
    square = t * t
    fourth = square * square
    # Four interleaved Horner sums, since one alone would wait on each of its own steps.
    a, b, c, d = _NORMAL[0], _NORMAL[1], _NORMAL[2], _NORMAL[3]
    for index in range(4, _NORMAL_DEGREE + 1, 4):
        a, b = a * fourth + _NORMAL[index], b * fourth + _NORMAL[index + 1]
        c, d = c * fourth + _NORMAL[index + 2], d * fourth + _NORMAL[index + 3]
    return float(u * ((a * t + b) * square + (c * t + d)))

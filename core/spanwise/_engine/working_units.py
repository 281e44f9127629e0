"""Working units: where kernels put the data so that nothing overflows, vanishes or is rounded.

A feature is shifted only if every subtraction is exact, and multiplied only by a power of two.
Scaling goes into the feature's weight, and so applies to differences, after they are taken.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.compilation import inlined, kernel
from spanwise._engine.extrema import TERMS_PER_NUMBER, ColumnExtrema, inexact_shifts
from spanwise._engine.intrinsics import flat_view
from spanwise._engine.threads import in_parallel
from spanwise.errors import invalid_data

# As powers of two: each feature's magnitude, and the heaviest feature's weight^(1/order).
# Squared distances then stay below 2^900, and a difference 1e-200 of the largest still counts.
_MAGNITUDE = 250
_GAIN = 170
# Ratios are never squared before they are taken, so subnormal widths can be lifted further.
_UNITLESS_MAGNITUDE = 600
# Leaves room for k-means to add up every object's D^order in the caller's units.
_LARGEST_POWERED_DISTANCE = 960

_ROOT_3 = math.sqrt(3)


class Normalisation(NamedTuple):
    origin: Floats
    """p x 2, subtracted from each cell's two numbers."""
    exponents: Ints
    """Each feature is then multiplied by 2^exponent."""
    stretch: float
    """And its second number by this, which turns σ into √3 σ."""
    weights: Floats
    unit: int
    """A working distance times 2^unit is the caller's distance."""


def fit_normalisation(
    sets: Sequence[ColumnExtrema],
    moments: bool,
    weights: Floats,
    divisors: Floats | None,
    order: int,
    origin: Floats | None,
) -> Normalisation:
    """The frame for data sets of bounds, or with `moments` of (μ, σ), that are to be compared.

    Each feature's `origin` is its least value, unless a model gives one for its prototypes, which
    are then the first set. `divisors` is None for a metric that ignores units.
    """
    least = reduce(np.minimum, [each.least for each in sets])
    greatest = reduce(np.maximum, [each.greatest for each in sets])
    shifts = (least[:, 0] if origin is None else origin)[:, None] * [1.0, not moments]
    for each in sets if origin is None else sets[1:]:
        shifts[inexact_shifts(each.pairs, shifts)] = 0
    reach = np.maximum(greatest - shifts, shifts - least).max(axis=1)
    magnitudes = np.frexp(reach)[1].astype(np.int64)
    if divisors is not None:
        exponents = _MAGNITUDE - magnitudes
        weights, unit = _balance(weights * (reach > 0), divisors, magnitudes, order)
        unit -= _MAGNITUDE
    else:
        # A multiple of 4, so that a fourth root is as exact in one frame as in another.
        exponents = (_UNITLESS_MAGNITUDE - magnitudes) // 4 * 4
        ones = np.ones_like(weights)
        weights, unit = _balance(weights, ones, np.zeros_like(magnitudes), order)
    if order * (unit + _MAGNITUDE + _GAIN) > _LARGEST_POWERED_DISTANCE:
        raise invalid_data(
            "metric.scale", "makes some distances too large to represent. Leave the data unscaled."
        )
    return Normalisation(shifts, exponents, _ROOT_3 if moments else 1.0, weights, unit)


@kernel
def _balance(weights: Floats, divisors: Floats, magnitudes: Ints, order: int) -> tuple[Floats, int]:
    """weight · (2^magnitude / divisor)^order, over the power 2^(order · unit); and that unit."""
    balanced, exponents = np.zeros(len(weights)), np.zeros(len(weights), np.int64)
    top, found = 0, False
    for j in range(len(weights)):
        if weights[j] > 0:
            weight, weight_exponent = math.frexp(weights[j])
            divisor, divisor_exponent = math.frexp(divisors[j])
            balanced[j] = weight / (divisor * divisor if order == 2 else divisor)
            exponents[j] = weight_exponent + order * (magnitudes[j] - divisor_exponent)
            top = max(top, exponents[j]) if found else exponents[j]
            found = True
    unit = top // order - _GAIN
    for j in range(len(weights)):
        balanced[j] = math.ldexp(balanced[j], exponents[j] - order * unit)
    return balanced, unit


@inlined
def two_factors(exponent: int) -> tuple[float, float]:
    """2^exponent as a product, since alone it may lie beyond the range of floats."""
    half = exponent // 2
    return math.ldexp(1.0, half), math.ldexp(1.0, exponent - half)


def to_working_units(normalisation: Normalisation, pairs: Floats) -> Floats:
    cells = np.empty(pairs.shape)

    def work(start: int, stop: int) -> None:
        _convert(normalisation, pairs[start:stop], cells[start:stop])

    in_parallel(work, len(pairs), pairs.size * TERMS_PER_NUMBER)
    return cells


@kernel
def _convert(normalisation: Normalisation, pairs: Floats, cells: Floats) -> None:
    shifts, width = normalisation.origin.ravel(), normalisation.origin.size
    first, second = np.empty(width), np.empty(width)
    for column in range(width):
        first[column], second[column] = two_factors(normalisation.exponents[column // 2])
        second[column] *= normalisation.stretch if column % 2 else 1.0
    for row in range(len(pairs)):
        source, target = flat_view(pairs, row * width, width), flat_view(cells, row * width, width)
        for column in range(width):
            target[column] = (source[column] - shifts[column]) * first[column] * second[column]


def to_data_units(normalisation: Normalisation, cells: Floats) -> Floats:
    """The inverse of `to_working_units`."""
    return (
        np.ldexp(cells / [1, normalisation.stretch], -normalisation.exponents[:, None])
        + normalisation.origin
    )

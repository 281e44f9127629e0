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
    """The map from the caller's units to working units."""

    origin: Floats
    """p x 2, subtracted from each cell's two numbers."""
    exponents: Ints
    """Each feature is then multiplied by 2^exponent."""
    stretch: float
    """Each cell's second number is also multiplied by this: √3 for σ, and 1 for a bound."""
    weights: Floats
    """p: the features' weights in working units, with their scaling folded in."""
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
    """Fits one normalisation to data sets that are to be compared.

    Args:
        sets: Their bounds, or with `moments` their (μ, σ).
        weights: p, the metric's weights.
        divisors: p, the scaling. None for a metric that ignores units.
        order: The power to which the metric raises each term.
        origin: p, a model's origin for its prototypes, which are then the first set. By default it
            is each feature's least value.
    """
    least = reduce(np.minimum, [each.least for each in sets])
    greatest = reduce(np.maximum, [each.greatest for each in sets])
    if origin is None:
        origin, unchecked = least[:, 0], sets
    else:
        unchecked = sets[1:]
    shifts = origin[:, None] * [1.0, 0.0 if moments else 1.0]  # a σ is never shifted
    for each in unchecked:
        shifts[inexact_shifts(each.pairs, shifts)] = 0
    reach = np.maximum(greatest - shifts, shifts - least).max(axis=1)
    magnitudes = np.frexp(reach)[1].astype(np.int64)
    if divisors is not None:
        exponents = _MAGNITUDE - magnitudes
        weights, unit = _working_weights(
            np.where(reach > 0, weights, 0.0), divisors, magnitudes, order
        )
        unit -= _MAGNITUDE
    else:
        # A multiple of 4, so that a fourth root is as exact in any working units.
        exponents = (_UNITLESS_MAGNITUDE - magnitudes) // 4 * 4
        ones = np.ones_like(weights)
        weights, unit = _working_weights(weights, ones, np.zeros_like(magnitudes), order)
    if order * (unit + _MAGNITUDE + _GAIN) > _LARGEST_POWERED_DISTANCE:
        raise invalid_data(
            "metric.scale", "makes some distances too large to represent. Leave the data unscaled."
        )
    return Normalisation(shifts, exponents, _ROOT_3 if moments else 1.0, weights, unit)


@kernel
def _working_weights(
    weights: Floats, divisors: Floats, magnitudes: Ints, order: int
) -> tuple[Floats, int]:
    """Folds the scaling into the weights, and rescales them so that no distance overflows.

    Args:
        weights: p, the metric's weights.
        divisors: p, the scaling.
        magnitudes: p, the binary exponent of each feature's largest shifted value.

    Returns:
        Each weight · (2^magnitude / divisor)^order over 2^(order · unit), and that unit.
    """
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
    """Returns two floats whose product is 2^exponent, which alone may overflow or vanish."""
    half = exponent // 2
    return math.ldexp(1.0, half), math.ldexp(1.0, exponent - half)


def to_working_units(normalisation: Normalisation, pairs: Floats) -> Floats:
    """Converts n x p x 2 `pairs` from the caller's units to working units."""
    cells = np.empty(pairs.shape)

    def work(start: int, stop: int) -> None:
        _convert(normalisation, pairs[start:stop], cells[start:stop])

    in_parallel(work, len(pairs), pairs.size * TERMS_PER_NUMBER)
    return cells


@kernel
def _convert(normalisation: Normalisation, pairs: Floats, cells: Floats) -> None:
    """Writes `pairs` into `cells`, in working units. Both are n x p x 2."""
    shifts = normalisation.origin.ravel()
    width = len(shifts)
    first, second = np.empty(width), np.empty(width)
    for column in range(width):
        first[column], second[column] = two_factors(normalisation.exponents[column // 2])
        if column % 2:
            second[column] *= normalisation.stretch
    for row in range(len(pairs)):
        source, target = flat_view(pairs, row * width, width), flat_view(cells, row * width, width)
        for column in range(width):
            target[column] = (source[column] - shifts[column]) * first[column] * second[column]


def to_data_units(normalisation: Normalisation, cells: Floats) -> Floats:
    """Converts n x p x 2 `cells` from working units back to the caller's units."""
    return (
        np.ldexp(cells / [1, normalisation.stretch], -normalisation.exponents[:, None])
        + normalisation.origin
    )

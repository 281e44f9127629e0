"""Keeps an index that needs all pairs to a fixed cost, with seeded samples."""

import math

import numpy as np

from spanwise.arrays import Ints

EXACT_UP_TO = 2000
PAIRS = EXACT_UP_TO**2
_SMALLEST_SAMPLE = 500
_TOLERANCE, _STANDARD_ERRORS = 0.1, 4


def sample_size(count: int) -> int:
    return min(count, max(_SMALLEST_SAMPLE, PAIRS // count))


def sample(count: int, size: int) -> Ints:
    if size >= count:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def is_sure(estimate: float, error: float) -> bool:
    """Whether an estimate with this standard `error` is right to a tenth, beyond fair doubt."""
    return bool(_STANDARD_ERRORS * error <= _TOLERANCE * estimate)


def ratio(above: float, below: float) -> float | None:
    """None if it is undefined, or beyond the range of floats."""
    value = float(above) / float(below) if below else math.inf
    return value if math.isfinite(value) else None

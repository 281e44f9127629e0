"""Keeps an index that needs all pairs to a fixed cost, with seeded samples."""

import math

import numpy as np

from spanwise.arrays import Ints

EXACT_UP_TO = 2000
PAIRS = EXACT_UP_TO**2
_SMALLEST_SAMPLE = 500


def sample_size(count: int) -> int:
    return min(count, max(_SMALLEST_SAMPLE, PAIRS // count))


def sample(count: int, size: int) -> Ints:
    if size >= count:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def ratio(above: float, below: float) -> float | None:
    """None if it is undefined, or beyond the range of floats."""
    value = float(above) / float(below) if below else math.inf
    return value if math.isfinite(value) else None

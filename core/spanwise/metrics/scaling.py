"""The three standardisations of De Carvalho, Brito & Bock (2006)."""

from collections.abc import Callable, Mapping

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise.data.intervals import Intervals

_ROUNDING_ULPS = 4


def _deviation_of_centres(bounds: Floats) -> Floats:
    deviation: Floats = (bounds[..., 0] + bounds[..., 1]).std(axis=0) / 2
    return deviation


def _deviation_of_bounds(bounds: Floats) -> Floats:
    offsets = bounds - bounds.mean(axis=0).mean(axis=1, keepdims=True)
    deviation: Floats = np.sqrt(np.square(offsets).mean(axis=0).mean(axis=1))
    return deviation


# Each divisor as a share of the feature's range, from bounds mapped onto [0, 1].
_SHARES: Mapping[str, Callable[[Floats], Floats]] = {
    "centers": _deviation_of_centres,
    "bounds": _deviation_of_bounds,
}
SCALES = ("none", "range", *_SHARES)


def divisors(data: Intervals, scale: str) -> Floats:
    """Computes each feature's divisor under `scale`: 1 where its spread is 0, or only rounding."""
    if scale == "none":
        return np.ones(data.n_features)
    bounds, least, greatest = data.bound_extrema
    low, high = least[:, 0], greatest[:, 1]
    spread = high - low
    if scale in _SHARES:
        ranges = np.where(spread > 0, spread, 1)
        spread = spread * _SHARES[scale]((bounds - low[:, None]) / ranges[:, None])
    return np.where(spread > _ROUNDING_ULPS * np.spacing(np.maximum(-low, high)), spread, 1)

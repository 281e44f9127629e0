"""The three standardisations of De Carvalho, Brito & Bock (2006), and one by quantiles."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise.data.intervals import Intervals

_ROUNDING_ULPS = 4
_LEFT_OUT = 0.05  # of the objects, at each end of a robust range
_LEAST_SHARE = 1e-40  # of the whole range that a robust one may be, so that no distance overflows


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
SCALES = ("none", "range", *_SHARES, "robust")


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
    spread = np.where(spread > _rounding(low, high), spread, 1)
    if scale != "robust":
        return spread
    # Bounds as they are, since a quantile between two would still follow the wild one.
    left_out = math.ceil(_LEFT_OUT * (len(data) - 1))
    low, high = tame_span(bounds, left_out)
    is_usable = high - low > np.maximum(_rounding(low, high), _LEAST_SHARE * spread)
    return np.where(is_usable, high - low, spread)


def tame_span(bounds: Floats, left_out: int) -> tuple[Floats, Floats]:
    """The least and the greatest of n x ... x 2 `bounds`, but for so many objects at each end."""
    lower, upper = (np.moveaxis(bounds[..., side], 0, -1).copy() for side in (0, 1))
    lower.partition(left_out)
    upper.partition(-1 - left_out)
    return lower[..., left_out], upper[..., -1 - left_out]


def _rounding(low: Floats, high: Floats) -> Floats:
    return _ROUNDING_ULPS * np.spacing(np.maximum(abs(low), abs(high)))

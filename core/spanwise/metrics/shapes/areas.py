"""The area 1 - s that a density does not share with a narrower copy, their means aligned.

Each function takes u = 1 - ρ, strictly between 0 and 1, and a shape on the interval [0, 1].
"""

import math

import numpy as np
from scipy.special import betainc, erf

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import kernel, no_refcount

_BISECTIONS = 50


def uniform(u: Floats) -> Floats:
    return u


def normal(u: Floats) -> Floats:
    crossing = np.sqrt(-np.log1p(-u) / (u * (2 - u)))
    area: Floats = erf(crossing) - erf((1 - u) * crossing)
    return area


def triangular(u: Floats) -> Floats:
    return u / (2 - u)


def laplace(u: Floats) -> Floats:
    area: Floats = u * np.exp(np.log1p(-u) * (1 - u) / u)
    return area


def beta(a: float, b: float, u: Floats) -> Floats:
    """The narrow density's excess mass, stretch by stretch between the places where they cross."""
    places, u = _beta_crossings(a, b, u), u[:, None]
    before = a / (a + b) * u + (1 - u) * places
    after = b / (a + b) * u + (1 - u) * (1 - places)
    # From the nearer end, since a density that is infinite there magnifies any rounding.
    wide = np.where(before < after, betainc(a, b, before.clip(0, 1)), 0)
    wide[before >= after] = 1 - betainc(b, a, after[before >= after])
    area: Floats = np.maximum(np.diff(betainc(a, b, places) - wide), 0).sum(axis=1)
    return area


@kernel
def _beta_crossings(a: float, b: float, us: Floats) -> Floats:
    """The narrow density's ends, and between them every place where it meets the wide one.

    The logarithm of their ratio turns once at most, so there is one on each side of that at most.
    """
    places = np.empty((len(us), 5))
    for row, u in enumerate(us):
        turn = _bisect(a, b, u, 0.0, 1.0, True)
        places[row, 0], places[row, 2], places[row, 4] = 0.0, turn, 1.0
        places[row, 1] = _bisect(a, b, u, 0.0, turn, False)
        places[row, 3] = _bisect(a, b, u, turn, 1.0, False)
    return places


@no_refcount
def _bisect(a: float, b: float, u: float, low: float, high: float, slope: bool) -> float:
    """Where `_log_ratio` changes sign between `low` and `high`; near `high` if it does not."""
    rising = _log_ratio(a, b, u, low, slope) < 0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if (_log_ratio(a, b, u, middle, slope) < 0) == rising:
            low = middle
        else:
            high = middle
    return low


@no_refcount
def _log_ratio(a: float, b: float, u: float, place: float, slope: bool) -> float:
    """ln(wide / narrow) at a place in the narrow density; or a positive multiple of its slope."""
    left, right = max(place, 1e-100), max(1 - place, 1e-100)
    left_gain, right_gain = u * (a / (a + b) / left - 1), u * (b / (a + b) / right - 1)
    if slope:
        return (b - 1) * b / (right**2 * (1 + right_gain)) - (a - 1) * a / (
            left**2 * (1 + left_gain)
        )
    return (a - 1) * math.log1p(left_gain) + (b - 1) * math.log1p(right_gain) + math.log1p(-u)


def histogram_edges(masses: Floats) -> Floats:
    """The bins' edges, measured from the mean."""
    edges = np.arange(len(masses) + 1) / len(masses)
    centred: Floats = edges - masses @ (edges[:-1] + edges[1:]) / 2
    return centred


@kernel
def histogram(masses: Floats, edges: Floats, us: Floats) -> Floats:
    """Exact: both densities are flat between one edge of either and the next."""
    areas, bins = np.empty(len(us)), len(masses)
    for row, u in enumerate(us):
        ratio, shared, wide, narrow = 1 - u, 0.0, 0, 0
        while wide < bins and narrow < bins:
            wide_end, narrow_end = edges[wide + 1], ratio * edges[narrow + 1]
            length = min(wide_end, narrow_end) - max(edges[wide], ratio * edges[narrow])
            shared += max(length, 0.0) * min(masses[wide], masses[narrow] / ratio)
            wide, narrow = wide + (wide_end <= narrow_end), narrow + (wide_end > narrow_end)
        areas[row] = 1 - shared * bins
    return areas


def histogram_corners(masses: Floats, edges: Floats) -> Floats:
    """Each u at which `histogram` has a corner: two edges meet, or two overlapping bins level."""
    with np.errstate(all="ignore"):
        meet, level = edges[:, None] / edges, masses / masses[:, None]
        overlap = (level * edges[:-1] < edges[1:, None]) & (level * edges[1:] > edges[:-1, None])
    ratios = np.concatenate([meet.ravel(), level[overlap]])
    return 1 - ratios[(ratios > 0) & (ratios < 1)]

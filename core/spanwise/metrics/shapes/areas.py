"""The area 1 - s that a density does not share with a narrower copy, their means aligned.

Each function takes u = 1 - ρ, strictly between 0 and 1, and a shape on the interval [0, 1].
"""

import math

import numpy as np
from scipy.special import betainc, erf

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.intrinsics import square

_BISECTIONS = 50


def uniform(u: Floats) -> Floats:
    """Computes 1 - s for the uniform density: 1 - ρ."""
    return u


def normal(u: Floats) -> Floats:
    """Computes 1 - s for the normal density: erf(z) - erf(ρz), with z² = -ln ρ / (1 - ρ²)."""
    crossing = np.sqrt(-np.log1p(-u) / (u * (2 - u)))
    area: Floats = erf(crossing) - erf((1 - u) * crossing)
    return area


def triangular(u: Floats) -> Floats:
    """Computes 1 - s for the symmetric triangular density: (1 - ρ) / (1 + ρ)."""
    return u / (2 - u)


def laplace(u: Floats) -> Floats:
    """Computes 1 - s for the Laplace density: (1 - ρ) ρ^(ρ / (1 - ρ))."""
    area: Floats = u * np.exp(np.log1p(-u) * (1 - u) / u)
    return area


def beta(a: float, b: float, u: Floats) -> Floats:
    """Computes 1 - s for the beta(a, b) density.

    That is the narrow density's excess mass, summed between the places where the two cross.
    """
    places = _beta_crossings(a, b, u)
    u = u[:, None]
    before = a / (a + b) * u + (1 - u) * places
    after = b / (a + b) * u + (1 - u) * (1 - places)
    # From the nearer end, since a density that is infinite there magnifies any rounding.
    wide = np.where(before < after, betainc(a, b, before.clip(0, 1)), 0)
    wide[before >= after] = 1 - betainc(b, a, after[before >= after])
    area: Floats = np.maximum(np.diff(betainc(a, b, places) - wide), 0).sum(axis=1)
    return area


@kernel
def _beta_crossings(a: float, b: float, us: Floats) -> Floats:
    """Finds where the narrow density crosses the wide one, for each of `us`.

    The logarithm of their ratio turns once at most, so each side of the turn has one crossing at
    most. Returns len(us) x 5 places in the narrow density: 0, a crossing, the turn, a crossing, and
    1.
    """
    places = np.empty((len(us), 5))
    for row, u in enumerate(us):
        turn = _bisect(a, b, u, 0.0, 1.0, True)
        places[row, 0], places[row, 2], places[row, 4] = 0.0, turn, 1.0
        places[row, 1] = _bisect(a, b, u, 0.0, turn, False)
        places[row, 3] = _bisect(a, b, u, turn, 1.0, False)
    return places


@subroutine
def _bisect(a: float, b: float, u: float, low: float, high: float, slope: bool) -> float:
    """Finds where `_log_ratio` changes sign from `low` to `high`; near `high` if it does not."""
    rising = _log_ratio(a, b, u, low, slope) < 0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if (_log_ratio(a, b, u, middle, slope) < 0) == rising:
            low = middle
        else:
            high = middle
    return low


@subroutine
def _log_ratio(a: float, b: float, u: float, place: float, slope: bool) -> float:
    """Computes ln(wide / narrow) at a `place` in the narrow density.

    With `slope`, it computes a positive multiple of that logarithm's slope instead.
    """
    left, right = max(place, 1e-100), max(1 - place, 1e-100)
    left_gain, right_gain = u * (a / (a + b) / left - 1), u * (b / (a + b) / right - 1)
    if slope:
        from_right = (b - 1) * b / (square(right) * (1 + right_gain))
        from_left = (a - 1) * a / (square(left) * (1 + left_gain))
        return from_right - from_left
    return (a - 1) * math.log1p(left_gain) + (b - 1) * math.log1p(right_gain) + math.log1p(-u)


def histogram_edges(masses: Floats) -> Floats:
    """Returns the edges of equal bins with these `masses`, measured from their mean."""
    edges = np.arange(len(masses) + 1) / len(masses)
    centred: Floats = edges - masses @ (edges[:-1] + edges[1:]) / 2
    return centred


@kernel
def histogram(masses: Floats, edges: Floats, us: Floats) -> Floats:
    """Computes 1 - s for a histogram, at each of `us`.

    It is exact, as both densities are flat between one edge of either and the next. `masses` are
    the bins' shares, and `edges` come from `histogram_edges`.
    """
    areas = np.empty(len(us))
    bins = len(masses)
    for row, u in enumerate(us):
        ratio = 1 - u
        shared = 0.0
        wide = narrow = 0  # the current bin of each density
        while wide < bins and narrow < bins:
            wide_end, narrow_end = edges[wide + 1], ratio * edges[narrow + 1]
            length = min(wide_end, narrow_end) - max(edges[wide], ratio * edges[narrow])
            shared += max(length, 0.0) * min(masses[wide], masses[narrow] / ratio)
            # The bin that ends first gives way to its next, without a branch.
            wide, narrow = wide + (wide_end <= narrow_end), narrow + (wide_end > narrow_end)
        areas[row] = 1 - shared * bins
    return areas


def histogram_corners(masses: Floats, edges: Floats) -> Floats:
    """Finds each u at which `histogram` has a corner.

    That is where two edges meet, or where two overlapping bins are equally high.
    """
    with np.errstate(all="ignore"):
        meet, level = edges[:, None] / edges, masses / masses[:, None]
        overlap = (level * edges[:-1] < edges[1:, None]) & (level * edges[1:] > edges[:-1, None])
    ratios = np.concatenate([meet.ravel(), level[overlap]])
    return 1 - ratios[(ratios > 0) & (ratios < 1)]

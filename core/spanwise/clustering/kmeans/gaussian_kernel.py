"""The width s of the kernel K = exp(-D² / 2s²), for kernel fuzzy c-means."""

import math

import numpy as np

from spanwise._engine.threads import Progress
from spanwise.clustering.prototypes.closest import nearest_prototypes
from spanwise.metrics.matrix import powered_matrix
from spanwise.metrics.prepared import PreparedData

WIDEST_KERNEL = 1e300
SAMPLED = 1000

_QUANTILES = (0.1, 0.9)
_TYPICAL, _FAR = 0.75, 10  # a quantile of D², and a multiple of that


def usual_width(prepared: PreparedData, progress: Progress) -> float:
    """The s, in the caller's units, for which 2s² is the mean of two quantiles of all pairs' D²."""
    count, cells = len(prepared), prepared.cells
    if count > SAMPLED:
        # At even steps from the middle outwards, so that far objects get just their share. Any
        # more of them could take the upper quantile far out.
        middle = np.median(cells[:: count // SAMPLED], axis=0)
        costs = nearest_prototypes(prepared, middle[None], progress)[1]
        places = (2 * np.arange(SAMPLED) + 1) * count // (2 * SAMPLED)
        prepared = prepared.with_cells(cells[np.argsort(costs)[places]])
    size = len(prepared)
    squares = powered_matrix(prepared, progress)[:, :size][np.tri(size, k=-1, dtype=bool)]
    if not squares.any():
        return 1.0
    lower, typical, upper = np.quantile(squares, [_QUANTILES[0], _TYPICAL, _QUANTILES[1]])
    if upper > _FAR * typical > 0:  # the far objects would set the width that is to pass them over
        lower, upper = np.quantile(squares[squares <= _FAR * typical], _QUANTILES)
    usual = (lower + upper) / 2 or squares[squares > 0].mean()
    return float(prepared.in_callers_units(usual / 2).clip(5e-324, WIDEST_KERNEL))


def working_scale(prepared: PreparedData, width: float | None) -> float:
    """2s² in working units, for an s of that `width`; or 0 where there is no kernel."""
    if width is None:
        return 0.0
    fraction, exponent = math.frexp(width)
    return (
        2 * math.ldexp(fraction, min(max(exponent - prepared.normalisation.unit, -500), 500)) ** 2
    )

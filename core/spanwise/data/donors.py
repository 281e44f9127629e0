"""Finds the donors for each missing cell: the nearest objects that have it."""

import math
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import UNRELATED, Cell, CompiledMetric, Term, block_kernel_address
from spanwise._engine.compilation import inlined
from spanwise._engine.intrinsics import square
from spanwise._engine.spatial.balls import make_balls
from spanwise._engine.spatial.search import Wishes, as_bits, search
from spanwise._engine.threads import Progress

DONORS_PER_CELL = 5
MOST_CANDIDATES = 10_000
NO_DONOR = -1

_LEAST_CANDIDATES_PER_FEATURE = 100


@inlined
def _squared_mu_sigma(x: Cell, y: Cell, parameters: Floats) -> float:
    """Computes (|Δμ| + √3 |Δσ|)², from cells that `_scaled_cells` made."""
    return square(abs(x[0] - y[0]) + abs(x[1] - y[1]))


_TERM = Term(_squared_mu_sigma, cost=1.5, skips_gaps=True)


class _WithGaps(NamedTuple):
    """A `Space` in which objects are measured on the features that they share."""

    cells: Floats
    compiled: CompiledMetric
    pair_cost: float
    obeys_triangle: bool = False


def nearest_donors(
    bounds: Floats, moments: Floats | None, whole: Flags, progress: Progress
) -> Ints:
    """Finds `DONORS_PER_CELL` objects for each cell that is not `whole`, nearest first.

    `bounds` and `moments` are n x p x 2, and `whole` is n x p. Nearness is the mean squared term of
    range-scaled `mu_sigma`, over the features that both objects have. `NO_DONOR` pads a short row.
    """
    count = whole.shape[1]
    weights, extents = np.ones((1, count)), np.zeros((count, 2), np.int64)
    compiled = CompiledMetric(block_kernel_address(_TERM, 1), weights, np.empty(0), extents, 1)
    space = _WithGaps(_scaled_cells(bounds, moments, whole), compiled, _TERM.cost * count)
    candidates = _candidates(whole)
    objects, features = np.nonzero(~whole)
    recipients, starts = np.unique(objects, return_index=True)
    by_gap = Wishes(np.append(starts, len(objects)), features.copy(), as_bits(whole[candidates].T))
    no_pivots = space.cells[:0]
    asking = make_balls(space, recipients, np.zeros_like(recipients), no_pivots)
    offered = make_balls(space, candidates, np.ones_like(candidates), no_pivots)
    found = search(space, asking, offered, DONORS_PER_CELL, progress, UNRELATED / 2, by_gap)
    return np.where(found.distances < UNRELATED / 2, found.indices, NO_DONOR)


def _scaled_cells(bounds: Floats, moments: Floats | None, whole: Flags) -> Floats:
    """n x p x 3: μ and √3 σ as shares of the feature's range, and 1; or zeros for a gap."""
    lowest = np.nanmin(bounds[..., 0], axis=0)
    ranges = np.nanmax(bounds[..., 1], axis=0) - lowest
    if moments is None:
        spread = (bounds[..., 1] - bounds[..., 0]) / 2
        centre = bounds[..., 0] - lowest + spread
    else:
        centre, spread = moments[..., 0] - lowest, math.sqrt(3) * moments[..., 1]
    ranges[ranges <= 0] = 1
    with np.errstate(over="ignore"):  # a std is not limited by its bounds
        cells = np.stack([centre / ranges, np.minimum(spread / ranges, 1e100), whole], axis=-1)
    cells[~whole] = 0
    return cells


def _candidates(whole: Flags) -> Ints:
    """Every object, or a seeded sample of them in which even a rare feature has donors."""
    shuffled = np.random.default_rng(0).permutation(len(whole))
    chosen = [shuffled[:MOST_CANDIDATES]]
    for feature in np.flatnonzero(whole[chosen[0]].sum(axis=0) < _LEAST_CANDIDATES_PER_FEATURE):
        chosen.append(shuffled[whole[shuffled, feature]][:_LEAST_CANDIDATES_PER_FEATURE])
    return np.unique(np.concatenate(chosen))

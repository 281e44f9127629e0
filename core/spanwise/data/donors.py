"""Finds the donors for each missing cell: the nearest objects that have it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.blocks import UNRELATED, Cell, CompiledMetric, Term, block_kernel_address
from spanwise._engine.compilation import inlined
from spanwise._engine.intrinsics import square
from spanwise._engine.spatial.balls import make_balls
from spanwise._engine.spatial.search import search
from spanwise._engine.threads import Progress, paused_at, stages

DONORS_PER_CELL = 5
MOST_CANDIDATES = 10_000
NO_DONOR = -1

_LEAST_CANDIDATES_PER_FEATURE = 100
# An object looks for enough neighbours that this many are likely to have a cell that it lacks.
_LIKELY_DONORS, _MOST_NEIGHBOURS = 12, 100
_GAPS_AT_ONCE = 50_000
# One search among all candidates serves nearly every gap. Those that it leaves short of donors look
# again among the candidates that have their feature or one like it, and last, that very feature.
_SLACKS = (math.inf, 0.2, 0)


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
    offered = whole[candidates].T.copy()
    objects, features = np.nonzero(~whole)
    donors = np.full((len(objects), DONORS_PER_CELL), NO_DONOR)
    for slack, report in zip(_SLACKS, (progress, *[paused_at(progress, 1)] * 2), strict=True):
        short = np.flatnonzero(donors[:, -1] == NO_DONOR)
        for alike in _alike_features(offered, np.unique(features[short]), slack):
            gaps = short[np.isin(features[short], alike)]
            targets = candidates[offered[alike].any(axis=0)]
            donors[gaps] = _among(space, targets, whole, objects[gaps], features[gaps], report)
    return donors


def _alike_features(offered: Flags, features: Ints, slack: float) -> Iterator[Ints]:
    """Groups `features` that the same candidates have, but for a share of `slack`.

    `offered` is p x candidates.
    """
    while len(features):
        first = offered[features[0]]
        is_alike = (offered[features] != first).sum(axis=1) <= slack * first.sum()
        yield features[is_alike]
        features = features[~is_alike]


def _among(
    space: _WithGaps, targets: Ints, whole: Flags, objects: Ints, features: Ints, progress: Progress
) -> Ints:
    """The donors for some gaps, as far as their objects' nearest `targets` have those cells."""
    share = whole[targets].mean(axis=0)[features].mean()
    count = DONORS_PER_CELL if share == 1 else min(_MOST_NEIGHBOURS, int(_LIKELY_DONORS / share))
    no_pivots = space.cells[:0]
    offered = make_balls(space, targets, np.ones_like(targets), no_pivots)
    donors = np.empty((len(objects), DONORS_PER_CELL), np.int64)
    firsts = range(0, len(objects), _GAPS_AT_ONCE)
    for first, report in zip(firsts, stages(progress, len(firsts)), strict=True):
        gaps = slice(first, first + _GAPS_AT_ONCE)
        recipients, places = np.unique(objects[gaps], return_inverse=True)
        asking = make_balls(space, recipients, np.zeros_like(recipients), no_pivots)
        found = search(space, asking, offered, count, report, UNRELATED / 2)
        near = np.where(found.distances < UNRELATED / 2, found.indices, NO_DONOR)[places]
        near[~whole[near, features[gaps, None]]] = NO_DONOR
        best = np.argsort(near == NO_DONOR, axis=1, kind="stable")[:, :DONORS_PER_CELL]
        donors[gaps] = np.take_along_axis(near, best, axis=1)
    return donors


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

"""Finds the donors for each missing cell: the nearest objects that have it."""

import math

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise._engine.compilation import kernel, subroutine
from spanwise._engine.reductions import least
from spanwise._engine.threads import Progress, in_parallel

DONORS_PER_CELL = 5
MOST_CANDIDATES = 10_000
NO_DONOR = -1

_LEAST_CANDIDATES_PER_FEATURE = 100
_LANES = 256
_OBJECTS_PER_TILE = 32  # they take turns on a block of candidates while it is in the cache
_FAR = 1e300


def nearest_donors(
    bounds: Floats, moments: Floats | None, whole: Flags, progress: Progress
) -> Ints:
    """Finds `DONORS_PER_CELL` objects for each cell that is not `whole`, nearest first.

    `bounds` and `moments` are n x p x 2, and `whole` is n x p. Nearness is the mean squared term of
    range-scaled `mu_sigma`, over the features that both objects have. `NO_DONOR` pads a short row.
    """
    cells = _scaled_cells(bounds, moments, whole)
    candidates = _candidates(whole)
    padded = np.zeros((math.ceil(len(candidates) / _LANES) * _LANES, *cells.shape[1:]))
    padded[: len(candidates)] = cells[candidates]
    blocks = np.ascontiguousarray(np.moveaxis(padded.reshape(-1, _LANES, *cells.shape[1:]), 1, 3))

    objects, features = np.nonzero(~whole)
    recipients, starts = np.unique(objects, return_index=True)
    starts = np.append(starts, len(objects))
    features = np.ascontiguousarray(features)
    places = np.full((len(objects), DONORS_PER_CELL), NO_DONOR)
    costs = np.full(places.shape, _FAR)

    def work(start: int, stop: int) -> None:
        _search(cells, blocks, recipients[start:stop], starts[start:], features, places, costs)

    in_parallel(work, len(recipients), len(recipients) * len(padded) * whole.shape[1], progress)
    return np.where(places == NO_DONOR, NO_DONOR, candidates[places])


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


@kernel
def _search(
    cells: Floats,
    blocks: Floats,
    recipients: Ints,
    starts: Ints,
    features: Ints,
    places: Ints,
    costs: Floats,
) -> None:
    """Finds the nearest candidates for every missing cell, or gap, of the recipients.

    Args:
        cells: n x p x 3, from `_scaled_cells`.
        blocks: blocks x p x 3 x _LANES, the candidates' cells.
        recipients: The rows of `cells` that have gaps.
        starts: Recipient i has the gaps from `starts[i]` to `starts[i + 1]`.
        features: Each gap's feature.
        places: gaps x DONORS_PER_CELL, written: the best candidates, nearest first.
        costs: Of the same shape, written: their distances.
    """
    distances, shared = np.empty(_LANES), np.empty(_LANES)
    for first in range(0, len(recipients), _OBJECTS_PER_TILE):
        for block in range(len(blocks)):
            for at in range(first, min(first + _OBJECTS_PER_TILE, len(recipients))):
                _measure(cells[recipients[at]], blocks[block], distances, shared)
                nearest = least(distances)
                for gap in range(starts[at], starts[at + 1]):
                    if nearest < costs[gap, -1]:
                        has_feature = blocks[block, features[gap], 2]
                        _insert_nearer(
                            distances, has_feature, block * _LANES, places[gap], costs[gap]
                        )


@subroutine
def _measure(own: Floats, block: Floats, distances: Floats, shared: Floats) -> None:
    """Computes the mean squared term from one object to a block, over the features that they share.

    Args:
        own: p x 3, the object's cells.
        block: p x 3 x _LANES, the candidates' cells.
        distances: _LANES, written. `_FAR` where no feature is shared.
        shared: _LANES, written: the number of shared features.
    """
    for lane in range(_LANES):
        distances[lane] = shared[lane] = 0.0
    for feature in range(len(own)):
        if own[feature, 2]:
            centre, spread, others = own[feature, 0], own[feature, 1], block[feature]
            for lane in range(_LANES):
                term = abs(centre - others[0, lane]) + abs(spread - others[1, lane])
                distances[lane] += others[2, lane] * term * term
                shared[lane] += others[2, lane]
    for lane in range(_LANES):
        distances[lane] = distances[lane] / shared[lane] if shared[lane] else _FAR


@subroutine
def _insert_nearer(
    distances: Floats, has_feature: Floats, base: int, places: Ints, costs: Floats
) -> None:
    """Inserts a block's nearer candidates into one gap's sorted donors. The earlier wins a tie.

    Args:
        distances: _LANES, from `_measure`.
        has_feature: _LANES, 1 for a candidate that has the gap's feature.
        base: The place of the block's first candidate.
        places: DONORS_PER_CELL, updated: the donors.
        costs: DONORS_PER_CELL, updated: their distances.
    """
    for lane in range(_LANES):
        if distances[lane] < costs[-1] and has_feature[lane]:
            rank = len(costs) - 1
            while rank > 0 and distances[lane] < costs[rank - 1]:
                places[rank], costs[rank] = places[rank - 1], costs[rank - 1]
                rank -= 1
            places[rank], costs[rank] = base + lane, distances[lane]

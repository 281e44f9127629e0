"""How clusters differ in each feature: in position, in width and, with moments, in skew."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups
from spanwise.clustering.auto.views import POSITION, SKEW, WIDTH
from spanwise.clustering.explaining.reach import thinned
from spanwise.clustering.moments import cell_moments, rounding_of, skews
from spanwise.data.intervals import Intervals

_RANKED_AMONG = 1000
_DIGITS = 9  # so that a mean of equal values ties with them
_MOST = 2 / 3  # of the other objects
_PARTING = 0.1  # the least separation of a feature that is worth a word
_FAR = 3  # in deviations
_SIGNIFICANT = 1.5  # in standard errors
_WIDTHS_ALIKE = 0.05  # as a share of the mean width


class Contrasts(NamedTuple):
    """A last axis of 3 is the trait: position, width or skew."""

    separation: Floats
    """p x 3: the share of the variance that lies between the clusters."""
    leads: Floats
    """k x p x 3: how far a cluster's mean lies above that of all objects, in their deviations. It
    is 0 unless most other objects lie on one side of it, and the feature separates."""
    levels: Floats
    """k: how far a cluster's positions lie above all objects' on average, in their deviations."""
    log_widths: Floats
    """k: the logarithm of its mean width, with each feature in its own unit."""


def find_contrasts(data: Intervals, sample: Groups, sizes: Ints) -> Contrasts:
    """From a `sample` of the members of clusters that have these `sizes`."""
    rows, taken = sample.members, np.diff(sample.starts)
    values = _traits(data, rows)
    shape, columns = values.shape[1:], values.reshape(len(rows), -1)
    shares = sizes * (taken > 0) / (sizes @ (taken > 0))
    averaging = csr_array(
        (1 / np.repeat(taken, taken), np.arange(len(rows)), sample.starts), (len(taken), len(rows))
    )
    means = averaging @ columns
    offsets = means - shares @ means
    between = shares @ np.square(offsets)
    total = between + shares @ (averaging @ np.square(columns - np.repeat(means, taken, axis=0)))
    separation = np.divide(between, total, out=np.zeros_like(total), where=total > 0)

    even = thinned(
        Groups(np.arange(len(rows)), sample.starts), np.ceil(shares * _RANKED_AMONG).astype(int)
    )
    ranks = _ranks(means, columns[even.members], np.diff(even.starts) / len(even.members))
    leads = offsets / np.sqrt(np.where(total > 0, total, 1))
    stands_out = (abs(ranks) >= _MOST - 0.5) & (taken > 0)[:, None]
    stands_out &= (separation >= _PARTING) | (abs(leads) >= _FAR)  # a small cluster parts little
    stands_out &= np.square(offsets) * sizes[:, None] >= _SIGNIFICANT**2 * (total - between)
    stands_out &= ranks * offsets > 0
    stands_out, offsets, leads = (part.reshape(-1, *shape) for part in (stands_out, offsets, leads))
    widths = (shares @ means).reshape(shape)[:, WIDTH]
    stands_out[..., WIDTH] &= abs(offsets[..., WIDTH]) >= _WIDTHS_ALIKE * widths
    separation = separation.reshape(shape)
    # Skew is hard to picture, so it is told only where it matters most.
    stands_out[..., SKEW] &= separation.argmax(axis=1) == SKEW
    log_widths = np.log(means.reshape(-1, *shape)[..., WIDTH].mean(axis=1) + 1e-100)
    levels = (leads * (separation >= _PARTING))[..., POSITION].mean(axis=1)
    return Contrasts(separation, leads * stands_out, levels, log_widths)


def _traits(data: Intervals, rows: Ints) -> Floats:
    """rows x p x 3: μ, σ and skew, each over its range. What differs only by rounding is 0."""
    moments = cell_moments(data, reads_moments=True, rows=rows)
    values = np.zeros((*moments.shape[:2], 3))
    values[..., :SKEW] = moments
    if data.moments is not None:
        values[..., SKEW] = skews(data.bounds[rows], moments[..., 0])
    least, ranges = values.min(axis=0), np.ptp(values, axis=0)
    rounding = np.c_[rounding_of(data), rounding_of(data), np.full(data.n_features, 1e-6)]
    least[:, WIDTH] = 0  # so that widths can be compared as ratios
    values -= least
    values /= np.where(ranges > rounding, ranges, np.inf)
    return values


def _ranks(means: Floats, columns: Floats, own: Floats) -> Floats:
    """k x d: the share of `columns` below `means`, less a half, without a cluster's `own` share."""
    ordered = np.sort(columns.T.round(_DIGITS))
    below = [
        column.searchsorted(values) + column.searchsorted(values, side="right")
        for column, values in zip(ordered, means.T.round(_DIGITS), strict=True)
    ]
    # About half of a cluster's own members lie on each side of its mean.
    ranks: Floats = (np.transpose(below) / (2 * len(columns)) - 0.5) / np.maximum(1 - own, 1e-9)[
        :, None
    ]
    return ranks

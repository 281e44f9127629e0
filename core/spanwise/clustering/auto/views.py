"""Turns each cell into a few numbers that have no unit, and on which groups are looked for."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise.clustering.moments import cell_moments, rounding_of, skews
from spanwise.data.intervals import Intervals

POSITION, WIDTH, SKEW = KINDS = range(3)
"""A cell's traits: μ, √σ, and how far μ lies from the middle, as a share of the width."""
KNOTS = 5

_BLUR = 0.2  # in units. Each cell is widened by this, so that points and narrow ones compare too
_NORMAL_DEVIATION = 1.25  # over the mean absolute deviation
_LEAST_VARIATION = 1e-6  # of a trait. Less is taken for rounding, such as that of 32-bit floats


class View(NamedTuple):
    """What is taken from the clustered data, so that new objects are seen in the same way."""

    reads_moments: bool
    origin: Floats
    """p: each feature's median."""
    unit: Floats
    """p: its spread within and between cells, or 0 if it has none."""
    limits: Floats
    """p x 3 x 2: the least and the greatest of each trait. They are equal if it did not vary."""
    knots: Floats
    """p x KNOTS: evenly spaced quantiles of each feature, in units."""

    @classmethod
    def fit(cls, data: Intervals) -> Self:
        """The view of these `data`."""
        means, stds = np.moveaxis(cell_moments(data, reads_moments=True), -1, 0)
        pooled, rounding = np.concatenate([means - stds, means + stds]), rounding_of(data)
        origin = np.median(pooled, axis=0)
        spread = _NORMAL_DEVIATION * abs(pooled - origin).mean(axis=0)
        unit = np.where(np.ptp(pooled, axis=0) > rounding, spread, 0)
        divisor = np.where(unit > 0, unit, np.inf)
        knots = np.quantile((pooled - origin) / divisor, (np.arange(KNOTS) + 0.5) / KNOTS, axis=0)
        view = cls(data.moments is not None, origin, unit, np.empty(0), knots.T.copy())
        traits = view.unlimited_traits(data)
        least, greatest = traits.min(axis=0), traits.max(axis=0)
        varies = greatest - least > _LEAST_VARIATION
        varies[:, POSITION] &= np.ptp(means, axis=0) > rounding
        varies[:, WIDTH] &= np.ptp(stds, axis=0) > rounding
        return view._replace(limits=np.stack([least, np.where(varies, greatest, least)], axis=-1))

    @property
    def varies(self) -> Flags:
        """p x 3: the traits in which objects differ."""
        differ: Flags = self.limits[..., 1] > self.limits[..., 0]
        return differ

    @property
    def fences(self) -> Floats:
        """2 x p x 3: the `limits`, each moved out by their distance apart, or by at least 1."""
        least, greatest = np.moveaxis(self.limits, -1, 0)
        margin = np.maximum(greatest - least, 1)
        return np.array([least - margin, greatest + margin])

    def unlimited_traits(self, data: Intervals, rows: Ints | slice = slice(None)) -> Floats:
        """n x p x 3: the traits of those `rows`, however far they lie from the clustered data."""
        moments = cell_moments(data, self.reads_moments, rows)
        divisor = np.where(self.unit > 0, self.unit, np.inf)
        traits = np.zeros((*moments.shape[:2], len(KINDS)))
        with np.errstate(over="ignore"):
            traits[..., POSITION] = (moments[..., 0] - self.origin) / divisor
            traits[..., WIDTH] = np.sqrt(moments[..., 1] / divisor)
        if self.reads_moments:
            traits[..., SKEW] = skews(data.bounds[rows], moments[..., 0])
        return traits

    def traits(self, data: Intervals, rows: Ints | slice = slice(None)) -> Floats:
        """The same, held within the `fences`."""
        least, greatest = np.where(self.varies, self.fences, self.limits[..., 0])
        return self.unlimited_traits(data, rows).clip(least, greatest)

    def shares(self, traits: Floats) -> Floats:
        """n x p x KNOTS: the share of each cell that lies below each knot, were it normal.

        So two cells are near if they overlap, and no cell is farther off than one that lies apart.
        """
        stds = np.hypot(np.square(traits[..., WIDTH]), _BLUR)
        below: Floats = ndtr((self.knots - traits[..., POSITION, None]) / stds[..., None])
        return below


def standardised(columns: Floats) -> Floats:
    """Centres the n x d `columns`, and divides each by its mean absolute deviation, if any."""
    centred = columns - np.median(columns, axis=0)
    spread = _NORMAL_DEVIATION * abs(centred).mean(axis=0)
    scaled: Floats = centred / np.where(spread > 0, spread, 1)
    return scaled

"""The columns in which gaps and dips are looked for."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise.clustering.auto.views import KINDS, POSITION, SKEW, WIDTH, View, standardised
from spanwise.clustering.moments import cell_moments, column_steps, rounding_of, rounding_steps
from spanwise.data.intervals import Intervals

_SHARED = 0.5  # as a correlation
_MOST_COMPARED = 500  # features
_STD_STEPS = 2  # since the root stretches the step from 0
_WIDTHS_ALIKE = 0.06  # widths that differ by twice this share, such as 10 and 11, do not part


class Traits(NamedTuple):
    """The objects' traits that vary, standardised, and blurred so that rounding makes no gaps."""

    columns: Floats
    """n x d."""
    kinds: Ints
    """d: `POSITION`, `WIDTH` or `SKEW`."""

    def of_kind(self, kind: int) -> Floats:
        """The columns of one `kind`."""
        return self.columns[:, self.kinds == kind]


def blurred_traits(data: Intervals, random: np.random.Generator) -> Traits:
    """Spreads each trait evenly over the step in which it comes."""
    view = View.fit(data)
    traits, divisor = view.traits(data), np.where(view.unit > 0, view.unit, np.inf)
    step, std_step = rounding_steps(data).T
    stds = cell_moments(data, reads_moments=True)[..., 1]
    std_step = np.maximum(std_step, _unshared_steps(stds, data))
    jitter = random.uniform(-0.5, 0.5, (4, *traits.shape[:2]))
    widths = data.upper - data.lower + step
    stds = stds * (1 + 2 * _WIDTHS_ALIKE * jitter[3])
    traits[..., POSITION] += jitter[POSITION] * step / divisor
    traits[..., WIDTH] = np.sqrt(abs(stds + jitter[WIDTH] * _STD_STEPS * std_step) / divisor)
    traits[..., SKEW] += jitter[SKEW] * step / np.where(widths > 0, widths, 1)
    kinds = np.broadcast_to(KINDS, view.varies.shape)[view.varies]
    return Traits(standardised(traits[:, view.varies]), kinds)


def _unshared_steps(stds: Floats, data: Intervals) -> Floats:
    """The step of each column of `stds` that goes with no other, such as a class of tolerance.

    A few exact widths are groups where features agree on them, or where there is only one feature.
    """
    steps = column_steps(stds, rounding_of(data))
    if not 1 < data.n_features <= _MOST_COMPARED:
        return 0 * steps
    columns = standardised(stds)
    columns -= columns.mean(axis=0)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-100)
    correlations = abs(columns.T @ columns) - np.eye(data.n_features)
    is_stepped = steps > np.ptp(stds, axis=0) / 10
    return steps * (correlations.max(axis=0) < _SHARED) * (is_stepped.sum() > 1)

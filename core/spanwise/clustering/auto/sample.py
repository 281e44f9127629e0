"""The objects on which groups are looked for: a sample, without those that lie far from all."""

from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.threads import Progress
from spanwise.clustering.auto.views import KINDS, POSITION, SKEW, WIDTH, View, standardised
from spanwise.clustering.classifier import cell_moments
from spanwise.clustering.points import Points
from spanwise.data.intervals import Intervals

MOST_SAMPLED = 2000
FEWEST_TO_JUDGE = 20
"""Fewer objects cannot show that they are one cloud, or that one of them is a stray."""

_SMALLEST_GROUP, _SMALLEST_AMONG_FEW = 5, 3
_REMOTENESS, _MOST_STRAYS, _ROUNDS = 3, 0.05, 2
_WIDTHS_ALIKE = 0.06  # widths that differ by twice this share, such as 10 and 11, do not part


def draw_rows(count: int, random: np.random.Generator) -> Ints:
    """The rows of a sample of `count` objects."""
    if count <= MOST_SAMPLED:
        return np.arange(count)
    return np.sort(random.choice(count, MOST_SAMPLED, replace=False))


def by_content(data: Intervals, rows: Ints) -> Ints:
    """Sorts `rows` by their cells, so that the order of the input changes no choice."""
    parts = [pairs[rows] for pairs in (data.bounds, data.moments) if pairs is not None]
    return rows[np.lexsort(np.concatenate(parts, axis=1).reshape(len(rows), -1).T)]


def smallest_group(count: int) -> int:
    """The fewest of `count` objects that count as a group, and not as strays."""
    return min(_SMALLEST_GROUP, max(_SMALLEST_AMONG_FEW, count // 8))


def without_strays(data: Intervals, rows: Ints, progress: Progress) -> Ints:
    """Those of `rows` that are not much farther from their neighbours than those are from theirs.

    It looks again once the wildest have left, since they flatten the features of the others.
    """
    for _ in range(_ROUNDS if len(rows) >= FEWEST_TO_JUDGE else 0):
        part = data.take(rows)
        traits = View.fit(part).traits(part)[..., [POSITION, WIDTH]]
        points = Points(standardised(traits.reshape(len(rows), -1)), progress)
        neighbors, distances = points.nearest(smallest_group(len(rows)) - 1)
        reach = distances[:, -1]
        usual = np.maximum(np.median(reach[neighbors], axis=1), np.median(reach))
        remoteness = reach / np.maximum(_REMOTENESS * usual, 1)
        worst = np.argsort(-remoteness, kind="stable")[: int(_MOST_STRAYS * len(rows))]
        if not len(strays := worst[remoteness[worst] > 1]):
            break
        rows = np.delete(rows, strays)
    return rows


class Traits(NamedTuple):
    """The objects' traits that vary, standardised, and blurred so that rounding makes no gaps."""

    columns: Floats
    """n x d."""
    kinds: Ints
    """d: `POSITION`, `WIDTH` or `SKEW`."""

    def of_kind(self, kind: int) -> Floats:
        """The columns of one `kind`."""
        return self.columns[:, self.kinds == kind]

    def take(self, rows: Ints) -> Traits:
        """Those of some objects."""
        return Traits(self.columns[rows], self.kinds)


def blurred_traits(data: Intervals, random: np.random.Generator) -> Traits:
    """Spreads each trait evenly over the step to which the bounds seem to have been rounded."""
    view = View.fit(data)
    traits, divisor = view.traits(data), np.where(view.unit > 0, view.unit, np.inf)
    gaps = np.diff(np.sort(np.concatenate([data.lower, data.upper]), axis=0), axis=0)
    step = np.where(gaps > 0, gaps, gaps.max(axis=0)).min(axis=0)
    jitter = random.uniform(-0.5, 0.5, (4, *traits.shape[:2]))
    widths = data.upper - data.lower + step
    stds = cell_moments(data, reads_moments=True)[..., 1] * (1 + 2 * _WIDTHS_ALIKE * jitter[3])
    traits[..., POSITION] += jitter[POSITION] * step / divisor
    traits[..., WIDTH] = np.sqrt(abs(stds + jitter[WIDTH] * step / 2) / divisor)
    traits[..., SKEW] += jitter[SKEW] * step / np.where(widths > 0, widths, 1)
    kinds = np.broadcast_to(KINDS, view.varies.shape)[view.varies]
    return Traits(standardised(traits[:, view.varies]), kinds)

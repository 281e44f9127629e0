"""Judges whether objects in which no clear gap was found are just one cloud.

Groups that touch still leave traces. They make features depend on each other, and the cloud
lopsided, hollow or drawn out. A normal or a uniform cloud is seldom any of these, even aslant.
"""

import math

import numpy as np
from scipy.special import chdtrc

from spanwise._engine.algebra import main_axes
from spanwise._engine.arrays import Floats
from spanwise.clustering.auto.traits import Traits
from spanwise.clustering.auto.views import KINDS, POSITION

_LEVEL, _LEVEL_FOR_FEW, _FEW = 0.01, 0.08, 50  # with few objects, tests have little power
_MOST_COLUMNS, _MOST_AXES, _OBJECTS_PER_AXIS = 256, 5, 8
_HOLLOW_AXES, _HOLLOW = 2, 2.2  # in standard errors
_BANDS = (-1.25, -0.55, -0.35, 0.35, 0.55, 1.25)  # a shoulder, the middle, and the other shoulder
_FLATNESS = 3.3  # One normal sample in a hundred has a kurtosis under 3 exp(-this / √n)
_NOT_FLAT = 2.75  # as a kurtosis. A uniform cloud is flat along most of its axes
_NEGLIGIBLE = 1e-6  # of the first axis' deviation


def is_cloud(traits: Traits, may_slant: bool = True) -> bool:
    """Whether nothing in these `traits` hints at groups.

    Unless it `may_slant`, features that depend on each other are hint enough.
    """
    if any(_is_hollow(traits.of_kind(kind)) for kind in KINDS if kind in traits.kinds):
        return False
    # Widths are often lopsided and grow together with no groups behind that, so only μ counts.
    positions = traits.of_kind(POSITION)
    if positions.shape[1] < 2:
        return True
    positions = positions[:, :: -(-positions.shape[1] // _MOST_COLUMNS)]
    level = max(_LEVEL, _LEVEL_FOR_FEW * min(1, _FEW / len(positions)))
    if _chance_if_independent(positions) > level:
        return True
    scores = _leading_scores(
        positions, min(_MOST_AXES, max(2, len(positions) // _OBJECTS_PER_AXIS))
    )
    return (
        may_slant and _chance_if_symmetric(positions, scores) > level and not _is_drawn_out(scores)
    )


def _leading_scores(columns: Floats, count: int) -> Floats:
    """The objects along their first principal axes, each with variance 1."""
    centred = columns - columns.mean(axis=0)
    scores = centred @ main_axes(centred, count)
    deviations = scores.std(axis=0)
    varies = deviations > _NEGLIGIBLE * deviations[0]
    scaled: Floats = scores[:, varies] / deviations[varies]
    return scaled


def _is_hollow(columns: Floats) -> bool:
    """Whether a leading axis has fewer objects in the middle than on either side of it."""
    for scores in _leading_scores(columns, _HOLLOW_AXES).T:
        left, _, middle, _, right = np.histogram(scores, _BANDS)[0]
        side = min(left, right)
        if side - middle > _HOLLOW * math.sqrt(side + middle):
            return True
    return False


def _chance_if_independent(columns: Floats) -> float:
    """The p-value of the correlations between the columns' ranks, and their squares."""
    count, width = columns.shape
    ranks = columns.argsort(axis=0).argsort(axis=0) - (count - 1) / 2
    linear, curved = ranks / ranks.std(axis=0), np.square(ranks) - np.square(ranks).mean(axis=0)
    chances = []
    for terms in (linear, np.column_stack([linear, curved / curved.std(axis=0)])):
        each = terms.shape[1] // width
        squares = (np.square(terms.T @ terms / count).sum() - terms.shape[1]) / 2
        chances.append(chdtrc(each**2 * math.comb(width, 2), (count - 1) * squares))
    return float(2 * min(chances))


def _is_drawn_out(scores: Floats) -> bool:
    """Whether the first axis is flatter than a normal one, while the rest of `scores` are not."""
    first, *rest = np.power(scores, 4).mean(axis=0)
    is_flat = first < 3 * math.exp(-_FLATNESS / math.sqrt(len(scores)))
    return bool(is_flat and rest and np.mean(rest) > _NOT_FLAT)


def _chance_if_symmetric(columns: Floats, scores: Floats) -> float:
    """The p-value of the skewness of `columns`, and of Mardia's (1970) on their `scores`."""
    count, axes = scores.shape
    thirds = np.einsum("ni,nj,nk->ijk", scores, scores, scores) / count
    correction = (axes + 1) * (count + 1) * (count + 3) / ((count + 1) * (axes + 1) - 6)
    jointly = chdtrc(math.comb(axes + 2, 3), correction * np.square(thirds).sum() / 6)
    centred = columns - columns.mean(axis=0)
    skewness = np.power(centred / centred.std(axis=0), 3).mean(axis=0)
    # At worst the columns are all one, which leaves one degree of freedom.
    singly = chdtrc(1, np.square(skewness).mean() * (count + 1) * (count + 3) / (6 * (count - 2)))
    return float(2 * min(jointly, singly))

"""The rule that labels objects once their groups are found: Fisher's linear discriminant."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spanwise._engine.algebra import group_means, main_axes
from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise.clustering.auto.views import KINDS, KNOTS, WIDTH, View
from spanwise.clustering.classifier import Classifier, Scorer, as_numbers, read_array
from spanwise.costs import Cost, terms_cost
from spanwise.data.intervals import Intervals

_COLUMNS = len(KINDS) + KNOTS  # for each feature
_MOST_FACTORS = 20
_LEAST_NOISE, _LEAST_SHARE_OF_NOISE = 1e-14, 1e-4  # the latter of the column's whole variance
_LARGEST = 1e12
_STRANGE = 0.9  # of a trait's range, beyond either end of it
_STRANGE_WIDTH = 0.1  # of the greatest root, however alike they were; or of 1, after points
_ROWS_AT_ONCE = 4096
_TERMS_PER_COLUMN, _TERMS_PER_PATTERN = 250, 40_000


@dataclass(frozen=True, eq=False)
class Discriminant(Classifier):
    """Gives each object the nearest mean, under the covariance within the clusters.

    Each feature has eight columns: its traits, and its shares. The first fields are a `View`'s.

    Attributes:
        means: k x 8p.
        noise: 8p: the variance that each column has alone.
        factors: r x 8p: those that they share. The covariance is diag(noise) + factorsᵀ factors.
    """

    origin: Floats
    unit: Floats
    limits: Floats
    knots: Floats
    means: Floats
    noise: Floats
    factors: Floats

    @classmethod
    def fit(cls, data: Intervals, labels: Ints, shrinkage: float) -> Self:
        """The rule for these `labels`, with so much `shrinkage` of the correlations towards 0."""
        view = View.fit(data)
        columns = _columns(view, data, slice(None)).reshape(len(data), -1)
        means = group_means(columns, labels)
        floor = _LEAST_SHARE_OF_NOISE * columns.var(axis=0) + _LEAST_NOISE
        deviations = np.sqrt(np.square(columns - means[labels]).mean(axis=0) + floor)
        residuals = (columns - means[labels]) / deviations
        axes = main_axes(residuals, _MOST_FACTORS)
        factors = (axes * np.sqrt((1 - shrinkage) * np.square(residuals @ axes).mean(axis=0))).T
        noise = np.maximum(1 - np.square(factors).sum(axis=0), shrinkage) * np.square(deviations)
        rule = cls(*view, means, noise, factors * deviations)
        rule._fill_empty_clusters(columns)
        return rule

    def _fill_empty_clusters(self, columns: Floats) -> None:
        """Moves a mean that is nearest to none of the objects onto the one that is worst served."""
        for _ in range(2 * len(self.means)):
            labels = self.scorer(np.ones(len(self.unit), bool))(columns).argmax(axis=0)
            sizes = np.bincount(labels, minlength=len(self.means))
            if sizes.all():
                return
            misfits = np.square(columns - self.means[labels]) @ (1 / self.noise)
            self.means[sizes.argmin()] = columns[(misfits * (sizes[labels] > 1)).argmax()]

    @property
    def _view(self) -> View:
        return View(self.reads_moments, self.origin, self.unit, self.limits, self.knots)

    def columns(self, data: Intervals, rows: Ints) -> Floats:
        return _columns(self._view, data, rows)

    def passed_over(self, data: Intervals) -> Flags:
        """Gaps; and an object's only wild cell, which is likely mistyped."""
        gaps, wild = data.gaps, self._beyond(data, self._view.fences)
        rows = np.flatnonzero(wild.any(axis=1))
        is_alone = (wild[rows].sum(axis=1) == 1) & ((~gaps[rows]).sum(axis=1) > 1)
        gaps[rows[is_alone]] |= wild[rows[is_alone]]
        return gaps

    def strangers(self, data: Intervals) -> Ints:
        """Those with a trait well beyond all that were seen, such as an unheard-of width."""
        least, greatest = np.moveaxis(self.limits, -1, 0)
        margin = _STRANGE * (greatest - least)
        widest = np.where(greatest[:, WIDTH] > 0, greatest[:, WIDTH], 1)
        margin[:, WIDTH] = np.maximum(margin[:, WIDTH], _STRANGE_WIDTH * widest)
        margin[margin == 0] = np.inf
        return np.flatnonzero(
            self._beyond(data, np.array([least - margin, greatest + margin])).any(axis=1)
        )

    def _beyond(self, data: Intervals, fences: Floats) -> Flags:
        """n x p: the cells with a trait that lies beyond the 2 x p x 3 `fences`."""
        wild, (least, greatest) = np.zeros(data.bounds.shape[:2], bool), fences
        for first in range(0, len(data), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            traits = self._view.unlimited_traits(data, rows)
            if (beyond := (traits < least) | (traits > greatest)).any():
                wild[rows] = beyond.any(axis=2)
        return wild & ~data.gaps

    def scorer(self, present: Flags) -> Scorer:
        scales = present.repeat(_COLUMNS) / np.sqrt(self.noise)
        _, strengths, axes = np.linalg.svd(self.factors * scales, full_matrices=False)
        middle = self.means.mean(axis=0)
        means = (self.means - middle) * scales
        damped = means - (means @ axes.T * (1 - 1 / (1 + np.square(strengths)))) @ axes
        slopes = damped * scales
        offsets = (damped * means).sum(axis=1, keepdims=True) / 2
        return lambda columns: slopes @ (columns - middle).T - offsets

    def cost(self, count: int, patterns: int) -> Cost:
        each = count * (_TERMS_PER_COLUMN + len(self.means)) + patterns * _TERMS_PER_PATTERN
        return terms_cost(len(self.noise) * each)

    def take(self, order: Ints) -> Self:
        """The same rule for the clusters in that `order`."""
        return replace(self, means=self.means[order])

    @classmethod
    def read_numbers(cls, parts: Mapping[str, Any], k: int, features: int) -> dict[str, Any]:
        width, given = _COLUMNS * features, as_numbers(parts.get("factors"))
        factors = len(given) if given.ndim and 0 < len(given) <= _MOST_FACTORS else _MOST_FACTORS
        return {
            name: read_array(parts, name, shape, least, most)
            for name, shape, least, most in (
                ("origin", (features,), -1e101, 1e101),
                ("unit", (features,), 0, 1e102),
                ("limits", (features, len(KINDS), 2), -_LARGEST, _LARGEST),
                ("knots", (features, KNOTS), -_LARGEST, _LARGEST),
                ("means", (k, width), -_LARGEST, _LARGEST),
                ("noise", (width,), 1 / _LARGEST**2, _LARGEST**2),
                ("factors", (factors, width), -_LARGEST, _LARGEST),
            )
        }


def model_numbers(features: int, k: int) -> int:
    """About how many numbers the discriminant of `k` clusters holds."""
    return features * _COLUMNS * (k + _MOST_FACTORS + 3)


def _columns(view: View, data: Intervals, rows: Ints | slice) -> Floats:
    traits = view.traits(data, rows)
    return np.concatenate([traits, view.shares(traits)], axis=-1)

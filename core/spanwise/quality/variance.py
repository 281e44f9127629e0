"""Estimates Calinski & Harabasz's index from pairs, where there are too many to measure."""

import math

import numpy as np

from spanwise._engine.arrays import Floats, Ints
from spanwise._engine.groups import Groups
from spanwise._engine.threads import Progress, holding
from spanwise.metrics.matrix import powered_matrix
from spanwise.metrics.prepared import Space
from spanwise.quality.sampling import SAMPLES, draw, importance, is_sure, ratio

SIZES = (400, 1200)
"""Of each sample. The larger is for when the smaller leave doubt."""

_FEWEST_MEMBERS = 12  # that a sample has of each cluster, on average
MOST_SAMPLED_CLUSTERS = SIZES[-1] // _FEWEST_MEMBERS


def sampled_variance_ratio(
    space: Space, groups: Groups, squares: Floats, progress: Progress
) -> float | None:
    """None unless independent samples agree on it.

    `squares` are the D² of `groups.members` to their prototypes.
    """
    sizes, count, random = np.diff(groups.starts), len(space), np.random.default_rng(0)
    if not squares.any() or len(sizes) > MOST_SAMPLED_CLUSTERS:
        return None
    labels = np.repeat(np.arange(len(sizes)), sizes)
    shares = importance(squares)
    for size in SIZES:
        chances = np.maximum(size * shares, (_FEWEST_MEMBERS / sizes)[labels])
        sums = []
        for _ in range(SAMPLES):
            drawn, weights = draw(chances, random)
            sample = space.of(space.cells[groups.members[drawn]])
            report = holding(progress, 0)
            sums.append(_sums_of_squares(sample, labels[drawn], weights, sizes, report))
        if None in sums:
            continue
        between, within = np.array(sums).T
        estimate = ratio(between.mean(), within.mean())
        if estimate is None:
            return None
        error = ((between - estimate * within) / within.mean()).std(ddof=1) / math.sqrt(SAMPLES)
        if is_sure(estimate, error):
            return estimate * (count - len(sizes)) / (len(sizes) - 1)
    return None


def _sums_of_squares(
    sample: Space, labels: Ints, weights: Floats, sizes: Ints, progress: Progress
) -> tuple[float, float] | None:
    """Between and within the clusters of those `sizes`. None if the sample lacks a cluster.

    The sample is in order of its `labels`, and each object stands for as many as its weight.
    """
    counts = np.bincount(labels, minlength=len(sizes))
    if (counts < np.minimum(sizes, 2)).any():
        return None
    squares = powered_matrix(sample, progress)[:, : len(sample)] ** (2 // sample.metric.power)
    starts = np.cumsum(counts) - counts
    sums = np.add.reduceat(squares * weights, starts, axis=1) * weights[:, None]
    totals = np.add.reduceat(weights, starts)
    pairs = np.outer(totals, totals) - np.diag(np.add.reduceat(weights**2, starts))
    means = np.add.reduceat(sums, starts) / np.where(pairs > 0, pairs, 1)
    whole = means * (np.outer(sizes, sizes) - np.diag(sizes))
    within = float((np.diag(whole) / sizes).sum())
    return float(whole.sum() / sizes.sum()) - within, within

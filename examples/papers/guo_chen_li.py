"""Guo, Chen & Li (2013): the worked example, and the simulation as we read its set-up."""

from collections.abc import Iterator

import numpy as np

import spanwise as sw
from examples.papers.claim import Claim

POINTS = np.array([0, 2, 8, 10, 10, 11, 11, 11, 12, 12, 12, 12, 14, 14, 14, 14, 16, 16, 16, 16])

_CLASSES = np.repeat([0, 1, 2], [150, 150, 50])
_MEANS = np.array([[22, 20], [64, 30], [40, 42]])
_VARIANCES = np.array([[100, 9], [9, 36], [9, 9]])
_LARGEST_RADII = (4, 8, 12, 16, 20)
_REPEATS, _RESTARTS = 60, 50
_PAPER_CR, _PAPER_UNIFORM_CR, _CLOSE = 0.92, 0.78, 0.03


def example_distances(name: str) -> list[float]:
    """From the skewed points on [0, 16] to uniform [2, 18] and [-2, 14]."""
    skewed = sw.Intervals([[0]], [[16]], [[POINTS.mean()]], [[POINTS.std(ddof=1)]])
    uniform = sw.Intervals([[2], [-2]], [[18], [14]], [[10], [6]], np.full((2, 1), 8 / 3**0.5))
    return list(sw.cdist(skewed, uniform, sw.Metric(name))[0])


def example() -> Iterator[Claim]:
    for name, paper in (("hausdorff", "2.00 and 2.00"), ("mu_sigma", "2.15 and 6.15")):
        ours = " and ".join(f"{distance:.2f}" for distance in example_distances(name))
        yield Claim(f"The worked example, {name}", paper, ours, ours == paper)


def _mean_scores(largest_radius: int, random: np.random.Generator) -> np.ndarray:
    """Adjusted Rand of: μσ, pooled; cells taken as uniform, pooled; μσ, optimal."""
    scores = []
    for seed in range(_REPEATS):
        centres = random.normal(_MEANS[_CLASSES], np.sqrt(_VARIANCES[_CLASSES]))
        radii = random.uniform(1, largest_radius, centres.shape)
        data = sw.Intervals(centres - radii, centres + radii, centres, radii / 2.58)
        runs = (
            sw.kmeans(data, 3, sw.Metric(name), prototype=rule, n_init=_RESTARTS, seed=seed)
            for name, rule in (
                ("mu_sigma", "pooled"),
                ("hausdorff", "pooled"),
                ("mu_sigma", "optimal"),
            )
        )
        scores.append([sw.adjusted_rand(run.labels, _CLASSES) for run in runs])
    return np.mean(scores, axis=0)


def simulation() -> Iterator[Claim]:
    random = np.random.default_rng(0)
    pooled, uniform, optimal = np.transpose([_mean_scores(r, random) for r in _LARGEST_RADII])
    for subject, paper, ours, note in (
        ("μσ", _PAPER_CR, pooled, f" (optimal prototypes: {_row(optimal)})"),
        ("cells taken as uniform", _PAPER_UNIFORM_CR, uniform, ""),
    ):
        yield Claim(
            f"The simulation, {subject}: adjusted Rand at radii up to {_LARGEST_RADII}",
            f"about {paper} at each",
            _row(ours) + note,
            bool(np.all(np.abs(ours - paper) <= _CLOSE)),
        )


def _row(scores: np.ndarray) -> str:
    return " ".join(f"{score:.3f}" for score in scores)

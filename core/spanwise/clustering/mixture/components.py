"""A fitted mixture, as a model holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spanwise._engine.arrays import Flags, Floats, Ints
from spanwise.clustering.classifier import (
    AS_RETURNED,
    Classifier,
    Scorer,
    as_numbers,
    read_array,
)
from spanwise.clustering.mixture.em import LEAST_VARIANCE
from spanwise.clustering.mixture.gaussians import Batch, Densities, Gaussians
from spanwise.clustering.moments import cell_moments
from spanwise.costs import Cost, terms_cost
from spanwise.data.intervals import Intervals
from spanwise.errors import invalid_parameter

_FARTHEST = 1e100  # in units. Its square is a number still
_WORST_CONDITION = 1e15


@dataclass(frozen=True, eq=False)
class Components(Classifier):
    """Gaussians over the columns μ and σ of the first feature, of the second, and so on.

    Attributes:
        log_spread: Whether log σ takes the place of σ.
        origin: p x 2, subtracted from the columns.
        unit: p x 2, which then divides them. It is 0 for one that never varied, and is not read.
        shares: k: each component's probability.
        means: k x 2p, in those units.
        covariances: k x 2p x b, or 1 x 2p x b if tied: each column's with the b of its block.
    """

    gives_memberships = True

    log_spread: bool
    origin: Floats
    unit: Floats
    shares: Floats
    means: Floats
    covariances: Floats

    def check(self, data: Intervals) -> None:
        super().check(data)
        if self.log_spread:
            refuse_no_spread(data, self.reads_moments)

    def columns(self, data: Intervals, rows: Ints) -> Floats:
        pairs = spread_pairs(data, self.reads_moments, self.log_spread, rows)
        with np.errstate(over="ignore"):
            columns = (pairs - self.origin) / np.where(self.unit > 0, self.unit, np.inf)
        return columns.clip(-_FARTHEST, _FARTHEST, out=columns)

    def scorer(self, present: Flags) -> Scorer:
        gaussians = Gaussians(self.shares, self.means, _in_blocks(self.covariances))
        densities = Densities(gaussians.marginal(present.repeat(2)))
        return lambda columns: densities(Batch(columns.T.copy(), densities.width))

    def cost(self, count: int, patterns: int) -> Cost:
        numbers, width = self.covariances.size, self.covariances.shape[-1]
        scoring = count * (2 * numbers + 4 * self.means.size + 150 * self.origin.size)
        return terms_cost(scoring + patterns * 6 * numbers * (width + 100))

    def take(self, order: Ints) -> Self:
        """The same components in that `order`."""
        covariances = self.covariances[order] if len(self.covariances) > 1 else self.covariances
        return replace(
            self, shares=self.shares[order], means=self.means[order], covariances=covariances
        )

    @classmethod
    def read_numbers(cls, parts: Mapping[str, Any], k: int, features: int) -> dict[str, Any]:
        width, given = 2 * features, as_numbers(parts.get("covariances")).shape
        shapes = [(count, width, block) for count in (1, k) for block in (1, 2, width)]
        shape = given if given in shapes else shapes[-1]
        covariances = read_array(parts, "covariances", shape, -1e12, 1e12)
        blocks = _in_blocks(covariances)
        variances = np.linalg.eigvalsh(blocks)
        least = np.maximum(LEAST_VARIANCE / 10, variances[..., -1] / _WORST_CONDITION)
        if (blocks != blocks.mT).any() or (variances[..., 0] < least).any():
            raise invalid_parameter("covariances", f"must be positive definite. {AS_RETURNED}")
        return {
            "origin": read_array(parts, "origin", (features, 2), -1e101, 1e101),
            "unit": read_array(parts, "unit", (features, 2), 0, 1e101),
            "shares": read_array(parts, "shares", (k,), 1e-300, 1),
            "means": read_array(parts, "means", (k, width), -1e6, 1e6),
            "covariances": covariances,
        }


def _in_blocks(covariances: Floats) -> Floats:
    count, _, width = covariances.shape
    return covariances.reshape(count, -1, width, width)


def spread_pairs(
    data: Intervals, reads_moments: bool, log_spread: bool, rows: Ints | slice = slice(None)
) -> Floats:
    """n x p x 2: μ, and σ or its logarithm, for those `rows`."""
    pairs = cell_moments(data, reads_moments, rows)
    if not log_spread:
        return pairs
    with np.errstate(divide="ignore"):  # a gap may have any σ
        return np.stack([pairs[..., 0], np.log(pairs[..., 1])], axis=-1)


def refuse_no_spread(data: Intervals, reads_moments: bool) -> None:
    """Refuses the cells whose σ is 0, and so has no logarithm."""
    has_std = reads_moments and data.std is not None
    is_flat = data.std == 0 if has_std else (data.upper - data.lower) / np.sqrt(12) == 0
    problem = "has no spread, and so no logarithm of it. Use spread plain."
    data.refuse(is_flat & ~data.gaps, "std" if has_std else "intervals", lambda _: problem)

"""Normal components whose covariances are blocks along the diagonal."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spanwise._engine.arrays import Flags, Floats

_NARROW = 2  # columns in a block. Up to here it is quickest to list every product of two


class Gaussians(NamedTuple):
    """k components over d columns."""

    shares: Floats
    """k: the probability of each."""
    means: Floats
    """k x d."""
    covariances: Floats
    """k x blocks x b x b, where blocks · b = d; or 1 x blocks x b x b if all share one."""

    def marginal(self, present: Flags) -> Gaussians:
        """The same but for the columns that are not `present`, which all components see alike."""
        _, blocks, width, _ = self.covariances.shape
        kept = present.reshape(blocks, width, 1) & present.reshape(blocks, 1, width)
        covariances = np.where(kept, self.covariances, np.eye(width))
        return Gaussians(self.shares, self.means * present, covariances)


class Batch:
    """Some objects as d x n `columns`, for covariances whose blocks have that `width`."""

    def __init__(self, columns: Floats, width: int) -> None:
        self.columns, self._width = columns, width

    def quadratic_forms(self, matrices: Floats) -> Floats:
        """g x n: xᵀ M x for each object and each of the g x blocks x b x b `matrices`."""
        if self._width <= _NARROW:
            return matrices.reshape(len(matrices), -1) @ self._products
        mapped = matrices.reshape(-1, self._width) @ self.columns
        forms: Floats = np.einsum(
            "gdn,dn->gn", mapped.reshape(-1, *self.columns.shape), self.columns
        )
        return forms

    def second_moments(self, weights: Floats) -> Floats:
        """g x blocks x b x b: Σ weight · x xᵀ for each row of the g x n `weights`."""
        if self._width <= _NARROW:
            sums = weights @ self._products.T
        else:
            weighted = weights[:, None] * self.columns
            sums = weighted.reshape(-1, weights.shape[1]) @ self.columns.T
        return sums.reshape(len(weights), -1, self._width, self._width)

    @cached_property
    def _products(self) -> Floats:
        count = self.columns.shape[1]
        blocks = self.columns.reshape(-1, self._width, count)
        return (blocks[:, :, None] * blocks[:, None]).reshape(-1, count)


class Densities:
    """The logarithm of each component's share times its density, as a quadratic in x."""

    def __init__(self, gaussians: Gaussians) -> None:
        shares, means, covariances = gaussians
        precisions = np.linalg.inv(covariances)
        self.width = covariances.shape[-1]
        self._quadratic = -0.5 * precisions
        in_blocks = means.reshape(len(means), -1, self.width, 1)
        self._linear = (precisions @ in_blocks).reshape(means.shape)
        volumes = np.linalg.slogdet(covariances).logabsdet.sum(axis=1)
        volumes += means.shape[1] * math.log(2 * math.pi)
        self._constant = np.log(shares) - ((self._linear * means).sum(axis=1) + volumes) / 2

    def __call__(self, batch: Batch) -> Floats:
        """k x n, for the objects of `batch`."""
        logarithms: Floats = self._linear @ batch.columns
        logarithms += batch.quadratic_forms(self._quadratic)
        logarithms += self._constant[:, None]
        return logarithms

"""The weights, with product 1, under which a sum of weighted parts is least."""

import math

import numpy as np

from spanwise._engine.arrays import Floats

LARGEST_FACTOR = 1e30
"""And its reciprocal is the smallest. Beyond them a working distance could overflow."""


def better_factors(factors: Floats, sums: Floats) -> Floats:
    """Returns the λ that give each feature an equal share of J. One with no share keeps its λ."""
    live = sums > 0
    logs = np.log(factors)
    shares = np.where(live, sums * factors, 0)
    # Relative to the largest, so that the result is the same in any working units.
    largest = shares.max(-1, keepdims=True).clip(5e-324)
    log_shares = np.log(np.where(live, shares / largest, 1).clip(5e-324))
    mean = log_shares.sum(-1, keepdims=True) / live.sum(-1, keepdims=True).clip(1)
    steps = np.where(live, mean - log_shares, 0.0)
    # J is convex in the logarithms, so part of the way to its minimum is still downhill.
    room = (math.log(LARGEST_FACTOR) - np.sign(steps) * logs).clip(0)
    part = (room / np.abs(steps).clip(1e-300)).min(-1, keepdims=True).clip(0, 1)
    better: Floats = (factors * np.exp(part * steps)).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
    return better

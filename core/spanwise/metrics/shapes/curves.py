"""A span term as cubic pieces in u, for the shapes that kernels have no formula for.

A curve is one array: a number of equal steps of u, the steps, and the pieces. A piece is its first
u and four coefficients. A step that lies within one piece is that cubic, so most need no search.
Any other is a negative constant: minus the place of the first piece to try.
"""

from collections.abc import Callable

import numpy as np

from spanwise._engine.arrays import Floats
from spanwise._engine.compilation import inlined
from spanwise._engine.intrinsics import flat_view
from spanwise.metrics.spans import uniform_span

_PIECE = 5
# Every shape is steep at u = 1, and some at u = 0, so the first knots close in on both.
_HALVES = 0.5 ** np.arange(1, 56)
_KNOTS = np.concatenate([[0], _HALVES, 1 - _HALVES[:42]])
_SHORTEST = 2.0**-44  # as a share of its place
# A piece meets the function at the even places, and is tested at the odd ones.
_PLACES = (1 - np.cos(np.arange(7) * np.pi / 6)) / 2
_FIT = np.linalg.inv(np.vander(_PLACES[2::2], 4, increasing=True)[:, 1:])
_TEST = np.vander(_PLACES[1::2], 4, increasing=True)[:, 1:]
_FEWEST_STEPS, _MOST_STEPS = 1024, 2**15
_STEPS_PER_KNOT = 32  # of those that fall within a step
_WELL_CONDITIONED = 1e4


def fit_curve(area: Callable[[Floats], Floats], corners: Floats, tolerance: float) -> Floats:
    """Fits a curve to the function `area`, halving each piece until it is within `tolerance`.

    `area` must be smooth between the values of u in `corners`.
    """
    corners = np.ldexp(np.ldexp(corners, 36).round(), -36)  # so that no piece is only rounding
    knots = np.unique(np.concatenate([_KNOTS, corners[corners < _KNOTS.max()]]))
    starts, lengths = knots[:-1], np.diff(knots)
    pieces = [np.array([[knots[-1], 1, 0, 0, 0], [np.inf, 1, 0, 0, 0]])]
    while len(starts):
        us = starts[:, None] + lengths[:, None] * _PLACES
        values = np.zeros(us.shape)
        values[us > 0] = area(us[us > 0])
        rises = values - values[:, :1]
        cubics = rises[:, 2::2] @ _FIT.T
        errors = np.abs(cubics @ _TEST.T - rises[:, 1::2]).max(axis=1)
        good = (errors <= tolerance) | (lengths < _SHORTEST * starts) | (starts == 0)
        scaled = cubics / lengths[:, None] ** [1, 2, 3]
        pieces.append(np.column_stack([starts, values[:, 0], scaled])[good])
        starts, lengths = starts[~good], lengths[~good] / 2
        starts, lengths = np.concatenate([starts, starts + lengths]), np.tile(lengths, 2)
    return _with_steps(np.concatenate(pieces))


def _with_steps(pieces: Floats) -> Floats:
    """Lays out a curve: the table of equal steps of u, and then the sorted `pieces`."""
    pieces = pieces[np.argsort(pieces[:, 0])]
    between = np.count_nonzero(pieces[1:-1, 0] * _FEWEST_STEPS % 1) - len(_KNOTS) // 2
    count = min(_MOST_STEPS, max(_FEWEST_STEPS, 2 ** int(_STEPS_PER_KNOT * between).bit_length()))
    edges = np.arange(count + 2) / count
    firsts = np.searchsorted(pieces[:, 0], edges[:-1], side="right") - 1
    start, a, b, c, d = pieces[firsts].T
    steps = np.column_stack(
        [
            a - start * (b - start * (c - start * d)),
            b - start * (2 * c - 3 * start * d),
            c - 3 * start * d,
            d,
        ]
    )
    divided = (pieces[firsts + 1, 0] < edges[1:]) | (np.abs(steps).max(axis=1) > _WELL_CONDITIONED)
    steps[divided] = 0
    steps[divided, 0] = -(1 + steps.size + _PIECE * firsts[divided])
    # A hair more than the count, so that a u which is 1 but for rounding takes the last step.
    return np.concatenate([[count * (1 + 2.0**-48)], steps.ravel(), pieces.ravel()])


@inlined
def look_up_spans(
    size: float, inverse: float, sizes: Floats, inverses: Floats, curve: Floats, out: Floats
) -> None:
    """Looks up the span term between one cell and each of several.

    Args:
        size: The one cell's width.
        inverse: Its reciprocal.
        sizes: The other cells' widths.
        inverses: Their reciprocals.
        curve: From `fit_curve`.
        out: Twice as long as `sizes`. The first half gets the terms, and the second is overwritten.
    """
    lanes = len(sizes)
    count = curve[0]
    places = out[lanes:].view(np.int32)
    for lane in range(lanes):  # this much can vectorise
        out[lane] = u = uniform_span(size, inverse, sizes[lane], inverses[lane])
        places[lane] = 1 + 4 * np.int32(u * count)
    for lane in range(lanes):
        u = out[lane]
        span = _cubic(curve, places[lane], u)
        if span < 0:
            at = int(-span)
            while u >= curve[np.uint64(at + _PIECE)]:
                at += _PIECE
            span = _cubic(curve, at + 1, u - curve[np.uint64(at)])
        out[lane] = span


@inlined
def _cubic(curve: Floats, at: int, t: float) -> float:
    """Evaluates at `t` the cubic whose coefficients, lowest power first, start at `curve[at]`."""
    c = flat_view(curve, at, 4)
    return float(c[0] + t * (c[1] + t * (c[2] + t * c[3])))

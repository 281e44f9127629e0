"""A span term as cubic pieces in u, for the shapes that kernels have no formula for.

A curve is one array: the number of steps in its index, the index, and the pieces. The index gives,
for each equal step of u, the first piece to try. A piece is its first u, then four coefficients.
"""

from collections.abc import Callable

import numpy as np

from spanwise.arrays import Floats
from spanwise.compiled import inlined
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
_STEPS_PER_PIECE = 16
_MOST_STEPS = 2**17


def fit_curve(area: Callable[[Floats], Floats], corners: Floats, tolerance: float) -> Floats:
    """Halve each piece until it is within `tolerance`. `area` is smooth between the `corners`."""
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
    return _indexed(np.concatenate(pieces))


def _indexed(pieces: Floats) -> Floats:
    pieces = pieces[np.argsort(pieces[:, 0])]
    steps = min(_MOST_STEPS, 2 ** (_STEPS_PER_PIECE * len(pieces)).bit_length() // 2)
    firsts = np.searchsorted(pieces[:, 0], np.arange(steps + 2) / steps, side="right") - 1
    index = (2 + steps // 2 + _PIECE * firsts).astype(np.uint32).view(np.float64)
    return np.concatenate([[steps], index, pieces.ravel()])


@inlined
def look_up_spans(
    size: float, inverse: float, sizes: Floats, inverses: Floats, curve: Floats, out: Floats
) -> None:
    """The span terms of one cell with several. Apart from the rest, which can then vectorise."""
    steps, index = curve[0], curve[1:].view(np.uint32)
    for lane in range(len(out)):
        out[lane] = uniform_span(size, inverse, sizes[lane], inverses[lane])
    for lane in range(len(out)):
        u = out[lane]
        at = np.int64(index[np.uint32(u * steps)])
        while u >= curve[np.uint64(at + _PIECE)]:
            at += _PIECE
        t = u - curve[np.uint64(at)]
        tail = curve[np.uint64(at + 3)] + t * curve[np.uint64(at + 4)]
        out[lane] = curve[np.uint64(at + 1)] + t * (curve[np.uint64(at + 2)] + t * tail)

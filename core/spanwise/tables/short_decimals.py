"""Holds short decimals, such as 21.5, in two bytes each. Most measurements are such."""

from functools import cache

import numpy as np

from spanwise._engine.arrays import Floats

_CODES = 2**16
_OF_ZERO, _OF_NAN, _OF_MINUS_ZERO = _CODES // 2, 0, 1
_MOST_DECIMALS, _TRIED_FIRST = 3, 1000


def shortened(numbers: Floats) -> tuple[np.ndarray, int | None]:
    """Codes for the `numbers`, and their decimals. If a bit would be lost: themselves, and None."""
    for decimals in range(_MOST_DECIMALS + 1):
        could_do = _codes(numbers[:_TRIED_FIRST], decimals) is not None
        if could_do and (codes := _codes(numbers, decimals)) is not None:
            return codes, decimals
    return numbers, None


def restored(codes: np.ndarray, decimals: int | None) -> Floats:
    """The numbers that `shortened` gave these for."""
    return codes if decimals is None else _numbers_by_code(decimals).take(codes)


def _codes(numbers: Floats, decimals: int) -> np.ndarray | None:
    with np.errstate(over="ignore", invalid="ignore"):  # what does not fit fails the comparison
        codes = (numbers * 10**decimals + (_OF_ZERO + 0.5)).astype(np.uint16)
    is_missing = np.isnan(numbers)
    codes[is_missing], codes[(numbers == 0) & np.signbit(numbers)] = _OF_NAN, _OF_MINUS_ZERO
    is_same = restored(codes, decimals).view(np.int64) == numbers.view(np.int64)
    return codes if (is_same | is_missing).all() else None


@cache
def _numbers_by_code(decimals: int) -> Floats:
    numbers: Floats = (np.arange(_CODES) - _OF_ZERO) / 10**decimals
    numbers[[_OF_NAN, _OF_MINUS_ZERO]] = np.nan, -0.0
    return numbers

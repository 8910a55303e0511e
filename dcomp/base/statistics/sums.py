"""Sums of floats without rounding, which are therefore the same in any order and for any partitions."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

_MANTISSA_BITS, _LOW_BITS, _EXPONENTS = 52, 26, 2048
_GRAIN = 2.0**20


def summable(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """The nearest multiples of 2**-20, which add up without rounding while their sum stays below 2**33."""
    return np.asarray(np.round(values * _GRAIN) / _GRAIN, np.float64)


def exact_sum(values: NDArray[np.float64]) -> Fraction:
    """The values must be finite."""
    sums = _sums_by_exponent(np.array(values, np.float64).view(np.int64))
    used = np.flatnonzero(sums.any(axis=1))
    total = sum(
        ((high << _LOW_BITS) + low) << exponent
        for exponent, (high, low) in zip(used.tolist(), sums[used].tolist(), strict=True)
    )
    return Fraction(total, 2 ** (_EXPONENTS // 2 - 1 + _MANTISSA_BITS))


@kernel
def _sums_by_exponent(floats: NDArray[np.int64]) -> NDArray[np.int64]:
    """Takes the floats' bits. Each half of a mantissa is summed apart, which leaves room for 2**36 of them."""
    sums = np.zeros((_EXPONENTS, 2), np.int64)
    for bits in floats:
        exponent, sign = bits >> _MANTISSA_BITS & _EXPONENTS - 1, -1 if bits < 0 else 1
        # The leading 1 is not stored, and the tiny numbers with the exponent 0 have none.
        mantissa = bits & (1 << _MANTISSA_BITS) - 1 | min(exponent, 1) << _MANTISSA_BITS
        sums[max(exponent, 1), 0] += sign * (mantissa >> _LOW_BITS)
        sums[max(exponent, 1), 1] += sign * (mantissa & (1 << _LOW_BITS) - 1)
    return sums

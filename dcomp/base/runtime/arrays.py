"""Arrays of numbers as kernels take them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_CACHE_LINE = 64


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """They start on a cache line. A row of 16 floats then costs one cache miss, not two."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE, dtype)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[start : start + size].reshape(shape)


def is_aligned(values: NDArray[Any]) -> bool:
    return values.ctypes.data % _CACHE_LINE == 0


def aligned_copy(values: NDArray[Any]) -> NDArray[Any]:
    copy = aligned_zeros(*values.shape, dtype=values.dtype)
    copy[...] = values
    return copy

"""A data file's item codes on their way into a block."""

import numpy as np
from numpy.typing import NDArray

from dcomp.runtime.jit import kernel

Codes = NDArray[np.int32]


@kernel
def copy_codes(stored: Codes, out: Codes) -> tuple[int, int]:
    """Copy a column, and give its checksum and its highest code, with negative ones counted as huge.

    Every factor of the checksum is odd, so a change to any one code changes it. Unlike the CRC of a
    Parquet page it vectorises, and costs nothing beside the copy.
    """
    checksum, highest, factor = np.uint32(0), np.uint32(0), np.uint32(1)
    for row in range(len(stored)):
        code = np.uint32(stored[row])
        out[row] = code
        checksum = np.uint32(checksum + code * factor)
        factor = np.uint32(factor + 2)
        highest = max(highest, code)
    return int(checksum), int(highest)


@kernel
def recode_in_place(codes: Codes, lookup: Codes) -> bool:
    """Replace each code, which must lie within `lookup`, by its entry. Says whether none was negative."""
    signs = np.int32(0)
    for row in range(len(codes)):
        found = lookup[np.uint32(codes[row])]
        codes[row] = found
        signs |= found
    return bool(signs >= 0)

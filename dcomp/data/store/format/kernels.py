"""A data file's item codes on their way into a block, and the hashes of its rows."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel

Codes = NDArray[np.int32]
Hashes = NDArray[np.uint64]

ANSWER_BITS = np.uint64(4)
"""The low bits of a row's hash, which stand for the option picked and the votes."""

_ODD = np.uint64(0x9E3779B97F4A7C15)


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


@kernel
def hash_texts(offsets: NDArray[np.int32], content: NDArray[np.uint8]) -> Hashes:
    """A hash of each text of an Arrow array, and 0 for an empty one."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        bits = np.uint64(0)
        for at in range(offsets[row], offsets[row + 1]):
            bits = (bits ^ (bits >> np.uint64(29)) ^ content[np.uint32(at)]) * _ODD
        hashes[row] = bits
    return hashes


@kernel
def hash_rows(
    form: int, first: Codes, second: Codes, third: Codes, fourth: Codes, rated: bool, hashes: Hashes
) -> None:
    """Hash each row, with the option picked in the low bits. If `rated`, `hashes` comes with the raters' hashes.

    `form` is 0 for triplets, 1 for sets of three, and 2 for quadruplets, which alone use `fourth`. Stores keep
    these hashes, so they must never change.
    """
    for row in range(len(hashes)):
        own, pair = np.uint64(first[row]), _pair(second[row], third[row])
        option = np.uint64(second[row] > third[row])
        if form == 1:
            low, high = min(second[row], third[row]), max(second[row], third[row])
            own = np.uint64(min(max(first[row], low), high))
            pair = _pair(min(first[row], low), max(first[row], high))
            option = np.uint64(first[row] > low) + np.uint64(first[row] > high)
        elif form == 2:
            near, far = _pair(first[row], second[row]), _pair(third[row], fourth[row])
            own, pair, option = min(near, far), max(near, far), np.uint64(near > far)
        hashes[row] = mix(mix(pair + (hashes[row] if rated else np.uint64(0))) + own) << ANSWER_BITS | option


@kernel
def digest_of(hashes: Hashes) -> int:
    """The same for the same rows in any order. They are mixed again, or two changed answers could cancel."""
    total = np.uint64(0)
    for bits in hashes:
        total += mix(bits)
    return total  # type: ignore[return-value]


@kernel
def set_flags(hashes: Hashes, flags: NDArray[np.uint8], shift: np.uint64) -> None:
    """Set the bit whose number is each hash's high bits."""
    for bits in hashes:
        flags[bits >> shift >> np.uint64(3)] |= np.uint8(np.uint64(1) << (bits >> shift & np.uint64(7)))


@kernel
def flagged(hashes: Hashes, flags: NDArray[np.uint8], shift: np.uint64) -> NDArray[np.int64]:
    """The positions of the hashes whose bit is set."""
    found, n_found = np.empty(len(hashes), np.int64), 0
    for row, bits in enumerate(hashes):
        if flags[bits >> shift >> np.uint64(3)] >> (bits >> shift & np.uint64(7)) & np.uint64(1):
            found[n_found] = row
            n_found += 1
    return found[:n_found]


@kernel(inline=True)
def _pair(one: np.int32, two: np.int32) -> np.uint64:
    return np.uint64(min(one, two)) << np.uint64(32) | np.uint64(max(one, two))

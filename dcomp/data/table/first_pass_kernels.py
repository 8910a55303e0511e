"""Kernels that see every row of a table: sums by item, a sample of questions, and votes by bucket."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel
from dcomp.data.table.item_sums_kernels import add_rows

Codes = NDArray[np.int32]
Bits = NDArray[np.uint32]

N_BUCKETS = 2**13
_RUN = 2**10


@kernel(inline=True)
def _question_bits(first: np.int32, second: np.int32, third: np.int32, anchored: bool) -> np.uint32:
    """A hash of a question on three items. The first item's place counts only if `anchored`.

    It has only 32 bits, which lets it use vector instructions.
    """
    one, low, high = first, min(second, third), max(second, third)
    if not anchored:
        one, low, high = min(max(one, low), high), min(one, low), max(one, high)
    bits = np.uint32(np.uint32(one) * np.uint32(0x9E3779B1) + np.uint32(low) * np.uint32(0x85EBCA77))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x2C1B3C6D))
    bits = np.uint32(bits + np.uint32(high) * np.uint32(0xC2B2AE3D) + np.uint32(0x27D4EB2F))
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x297A2D39))


@kernel
def hash_questions(
    first: NDArray[Any], second: NDArray[Any], third: NDArray[Any], anchored: bool, offset: int, out: Bits
) -> None:
    """The hashes of as many rows as `out` takes, once `offset` is added to their items."""
    for row in range(len(out)):
        one, two, three = (
            np.int32(first[row] + offset),
            np.int32(second[row] + offset),
            np.int32(third[row] + offset),
        )
        out[row] = _question_bits(one, two, three, anchored)


@kernel
def bucket_of(bits: Any) -> Any:
    """For one hash or an array. The lowest bits of a product are poor, and the highest choose the sample."""
    return (bits >> np.uint32(8)) & np.uint32(N_BUCKETS - 1)


@kernel
def sample_and_fill(
    first: NDArray[Any],
    second: NDArray[Any],
    third: NDArray[Any],
    anchored: bool,
    offset: int,
    share: float,
    buckets: Codes,
) -> NDArray[np.int64]:
    """Add one to each row's bucket, and give the rows whose question hashes into the share."""
    limit = np.uint32(min(share * 2.0**32, 2.0**32 - 1))
    bits, rows, size = np.empty(_RUN, np.uint32), np.empty(_RUN, np.int64), 0
    for start in range(0, len(first), _RUN):
        run = bits[: len(first) - start]
        hash_questions(first[start:], second[start:], third[start:], anchored, offset, run)
        if size + _RUN > len(rows):
            full, rows = rows, np.empty(2 * len(rows), np.int64)
            for at in range(size):  # np.concatenate is slow to compile.
                rows[at] = full[at]
        size = _fill(run, limit, start, buckets, rows, size)
    return rows[:size]


@kernel
def _fill(
    bits: Bits, limit: np.uint32, start: int, buckets: Codes, rows: NDArray[np.int64], size: int
) -> int:
    for at in range(len(bits)):
        value = bits[at]
        buckets[bucket_of(value)] += 1
        if value <= limit:
            rows[np.uint64(size)] = start + at
            size += 1
    return size


@kernel
def inspect_ids(first: NDArray[Any], second: NDArray[Any], third: NDArray[Any]) -> tuple[int, bool]:
    """The union of the bits of all ids, which bounds them, and whether any row repeats an item."""
    union, repeats = first[0], False
    for row in range(len(first)):
        one, two, three = first[row], second[row], third[row]
        union = type(union)(union | one | two | three)
        repeats |= (one == two) | (one == three) | (two == three)
    return int(union), repeats


@kernel
def count_and_sample(
    first: NDArray[Any],
    second: NDArray[Any],
    third: NDArray[Any],
    anchored: bool,
    share: float,
    lowest: NDArray[np.uint8],
    counts: Codes,
    buckets: Codes,
) -> Codes:
    """Add the rows to `counts[column, id]`, as `add_rows` does, and to their buckets. Gives the sampled rows."""
    for column, ids in enumerate((first, second, third)):
        add_rows(ids, lowest[column], counts[column])
    rows = sample_and_fill(first, second, third, anchored, 0, share, buckets)
    sample = np.empty((3, len(rows)), np.int32)
    for at, row in enumerate(rows):
        sample[0, at], sample[1, at], sample[2, at] = first[row], second[row], third[row]
    return sample

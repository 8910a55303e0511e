"""Sums by item, and a sample of questions that takes each with all of its repeats or not at all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.runtime.jit import kernel
from dcomp.table.item_sums_kernels import add_rows

Codes = NDArray[np.int32]


@kernel(inline=True)
def _limit(share: float) -> np.uint32:
    return np.uint32(min(share * 2.0**32, 2.0**32 - 1))


@kernel(inline=True)
def _question_bits(first: np.int32, second: np.int32, third: np.int32, anchored: bool) -> np.uint32:
    """The first item's place counts only if `anchored`.

    Every row of a table passes through here, so the hash has 32 bits, which lets it use vector instructions.
    """
    one, low, high = first, min(second, third), max(second, third)
    if not anchored:
        one, low, high = min(max(one, low), high), min(one, low), max(one, high)
    bits = np.uint32(np.uint32(one) * np.uint32(0x9E3779B1) + np.uint32(low) * np.uint32(0x85EBCA77))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x2C1B3C6D))
    bits = np.uint32(bits + np.uint32(high) * np.uint32(0xC2B2AE3D) + np.uint32(0x27D4EB2F))
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x297A2D39))


@kernel
def in_sample(
    first: Codes, second: Codes, third: Codes, anchored: bool, offset: int, share: float
) -> NDArray[np.bool_]:
    """Whether each row's question hashes into the share, once `offset` is added to its items."""
    limit, chosen = _limit(share), np.empty(len(first), np.bool_)
    for row in range(len(first)):
        one, two, three = (
            np.int32(first[row] + offset),
            np.int32(second[row] + offset),
            np.int32(third[row] + offset),
        )
        chosen[row] = _question_bits(one, two, three, anchored) <= limit
    return chosen


@kernel
def count_and_sample(
    first: NDArray[Any],
    second: NDArray[Any],
    third: NDArray[Any],
    anchored: bool,
    share: float,
    counts: Codes,
) -> tuple[int, Codes]:
    """Add the rows that are no catch trials to `counts[column, id]`, and draw their sample.

    Gives the union of the bits of all ids, and the sample's columns. Unless that union is a place in `counts`,
    nothing is added.
    """
    limit, union, caught, n_chosen = _limit(share), first[0], False, np.int32(0)
    words = np.zeros(len(first) // 8 + 1, np.uint64)
    chosen = words.view(np.uint8)
    for row in range(len(first)):
        union = type(union)(union | first[row] | second[row] | third[row])
        one, two, three = np.int32(first[row]), np.int32(second[row]), np.int32(third[row])
        repeats = (one == two) | (one == three) | (two == three)
        caught |= repeats
        chosen[row] = (_question_bits(one, two, three, anchored) <= limit) & ~repeats
        n_chosen = np.int32(n_chosen + chosen[row])
    if 0 <= union < counts.shape[1]:
        for column, ids in enumerate((first, second, third)):
            add_rows(ids, counts[column])
        for row in range(len(first) if caught else 0):
            if first[row] == second[row] or first[row] == third[row] or second[row] == third[row]:
                counts[0, first[row]] -= 1
                counts[1, second[row]] -= 1
                counts[2, third[row]] -= 1
    # Few rows are chosen, so their marks are searched eight at a time.
    sample, size = np.empty((3, n_chosen), np.int32), 0
    for word in range(len(words)):
        for row in range(8 * word, 8 * word + 8 if words[word] else 0):
            if chosen[row]:
                sample[0, size], sample[1, size], sample[2, size] = first[row], second[row], third[row]
                size += 1
    return int(union), sample

"""Kernels that turn cells into codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel

_BATCH = 256
_SHORT = 15  # Text of up to this many bytes fits in a key, beside its length.
_LONG = np.uint64(255 << 56)


@kernel(inline=True)
def _word(words: NDArray[np.uint64], at: Any, length: Any) -> np.uint64:
    """The 8 bytes from any offset, with zeros after the first `length`."""
    index, shift = np.uint64(at) >> np.uint64(3), (np.uint64(at) & np.uint64(7)) << np.uint64(3)
    word = (words[index] >> shift) | (words[index + np.uint64(1)] << np.uint64(1) << (np.uint64(63) - shift))
    half = np.uint64(4 * min(max(length, 0), 8))  # In two steps, as a shift by 64 is undefined.
    return np.uint64(word & ((np.uint64(1) << half << half) - np.uint64(1)))


@kernel(inline=True)
def _hash(low: np.uint64, high: np.uint64) -> np.uint64:
    return np.uint64(mix(low ^ mix(high)))


@kernel
def number_texts(
    words: NDArray[np.uint64], offsets: NDArray[np.int64], codes: NDArray[np.int32]
) -> NDArray[np.int64]:
    """Number the distinct texts in order of appearance, and give where each first appears.

    `words` holds the bytes, followed by 24 spare ones. Texts are looked up in batches: the loads of a
    batch do not depend on each other, so the processor overlaps their cache misses.
    """
    slots = np.full(4 * _BATCH, -1, np.int32)
    keys = np.zeros((len(slots) // 2, 2), np.uint64)
    firsts = np.empty(len(keys), np.int64)
    batch = np.empty((4, _BATCH), np.uint64)
    count = 0
    for base in range(0, len(codes), _BATCH):
        if (count + _BATCH) * (8 if count < 2**16 else 2) > len(slots):
            slots = np.full(4 * len(slots), -1, np.int32)
            old_keys, old_firsts = keys, firsts
            keys, firsts = np.empty((len(slots) // 2, 2), np.uint64), np.empty(len(slots) // 2, np.int64)
            for code in range(count):
                keys[code, 0], keys[code, 1], firsts[code] = (
                    old_keys[code, 0],
                    old_keys[code, 1],
                    old_firsts[code],
                )
                slot = _hash(keys[code, 0], keys[code, 1]) & np.uint64(len(slots) - 1)
                while slots[slot] >= 0:
                    slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
                slots[slot] = code
        mask = np.uint64(len(slots) - 1)
        size = min(_BATCH, len(codes) - base)

        for at in range(size):
            start = offsets[base + at]
            length = offsets[base + at + 1] - start
            low = _word(words, start, length)
            if length <= _SHORT:
                high = _word(words, start + 8, length - 8) | (np.uint64(length) << np.uint64(56))
            else:
                for done in range(8, length, 8):
                    low = mix(low) ^ _word(words, start + done, length - done)
                high = _LONG | np.uint64(length)
            batch[0, at], batch[1, at], batch[2, at] = low, high, _hash(low, high) & mask
        if count >= 2**16:
            for at in range(size):
                batch[3, at] = max(slots[batch[2, at]], 0)
            for at in range(size):
                batch[3, at] = keys[batch[3, at], 0]

        for at in range(size):
            low, high, slot = batch[0, at], batch[1, at], batch[2, at]
            while True:
                code = slots[slot]
                if code < 0:
                    slots[slot] = code = count
                    keys[count, 0], keys[count, 1], firsts[count] = low, high, base + at
                    count += 1
                    break
                if keys[np.uint64(code), 0] == low and keys[np.uint64(code), 1] == high:
                    if high < _LONG:
                        break
                    # The key of a long text is only a hash.
                    start, other, length = offsets[base + at], offsets[firsts[code]], np.int64(high ^ _LONG)
                    differing = np.uint64(0)
                    for done in range(0, length, 8):
                        differing |= _word(words, start + done, length - done) ^ _word(
                            words, other + done, length - done
                        )
                    if not differing:
                        break
                slot = (slot + np.uint64(1)) & mask
            codes[base + at] = code
    return firsts[:count]


@kernel
def mark(codes: NDArray[np.int32], used: NDArray[np.bool_]) -> None:
    """Like `used[codes] = True` for valid codes, without NumPy's copy to 64 bits."""
    for at in range(len(codes)):
        used[np.uint32(codes[at])] = True


@kernel
def look_up(lookup: NDArray[np.int32], codes: NDArray[np.int32], out: NDArray[np.int32]) -> None:
    """Like `lookup[codes]`, with -1 for codes outside it."""
    for at in range(len(codes)):
        code = np.uint32(codes[at])
        out[at] = lookup[code] if code < len(lookup) else -1

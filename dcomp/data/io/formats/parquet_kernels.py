"""Decoding one Parquet column of item ids, as pandas and Spark write it, over twice as fast as Arrow.

Arrow spends much of its time on nulls that are not there, and on ids of 64 bits. These kernels know plain pages,
dictionaries and Snappy. They check every position, and give up at whatever else they meet, such as a null, an id
outside 0 to 2**31 - 1, or damage. Positions are unsigned in the inner loops, so that numba emits no test for a
negative index.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

Bytes = NDArray[np.uint8]
Ids = NDArray[np.int32]

SPARE_BYTES = 8
"""A page is read in words, which may reach so far past its end."""

_FAILED = -1
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_2 = 0, 2, 3
_PLAIN, _PLAIN_DICTIONARY, _RLE, _RLE_DICTIONARY = 0, 2, 3, 8
_TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12
_MOST_BITS = 24
# For bytes, and for constants, on which numba would compile the function that gets them once more.
_wide = cast(Callable[[Any], int], np.int64)


def _loading(number: Any) -> Any:
    """An intrinsic that reads a number from any position among bytes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        content = context.make_array(signature.args[0])(context, builder, values[0])
        address = builder.gep(content.data, [values[1]])
        return builder.load(builder.bitcast(address, context.get_value_type(number).as_pointer()), align=1)

    return intrinsic(lambda _, content, at: (number(content, types.int64), generate))


_word, _half_word = _loading(types.uint64), _loading(types.uint32)


@kernel
def decode_pages(
    stored: Bytes, at: int, snappy: bool, width: int, nullable: bool, dictionary: Ids, page: Bytes, out: Ids
) -> tuple[int, int, Ids]:
    """Decode the pages of a column chunk from position `at`, as many as fit in `out`.

    Values are stored in `width` bytes, and `page` is room for any one page. Gives the next page's position, the
    number of values, and the dictionary for the next call. If the first page does not fit, the number is its own.
    It is 0 if that page cannot be read.
    """
    fields, done = np.empty((3, 16), np.int64), _wide(0)
    while True:
        start = _read_header(stored, at, fields)
        kind, stored_size, count, encoding = fields[0, 1], fields[0, 3], fields[1, 1], fields[1, 2]
        if start < 0 or count < 0 or not 0 <= stored_size <= len(stored) - start:
            break
        if kind != _DICTIONARY_PAGE and count > len(out) - done:
            return at, done or count, dictionary
        size = _unpack_page(stored[start : start + stored_size], fields, snappy, page)
        if size < 0:
            break
        if kind == _DICTIONARY_PAGE:
            if encoding not in (_PLAIN, _PLAIN_DICTIONARY) or count * width > size:
                break
            entries = np.empty(count, np.int32)
            if not _read_plain(page, _wide(0), size, width, entries):
                break
            dictionary = entries
        else:
            values, first = out[done : done + count], _wide(0)
            if kind == _DATA_PAGE_2:
                encoding = fields[1, 4]
            elif nullable:
                first = _skip_levels(page, size, fields, values)
            if first < 0 or kind not in (_DATA_PAGE, _DATA_PAGE_2):
                break
            if (
                encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY)
                and first < size
                and page[first] <= _MOST_BITS
            ):
                bits = _wide(page[first])
                dictionary = _padded(dictionary, 1 << bits)
                if not _read_runs(page, first + 1, size, bits, dictionary, values):
                    break
            elif encoding != _PLAIN or not _read_plain(page, first, size, width, values):
                break
            done += count
        at = start + stored_size
    return at, done, dictionary


@kernel
def _unpack_page(stored: Bytes, fields: NDArray[np.int64], snappy: bool, page: Bytes) -> int:
    """Put a page's content into `page`, and give its size."""
    size, start = _wide(fields[0, 2]), _wide(0)
    if fields[0, 1] == _DATA_PAGE_2:
        # Its header counts the nulls, so the levels that mark them can be skipped.
        n_nulls, start, repetition_bytes = fields[1, 2], fields[1, 5], fields[1, 6]
        if n_nulls or repetition_bytes or not 0 <= start <= len(stored):
            return _FAILED
        size, snappy = size - start, snappy and fields[1, 7] != 0
    if not 0 <= size <= len(page) - SPARE_BYTES:
        return _FAILED
    if snappy:
        return size if _unsnap(stored[start:], page[:size]) else _FAILED
    if size != len(stored) - start:
        return _FAILED
    _copy(stored[start:], page[:size])
    return size


@kernel
def _skip_levels(page: Bytes, size: int, fields: NDArray[np.int64], spare: Ids) -> int:
    """Where the values start in a page of version 1, which first has a level of 1 for each that is not null."""
    stop, by_level = 4 + _wide(_half_word(page, 0)), np.zeros(2, np.int32)
    by_level[0] = _FAILED
    if fields[1, 3] != _RLE or stop > size:
        return _FAILED
    header, at = _varint(page, _wide(4), stop)
    if header == 2 * len(spare) and at + 1 == stop and page[at] == 1:  # As nearly always, they are one run.
        return stop
    return stop if _read_runs(page, _wide(4), stop, _wide(1), by_level, spare) else _FAILED


@kernel
def _read_header(stored: Bytes, at: int, fields: NDArray[np.int64]) -> int:
    """Read a page's header, in Thrift's compact protocol, into `fields[depth, number]`. Gives where it ends.

    Each row's first cell holds the number of the field that was read last.
    """
    fields[:] = _FAILED
    depth = fields[0, 0] = 0
    while 0 <= at < len(stored):
        step, kind = stored[at] >> 4, stored[at] & 15
        at += 1
        if not kind:
            if not depth:
                return at
            depth -= 1
            continue
        number = fields[depth, 0] = fields[depth, 0] + step
        if not step or number >= fields.shape[1]:
            break
        if kind == _STRUCT and depth + 1 < len(fields):
            depth += 1
            fields[depth, 0] = 0
        elif kind in (_INT32, _INT64, _BINARY):
            value, at = _varint(stored, at, len(stored))
            fields[depth, number] = value >> 1 ^ -(value & 1)
            at += value * (kind == _BINARY and at >= 0)
        elif kind in (_TRUE, _FALSE):
            fields[depth, number] = kind == _TRUE
        else:
            break
    return _FAILED


@kernel
def _varint(content: Bytes, at: int, stop: int) -> tuple[int, int]:
    """A number of up to 35 bits, 7 in each byte, and where it ends."""
    value = 0
    for place in range(min(5, stop - at)):
        value |= _wide(content[at + place] & 127) << 7 * place
        if content[at + place] < 128:
            return value, at + place + 1
    return 0, _FAILED


@kernel
def _unsnap(packed: Bytes, out: Bytes) -> bool:
    """Snappy is a series of literal bytes and of copies of earlier output."""
    size, at = _varint(packed, _wide(0), len(packed))
    done = 0
    while 0 <= at < len(packed):
        form, high = packed[at] & 3, _wide(packed[at] >> 2)
        n_more = max(high - 59, 0) if form == 0 else 1 << (form - 1)
        if n_more >= len(packed) - at:
            return False
        more = 0
        for place in range(n_more):
            more |= _wide(packed[at + 1 + place]) << 8 * place
        at += 1 + n_more
        length = 4 + (high & 7) if form == 1 else 1 + (more if form == 0 and n_more else high)
        back = (high >> 3 << 8 | more) if form == 1 else more
        if length > len(out) - done or (length > len(packed) - at if form == 0 else not 0 < back <= done):
            return False
        if form == 0 and length > 16:
            _copy(packed[at:], out[done : done + length])
        elif form == 0:
            for place in range(length):
                out[np.uint64(done + place)] = packed[np.uint64(at + place)]
        else:
            for place in range(done, done + length):
                out[np.uint64(place)] = out[np.uint64(place - back)]
        at, done = at + length * (form == 0), done + length
    return bool(size == done == len(out))


@kernel
def _read_plain(page: Bytes, start: int, stop: int, width: int, out: Ids) -> bool:
    if len(out) * width > stop - start:
        return False
    union = np.uint64(0)
    if width == 4:  # With a constant step, each loop vectorises.
        for row in range(len(out)):
            value = np.uint64(_half_word(page, start + 4 * row))
            out[row], union = value, union | value
    else:
        for row in range(len(out)):
            value = _word(page, start + 8 * row)
            out[row], union = value, union | value
    return bool(union < np.uint64(2**31))


@kernel
def _read_runs(page: Bytes, at: int, stop: int, bits: int, dictionary: Ids, out: Ids) -> bool:
    """Look up positions of so many bits, which come in runs: one that is repeated, or many packed together."""
    mask, done = np.uint64((1 << bits) - 1), 0
    while done < len(out):
        header, at = _varint(page, at, stop)
        is_packed, length = header & 1, header >> 1
        count = min(8 * length if is_packed else length, len(out) - done)
        if at < 0 or not count or ((count if is_packed else 1) * bits + 7) // 8 > stop - at:
            return False
        # No slices here: counting their references would cost as much as a short run.
        bit, row, step = np.uint64(8 * at), np.uint64(done), np.uint64(bits * is_packed)
        for _ in range(count // 4 if is_packed and bits <= 14 else 0):
            word = _word(page, bit >> np.uint64(3)) >> (bit & np.uint64(7))
            for place in range(4):
                out[row + np.uint64(place)] = dictionary[word & mask]
                word >>= step
            bit, row = bit + np.uint64(4) * step, row + np.uint64(4)
        while row < np.uint64(done + count):
            out[row] = dictionary[_word(page, bit >> np.uint64(3)) >> (bit & np.uint64(7)) & mask]
            bit, row = bit + step, row + np.uint64(1)
        at, done = at + (length * bits if is_packed else (bits + 7) // 8), done + count
    signs = np.int32(0)
    for place in range(len(out)):
        signs = np.int32(signs | out[place])
    return bool(signs >= 0)


@kernel
def _padded(dictionary: Ids, size: int) -> Ids:
    """With a negative id for each position that it lacks, so that no look-up needs a check of its own."""
    if len(dictionary) >= size:
        return dictionary
    padded = np.full(size, _FAILED, np.int32)
    _copy(dictionary, padded[: len(dictionary)])
    return padded


@kernel
def _copy(source: NDArray[np.integer], out: NDArray[np.integer]) -> None:
    for at in range(len(out)):  # Assigning a slice would take seconds to compile.
        out[at] = source[at]

"""Kernels that follow the quotes of delimited text, so that it can be cut between rows.

A quote opens a cell only at the cell's start (spaces aside): the inch mark in ``5" disk`` is text.
That is Arrow's rule too. Counting quotes would get it wrong, so these run the parser's own states.
"""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

CELL_START, BARE, QUOTED, CLOSING = 0, 1, 2, 3
_QUOTE, _SPACE, _TAB, _LINE_FEED, _RETURN = 34, 32, 9, 10, 13


def transitions(separator: bytes) -> NDArray[np.uint8]:
    """Give the next state by state and byte. A space as the separator stands for any blanks."""
    table = np.full((4, 256), BARE, dtype=np.uint8)
    table[CELL_START, [_SPACE, _QUOTE]] = CELL_START, QUOTED
    table[CLOSING, _QUOTE] = QUOTED
    table[:, list(separator.replace(b" ", b" \t") + b"\r\n")] = CELL_START
    table[QUOTED] = QUOTED
    table[QUOTED, _QUOTE] = CLOSING
    return table


@kernel
def count_rows(data: NDArray[np.uint8], table: NDArray[np.uint8], newline: int) -> NDArray[np.int64]:
    """Scan lines under both hypotheses: that they start outside a quoted cell, and inside one.

    Each row of the result holds the number of row ends, the offset just past the last of them,
    and whether the data ends inside quotes.
    """
    result = np.zeros((2, 3), dtype=np.int64)
    states = table.ravel()
    outside, inside = np.uint64(CELL_START), np.uint64(QUOTED)
    for at in range(len(data)):
        byte = np.uint64(data[at])
        outside = np.uint64(states[(outside << np.uint64(8)) | byte])
        inside = np.uint64(states[(inside << np.uint64(8)) | byte])
        if byte == newline:
            for hypothesis in range(2):
                if (inside if hypothesis else outside) != QUOTED:
                    result[hypothesis, 0] += 1
                    result[hypothesis, 1] = at + 1
    result[0, 2] = outside == QUOTED
    result[1, 2] = inside == QUOTED
    return result


@kernel
def drop_padding(
    data: NDArray[np.uint8], table: NDArray[np.uint8], blanks_separate: bool
) -> NDArray[np.uint8]:
    """Drop the spaces that start a cell, and turn each run of separating blanks into one space."""
    out = np.empty(len(data), dtype=np.uint8)
    size, state, gap = 0, CELL_START, False
    for byte in data:
        before, state = state, table[state, byte]
        if before != QUOTED and (byte == _SPACE or (blanks_separate and byte == _TAB)):
            if before == CELL_START:
                continue
            if blanks_separate:
                gap = True
                continue
        if gap and byte != _LINE_FEED and byte != _RETURN:
            out[size] = _SPACE
            size += 1
        gap = False
        out[size] = byte
        size += 1
    return out[:size]

"""Kernels that follow the quotes of delimited text, so that it can be cut between rows.

A quote opens a cell only at the cell's start (spaces aside): the inch mark in ``5" disk`` is text.
That is Arrow's rule too. Counting quotes would get it wrong, so these run the parser's own states.
"""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

CELL_START, BARE, QUOTED, CLOSING = 0, 1, 2, 3
_QUOTE, _SPACE, _TAB, _LINE_FEED, _RETURN = 34, 32, 9, 10, 13


def transitions(separator: bytes, quotes: bool = True) -> NDArray[np.uint8]:
    """Give the next state by state and byte. A space as the separator stands for any blanks."""
    table = np.full((4, 256), BARE, dtype=np.uint8)
    table[CELL_START, [_SPACE, _QUOTE]] = CELL_START, QUOTED if quotes else BARE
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
def find_joined_rows(
    data: NDArray[np.uint8], table: NDArray[np.uint8], delimiter: int, newline: int, width: int
) -> tuple[int, int, bool]:
    """Find a quoted cell that joins lines which each have `width` cells, as a quote that is mere text makes one.

    Gives its row or -1, the number of row ends, and whether the data ends inside quotes. Prose has a space after
    a comma, and a writer that quotes cells doubles the quotes in them, so neither is taken for rows.
    """
    states, state = table.ravel(), np.uint64(CELL_START)
    joined, n_rows, start, n_breaks = -1, 0, 0, 0
    for at in range(len(data)):
        state = np.uint64(states[(state << np.uint64(8)) | np.uint64(data[at])])
        if data[at] == newline or at == len(data) - 1:
            if state == QUOTED:
                n_breaks += 1
                continue
            if n_breaks and joined < 0 and _are_rows(data[start : at + 1], delimiter, newline, width):
                joined = n_rows
            n_rows, start, n_breaks = n_rows + 1, at + 1, 0
    return joined, n_rows, state == QUOTED


@kernel
def _are_rows(lines: NDArray[np.uint8], delimiter: int, newline: int, width: int) -> bool:
    n_cells, length = 1, 0
    for at in range(len(lines)):
        following = lines[at + 1] if at + 1 < len(lines) else 0
        if lines[at] == _QUOTE and following == _QUOTE:
            return False
        n_cells += lines[at] == delimiter and (delimiter == _TAB or following != _SPACE)
        length += lines[at] != _LINE_FEED and lines[at] != _RETURN
        if lines[at] == newline or at == len(lines) - 1:
            if length and n_cells != width:
                return False
            n_cells, length = 1, 0
    return True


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

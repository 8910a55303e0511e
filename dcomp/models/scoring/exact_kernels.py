"""Counting over all triples without listing them, under any ties.

Rank: y's sorted row of distances tells, for each x, how many z are farther from y, and how many nearer.

Central: add the edges in order of length. For an edge (x, y), S holds each item's neighbours at a strictly
shorter distance and W those at no greater distance, as bitsets. The triangles in which this edge is a
longest side have their third corner in Wx & Wy, and x is central in none of them. Those whose third corner is
not in Sx are met again at x's other side, so they count half: (|Sx & Wy| + |Wx & Wy|) / 2.

Outlier: in each triangle, [xy > yz] + [xz > yz] = [both] + [either]. The sorted rows give the left side, and
the sweep gives [either] as (|Sx & Sy| + |Wx & Sy|) / 2. Without ties, S and W agree on every third corner.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

Bitsets = NDArray[np.uint64]
Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

WORD = 64


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@kernel
def count_farther_and_nearer(rows: Floats, order: NDArray[np.intp]) -> Counts:
    """For each x, summed over these rows y: the z farther from y than x is, and the z nearer.

    Each row's own item comes first in its `order`.
    """
    n = rows.shape[1]
    counts = np.zeros((2, n), np.int64)
    for y in range(len(rows)):
        row, ranked, start = rows[y], order[y], 1
        while start < n:
            stop = start + 1
            while stop < n and row[ranked[stop]] == row[ranked[start]]:
                stop += 1
            for place in range(start, stop):
                counts[0, ranked[place]] += n - stop
                counts[1, ranked[place]] += start - 1
            start = stop
    return counts


@kernel
def link_up_to(stripe: Floats, start: int, limit: float, neighbours: Bitsets) -> None:
    """Add the edges no longer than `limit`, in both directions.

    The stripe's rows and columns both begin at item `start`, a multiple of 64. It is NaN up to its diagonal.
    """
    height, width = stripe.shape
    for top in range(0, height, WORD):
        # Gathering a word for each column keeps the writes in the other direction sequential.
        upward = np.zeros(width, np.uint64)
        for row in range(top, min(top + WORD, height)):
            for left in range(top, width, WORD):
                lengths, words = stripe[row, left : left + WORD], upward[left : left + WORD]
                word = np.uint64(0)
                for column in range(len(lengths)):
                    linked = np.uint64(lengths[column] <= limit)
                    word |= linked << np.uint64(column)
                    words[column] |= linked << np.uint64(row - top)
                neighbours[start + row, (start + left) // WORD] |= word
        for column in range(top, width):
            neighbours[start + column, (start + top) // WORD] |= upward[column]


@kernel(inline=True)
def _link(neighbours: Bitsets, x: int, y: int) -> None:
    neighbours[x, y >> 6] |= np.uint64(1) << np.uint64(y & 63)
    neighbours[y, x >> 6] |= np.uint64(1) << np.uint64(x & 63)


@kernel
def _count_tied_edge(x: int, y: int, strict: Bitsets, weak: Bitsets, doubled: Counts) -> None:
    ss = sw = ws = ww = np.uint64(0)
    for word in range(strict.shape[1]):
        ss += _popcount(strict[x, word] & strict[y, word])
        sw += _popcount(strict[x, word] & weak[y, word])
        ws += _popcount(weak[x, word] & strict[y, word])
        ww += _popcount(weak[x, word] & weak[y, word])
    doubled[0, x] += np.int64(sw + ww)
    doubled[0, y] += np.int64(ws + ww)
    doubled[1, x] += np.int64(ss + ws)
    doubled[1, y] += np.int64(ss + sw)


@kernel
def sweep_band(
    xs: NDArray[np.int32], ys: NDArray[np.int32], lengths: Floats, strict: Bitsets, top: Bitsets
) -> Counts:
    """For each item, twice the triangles in which it is not central, and twice those with a longer side at it.

    Counts the triangles whose longest side is in the band. `strict` has the edges below the band, and `top`
    those up to its upper end. The edges inside come in order of length; those at the very end, which may be
    most of all edges, are never listed.
    """
    n, words = strict.shape
    doubled = np.zeros((2, n), np.int64)
    weak = strict.copy()
    start = 0
    while start < len(lengths):
        stop = start + 1
        while stop < len(lengths) and lengths[stop] == lengths[start]:
            stop += 1
        for edge in range(start, stop):
            _link(weak, xs[edge], ys[edge])
        if stop == start + 1:
            x, y, common = xs[start], ys[start], np.uint64(0)
            for word in range(words):
                common += _popcount(weak[x, word] & weak[y, word])
            for count in range(2):
                doubled[count, x] += 2 * np.int64(common)
                doubled[count, y] += 2 * np.int64(common)
        else:
            for edge in range(start, stop):
                _count_tied_edge(np.int64(xs[edge]), np.int64(ys[edge]), strict, weak, doubled)  # type: ignore[arg-type]
        for edge in range(start, stop):
            _link(strict, xs[edge], ys[edge])
        start = stop
    for item in range(n):
        for word in range(item // WORD, words):
            at_end = top[item, word] & ~strict[item, word]
            other = word * WORD
            while at_end:
                if at_end & np.uint64(1) and other > item:
                    _count_tied_edge(item, other, strict, top, doubled)
                at_end >>= np.uint64(1)
                other += 1
    return doubled


@kernel
def count_for_new(stripe: Floats, start: int, from_new: Floats) -> Counts:
    """For each new item, the pairs y < z in which it is central, and those in which it is the outlier.

    The stripe has the whole rows of the reference items from `start` on.
    """
    counts = np.zeros((2, len(from_new)), np.int64)
    for new in range(len(from_new)):
        for row in range(len(stripe)):
            y = start + row
            to_y, to_later, sides = from_new[new, y], from_new[new, y + 1 :], stripe[row, y + 1 :]
            central = outlier = 0
            for z in range(len(sides)):
                central += (to_y < sides[z]) & (to_later[z] < sides[z])
                outlier += (to_y > sides[z]) & (to_later[z] > sides[z])
            counts[0, new] += central
            counts[1, new] += outlier
    return counts

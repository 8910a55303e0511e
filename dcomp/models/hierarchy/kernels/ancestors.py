"""L(i, j), the number of leaves under the lowest common ancestor, in constant time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Codes, Ints, Whole, writable


def first_places(children: Ints, sizes: Ints) -> Ints:
    """Return where each node's leaves begin, when the tree is drawn with left children first."""
    n = len(children) + 1
    places, size = [0] * (2 * n - 1), [1] * n + sizes.tolist()
    for node, (left, right) in zip(range(2 * n - 2, n - 1, -1), children[::-1].tolist(), strict=True):
        places[left], places[right] = places[node], places[node] + size[left]
    return np.array(places, np.int64)


class Ancestors(NamedTuple):
    """Each gap between neighbouring leaves belongs to one node, and L is the largest node in a range."""

    places: Codes
    #: `largest[level, g]` is the size of the largest node among 2^level gaps from g on.
    largest: Codes
    levels: Codes

    @classmethod
    def of(cls, children: Ints, sizes: Ints) -> Ancestors:
        n, places = len(children) + 1, first_places(children, sizes)
        largest = np.zeros((max(n - 1, 1).bit_length(), n), np.int32)
        largest[0, places[children[:, 1]] - 1] = sizes
        for level in range(1, len(largest)):
            half, below = 2 ** (level - 1), largest[level - 1]
            largest[level, :-half] = np.maximum(below[:-half], below[half:])
        levels = np.frexp(np.maximum(np.arange(n), 1))[1].astype(np.int32) - 1
        return cls(places[:n].astype(np.int32), largest, levels)

    def leaves_under(self, first: Codes, second: Codes) -> Ints:
        """L for each pair of leaves, in two arrays of the same shape."""
        places, largest, levels = map(writable, self)
        return _list_leaves_under(places, largest, levels, first.flatten(), second.flatten()).reshape(
            first.shape
        )


@kernel(inline=True)
def _leaves_under(places: Codes, largest: Codes, levels: Codes, i: int, j: int) -> Whole:
    a, b = places[np.uint32(i)], places[np.uint32(j)]
    low, high = np.uint32(min(a, b)), np.uint32(max(a, b))
    level = np.uint32(levels[high - low])
    return np.int64(max(largest[level, low], largest[level, np.uint32(high - (1 << level))]))


@kernel
def _list_leaves_under(places: Codes, largest: Codes, levels: Codes, first: Codes, second: Codes) -> Ints:
    sizes = np.empty(len(first), np.int64)
    for pair in range(len(first)):
        sizes[pair] = _leaves_under(places, largest, levels, first[pair], second[pair])
    return sizes


@kernel
def sum_revenue(
    places: Codes, largest: Codes, levels: Codes, a: Codes, b: Codes, c: Codes, d: Codes, votes: Ints
) -> tuple[int, int, int]:
    """Return the revenue of quadruplets, the votes that the tree agrees with, and those it ties."""
    revenue = agreed = tied = 0
    for row in range(len(votes)):
        near = _leaves_under(places, largest, levels, a[row], b[row])
        far = _leaves_under(places, largest, levels, c[row], d[row])
        revenue += votes[row] * (far - near)
        agreed += votes[row] * (far > near)
        tied += votes[row] * (far == near)
    return revenue, agreed, tied

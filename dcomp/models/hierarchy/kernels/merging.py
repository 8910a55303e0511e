"""Greedy merging on a matrix of integer sums, which every average linkage shares.

A pair scores its sum divided by the two sizes. A cluster is named by its smallest member, and the
size of a name no longer in use is NaN, which loses every comparison. `bounds[i]` is never below
the best score in row i, so a row is read again only when it might hold the best pair.
"""

from __future__ import annotations

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints, row_starts


@kernel
def best_pair(matrix: Ints, starts: Ints, sizes: Floats, bounds: Floats, slack: float) -> tuple[int, int]:
    """Return the smallest pair of names whose score is within `slack` of the best."""
    n = len(sizes)
    while True:
        top, limit = 0, -np.inf
        for i in range(n):
            if bounds[i] > limit:
                top, limit = i, bounds[i]
        best = -np.inf
        start, size = starts[top], sizes[top]
        for j in range(top + 1, n):
            score = matrix[np.uint64(start + j)] / (size * sizes[np.uint64(j)])
            if score > best:
                best = score
        bounds[top] = best
        if best >= limit:
            break
    if slack > 0:
        # Sums beyond 2^53 round once more on their way to a float.
        best -= slack + abs(best) * 2.0**-50
    for i in range(n):
        if bounds[i] >= best:
            seen = -np.inf
            for j in range(i + 1, n):
                score = matrix[starts[i] + j] / (sizes[i] * sizes[j])
                if score >= best:
                    return i, j
                if score > seen:
                    seen = score
            bounds[i] = seen
    raise AssertionError("fewer than two clusters are left")


@kernel
def merge_pair(matrix: Ints, starts: Ints, sizes: Floats, bounds: Floats, p: int, q: int) -> None:
    """Fold cluster q into cluster p, where p < q."""
    sizes[p] += sizes[q]
    sizes[q] = np.nan
    bounds[p], bounds[q] = np.inf, -np.inf
    for x in range(len(sizes)):
        if x != p and sizes[x] > 0:
            cell = starts[min(x, p)] + max(x, p)
            matrix[cell] += matrix[starts[min(x, q)] + max(x, q)]
            if x < p:
                bounds[x] = max(bounds[x], matrix[cell] / (sizes[x] * sizes[p]))


@kernel
def keep_rows(matrix: Ints, starts: Ints, kept: Ints) -> None:
    """Move the matrix over the clusters in `kept` to the front."""
    cell = 0
    for row in range(len(kept)):
        for column in range(row + 1, len(kept)):
            matrix[cell] = matrix[starts[kept[row]] + kept[column]]
            cell += 1


def average_linkage(matrix: Ints, sizes: Ints) -> Ints:
    """Return the pairs of names that average linkage merges, in order. Overwrites `matrix`."""
    n = len(sizes)
    starts, live, bounds = row_starts(n), sizes.astype(np.float64), np.full(n, np.inf)
    merges = np.empty((n - 1, 2), np.int64)
    for step in range(n - 1):
        merges[step] = p, q = best_pair(matrix, starts, live, bounds, 0.0)
        merge_pair(matrix, starts, live, bounds, p, q)
    return merges


def as_children(merges: Ints) -> Ints:
    """Turn pairs of members, one from each cluster merged, into SciPy's pairs of nodes."""
    n = len(merges) + 1
    above = list(range(2 * n - 1))
    children = []
    for made, pair in enumerate(merges.tolist(), n):
        for node in pair:
            while above[node] != node:
                above[node], node = made, above[node]
            above[node] = made
            children.append(node)
    return np.array(children, np.int64).reshape(-1, 2)

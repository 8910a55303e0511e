"""The `adds` and `regraft` trees of the answers that coordinates would give to every triplet.

Nobody has to list those answers. Anchor i prefers j to as many items as lie farther from it, so the AddS matrix
follows from ranks. Many items are first pooled into cells of neighbours. The linkage then joins the cells, and
average linkage builds the tree inside each.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial.distance import cdist

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints
from dcomp.models.hierarchy.kernels.regraft import improve, node_sizes
from dcomp.models.hierarchy.positions import means_by

_POINTS_AT_ONCE = 2048
# The matrix is scaled to about this sum. Times the number of items, revenue then fits in 64 bits.
_LARGEST_REVENUE = 2.0**60


def inferred_merges(points: Floats, sizes: Ints, *, dot: bool, regraft: bool, seed: int) -> Ints:
    """The children of each merge, for leaves of these sizes. `dot` takes the dot product for the similarity."""
    if not points.shape[1]:
        points = np.zeros((len(points), 1))
    if len(points) <= tuning.MOST_UNPOOLED:
        return _linked(points, sizes, dot, regraft)
    generator = np.random.default_rng(seed)
    cells = _cells(points, tuning.CELLS, generator)
    top = _linked(means_by(cells, points, sizes), np.bincount(cells, sizes).astype(np.int64), dot, regraft)
    children = _joined(points, cells, top, generator)
    return _in_order_of_size(children, sizes) if regraft else children


def inferred_votes(points: Floats, sizes: Ints, dot: bool) -> Floats:
    """For each pair, the share of anchored questions that it wins, less the share that it loses."""
    from scipy.spatial.distance import squareform

    distances = -points @ points.T if dot else cdist(points, points, "sqeuclidean")
    np.fill_diagonal(distances, -np.inf)
    order = np.argsort(distances, axis=1, kind="stable")
    passed = sizes[order]
    passed[:, 0] -= 1
    np.put_along_axis(distances, order, sizes.sum() - 1 + passed - 2 * passed.cumsum(axis=1), axis=1)
    return np.asarray(squareform(distances + distances.T, checks=False))


def _linked(points: Floats, sizes: Ints, dot: bool, regraft: bool) -> Ints:
    from scipy.spatial.distance import squareform

    scale = min(1.0, _LARGEST_REVENUE / float(sizes.sum()) ** 4)
    pairs = squareform(np.outer(sizes, sizes), checks=False)
    matrix = np.rint(inferred_votes(points, sizes, dot) * pairs * scale).astype(np.int64)
    children = as_children(average_linkage(matrix.copy(), sizes))
    return improve(matrix, children, sizes)[0] if regraft else children


def _cells(points: Floats, n_cells: int, generator: np.random.Generator) -> Ints:
    """Each point's cell, by a few steps of k-means on a sample. There are at least two cells, and none is empty."""
    from sklearn.cluster import kmeans_plusplus

    some = points[generator.permutation(len(points))[: tuning.POINTS_A_CELL * n_cells]]
    centres = kmeans_plusplus(some, n_cells, n_local_trials=1, random_state=generator.integers(2**32))[0]
    for _ in range(tuning.POOLING_STEPS):
        centres = means_by(_nearest(some, centres), some)
    cells = _nearest(points, centres)
    # Equal points cannot be parted by their places.
    return cells if cells.any() else np.arange(len(points)) * n_cells // len(points)


def _nearest(points: Floats, centres: Floats) -> Ints:
    from scipy.cluster.vq import vq

    parts = [
        vq(points[first : first + _POINTS_AT_ONCE], centres)[0]
        for first in range(0, len(points), _POINTS_AT_ONCE)
    ]
    return np.unique(np.concatenate(parts), return_inverse=True)[1]


def _within(points: Floats, generator: np.random.Generator) -> Ints:
    from scipy.cluster.hierarchy import average
    from scipy.spatial.distance import pdist

    if len(points) == 1:
        return np.zeros((0, 2), np.int64)
    if len(points) <= tuning.LARGEST_CELL:
        return np.asarray(average(pdist(points))[:, :2], np.int64)
    cells = _cells(points, min(math.ceil(4 * len(points) / tuning.LARGEST_CELL), tuning.CELLS), generator)
    return _joined(points, cells, _within(means_by(cells, points), generator), generator)


def _joined(points: Floats, cells: Ints, top: Ints, generator: np.random.Generator) -> Ints:
    """The merges inside each cell, and then those of `top`, whose leaves are the cells."""
    merges, roots, made = [], [], len(points)
    for members in np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1]):
        nodes = np.concatenate([members, made + np.arange(len(members) - 1)])
        merges.append(nodes[_within(points[members], generator)])
        roots.append(nodes[-1])
        made += len(members) - 1
    return np.concatenate([*merges, np.concatenate([roots, made + np.arange(len(top))])[top]])


def _in_order_of_size(children: Ints, sizes: Ints) -> Ints:
    n = len(sizes)
    order = np.argsort(node_sizes(children, sizes)[n:], kind="stable")
    renamed = np.arange(2 * n - 1)
    renamed[n + order] = np.arange(n, 2 * n - 1)
    return np.asarray(renamed[children[order]])

"""The `auto`, `regraft` and `adds` trees of the answers that coordinates would give to every triplet.

Nobody has to list those answers. Anchor i prefers j to as many items as lie farther from it, so the AddS matrix
follows from ranks. Many items are first pooled into cells of neighbours. The linkage then joins the cells, and
average linkage builds the tree inside each.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.hashing import derived_seed
from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.gaps import Labels, Rows, members_of
from dcomp.models.hierarchy.groups import Groups
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints, writable
from dcomp.models.hierarchy.nesting import in_order_of_size, joined, nested_merges
from dcomp.models.hierarchy.positions import means_by
from dcomp.models.space.posterior import Posterior

_POINTS_AT_ONCE = 2048
_LEAVES_A_TASK = 50_000
# The matrix is scaled to about this sum. Times the number of items, revenue then fits in 64 bits.
_LARGEST_REVENUE = 2.0**60


class Leaves(NamedTuple):
    """A row and a number of items for each leaf. `levels` are as `nested_merges` takes them."""

    points: Floats
    sizes: Ints
    levels: Sequence[Labels] = ()

    @classmethod
    def of(cls, positions: Posterior, sizes: Ints, groups: Groups | None) -> Leaves:
        points = positions.means if positions.n_components else np.zeros((len(sizes), 1))
        return cls(points, writable(sizes), groups.levels() if groups else ())


def _at_once(name: str, function: Callable[..., Any], *args: Any) -> Any:
    return function(*args)


def inferred_merges(
    leaves: Any, n_leaves: int, *, dot: bool, regraft: bool, seed: int, run: Callable[..., Any] = _at_once
) -> Any:
    """The children of each merge. With `run=task` it is a graph, and the `Leaves` may be one too.

    `dot` takes the dot product for the similarity.
    """
    if n_leaves <= tuning.MOST_UNPOOLED:
        return run("build-tree", _linked, leaves, dot, regraft)
    cells, n_tasks = run("pool-items", _pooled, leaves, seed), math.ceil(n_leaves / _LEAVES_A_TASK)
    top = run("join-cells", _of_cells, leaves, cells, dot, regraft)
    inner = [run("build-cells", _in_cells, leaves, cells, first, n_tasks, seed) for first in range(n_tasks)]
    return run("assemble-tree", _assembled, leaves, cells, top, inner, regraft)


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


def _linked(leaves: Leaves, dot: bool, regraft: bool) -> Ints:
    from scipy.spatial.distance import squareform

    points, sizes = leaves.points.astype(float), writable(leaves.sizes)
    scale = min(1.0, _LARGEST_REVENUE / float(sizes.sum()) ** 4)
    pairs = squareform(np.outer(sizes, sizes), checks=False)
    with threadpool_limits(1):
        matrix = np.rint(inferred_votes(points, sizes, dot) * pairs * scale).astype(np.int64)
    return (
        nested_merges(matrix, sizes, leaves.levels)
        if regraft
        else as_children(average_linkage(matrix, sizes))
    )


def _pooled(leaves: Leaves, seed: int) -> list[Rows]:
    """The leaves of each cell. A group has its share of the cells, to itself."""
    generator, n = np.random.default_rng(seed), len(leaves.sizes)
    cells: list[Rows] = []
    with threadpool_limits(1):
        for rows in members_of(leaves.levels[0]) if leaves.levels else [np.arange(n)]:
            count = min(round(tuning.CELLS * len(rows) / n), len(rows))
            labels = _cells(leaves.points[rows].astype(float), count, generator) if count > 1 else 0 * rows
            cells += [rows[each] for each in members_of(labels)]
    return cells


def _of_cells(leaves: Leaves, cells: list[Rows], dot: bool, regraft: bool) -> Ints:
    points, sizes, levels = leaves
    centres = np.array([np.average(points[rows], 0, sizes[rows]) for rows in cells])
    if levels:
        levels = [levels[0][[rows[0] for rows in cells]], *levels[1:]]
    return _linked(Leaves(centres, np.array([sizes[rows].sum() for rows in cells]), levels), dot, regraft)


def _in_cells(leaves: Leaves, cells: list[Rows], first: int, step: int, seed: int) -> list[Ints]:
    with threadpool_limits(1):
        return [
            _within(leaves.points[cells[cell]].astype(float), np.random.default_rng(derived_seed(seed, cell)))
            for cell in range(first, len(cells), step)
        ]


def _assembled(leaves: Leaves, cells: list[Rows], top: Ints, inner: list[list[Ints]], regraft: bool) -> Ints:
    children = joined(
        cells, [inner[cell % len(inner)][cell // len(inner)] for cell in range(len(cells))], top
    )
    between_groups = int(leaves.levels[0].max()) if leaves.levels else 0
    return in_order_of_size(children, leaves.sizes, between_groups) if regraft else children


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
    top, members = _within(means_by(cells, points), generator), members_of(cells)
    return joined(members, [_within(points[rows], generator) for rows in members], top)

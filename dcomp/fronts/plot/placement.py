"""Where things go in a dendrogram or a map."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcomp.errors import InputError, check_type
from dcomp.fronts.plot.names import short_names
from dcomp.models.hierarchy.tree import Tree

_SPARE_CELLS = 1.3


class Bracket(NamedTuple):
    """One merge, as a line through four corners. Leaf i is at position i; heights end at 1."""

    positions: tuple[float, float, float, float]
    heights: tuple[float, float, float, float]
    cluster: int
    support: float = math.nan


@dataclass(frozen=True)
class Dendrogram:
    """The drawn leaves, each with the codes of the items that it stands for, and the links.

    Clusters are the tree's labels, or those of a cut numbered from the first leaf. A drawn leaf belongs to the
    cluster that has two thirds of its items, and -1 marks whatever spans several.
    """

    leaves: list[NDArray[np.intp]]
    leaf_clusters: list[int]
    item_clusters: NDArray[np.intp]
    links: list[Bracket]

    @property
    def summarised(self) -> bool:
        return any(len(leaf) > 1 for leaf in self.leaves)


def check_tree(tree: Tree) -> None:
    check_type(tree, Tree, "a Tree, such as a fitted Hierarchy's tree_")


def leaf_order(tree: Tree) -> NDArray[np.intp]:
    """Item codes from the first leaf to the last."""
    from scipy.cluster.hierarchy import leaves_list

    check_tree(tree)
    return np.asarray(leaves_list(np.array(tree.linkage)), np.intp)


def lay_out_tree(tree: Tree, max_leaves: int, n_clusters: int | None = None) -> Dendrogram:
    """Open the largest subtree until `max_leaves` are in view.

    Cutting at a height instead would spend the leaves on outliers, which merge last. The tree's own labels are
    the clusters, unless `n_clusters` asks for another number.
    """
    order = leaf_order(tree)
    n = len(order)
    children = tree.linkage[:, :2].astype(np.intp)
    sizes = np.concatenate([np.ones(n, np.intp), tree.linkage[:, 3].astype(np.intp)])
    cluster_at, labels = np.full(n, -1), tree.labels
    if labels is not None and n_clusters in (None, labels[labels >= 0].nunique()):
        cluster_at = labels.to_numpy()[order]
    elif n_clusters is not None:
        in_order = np.asarray(tree.cut(n_clusters))[order]
        cluster_at = np.concatenate([[0], np.cumsum(in_order[1:] != in_order[:-1])])
    support = np.full(n - 1, np.nan) if tree.support is None else np.append(tree.support.iloc[:-1], np.nan)

    start = {2 * n - 2: 0}
    closed, opened = [(-n, 2 * n - 2)], []
    while len(closed) < min(max_leaves, n):
        _, node = heapq.heappop(closed)
        opened.append(node)
        left, right = children[node - n].tolist()
        start[left], start[right] = start[node], start[node] + sizes[left]
        for child in (left, right):
            heapq.heappush(closed, (-sizes[child], child))

    def cluster_of(node: int) -> int:
        counts = np.bincount(cluster_at[start[node] : start[node] + sizes[node]] + 1)
        return int(counts.argmax()) - 1 if 3 * counts.max() >= 2 * sizes[node] else -1

    leaves = sorted((node for _, node in closed), key=start.__getitem__)
    place = {node: (float(position), 0.0) for position, node in enumerate(leaves)}
    clusters, links = {node: cluster_of(node) for node in leaves}, []
    # Comparisons give the order of the merges and no distances, so heights are ranks.
    for rank, node in enumerate(sorted(opened), start=1):
        (x1, y1), (x2, y2) = (place[child] for child in children[node - n].tolist())
        height = rank / len(opened)
        place[node] = ((x1 + x2) / 2, height)
        one, other = (clusters[child] for child in children[node - n].tolist())
        clusters[node] = one if one == other else -1
        links.append(Bracket((x1, x1, x2, x2), (y1, height, height, y2), clusters[node], support[node - n]))
    return Dendrogram(
        [order[start[node] : start[node] + sizes[node]] for node in leaves],
        [clusters[node] for node in leaves],
        cluster_at[np.argsort(order)],
        links,
    )


def middle_item(leaf: NDArray[np.intp]) -> int:
    """The code of the item that stands for a drawn leaf."""
    return int(leaf[len(leaf) // 2])


def leaf_names(texts: pd.Index, leaves: list[NDArray[np.intp]]) -> list[str]:
    names = short_names(texts[[middle_item(leaf) for leaf in leaves]])
    return [
        name if len(leaf) == 1 else f"{name} and {len(leaf) - 1:,} more"
        for name, leaf in zip(names, leaves, strict=True)
    ]


def plane_of(coordinates: pd.DataFrame) -> tuple[pd.Index, NDArray[np.float64]]:
    """The items that have coordinates, and their first two. One dimension lies along a line."""
    check_type(
        coordinates,
        (pd.DataFrame, pd.Series, np.ndarray, list),
        "the coordinates from Embedding.fit_transform",
    )
    frame = pd.DataFrame(coordinates)
    if "item" in frame:
        frame = frame.set_index("item")
    placed = (
        frame.iloc[:, :2].apply(pd.to_numeric, errors="coerce").replace([np.inf, -np.inf], np.nan).dropna()
    )
    if placed.empty:
        raise InputError("No item has coordinates. Pass what Embedding.fit_transform returns.")
    return placed.index, np.pad(placed.to_numpy(float), ((0, 0), (0, 2 - placed.shape[1])))


def without_overlap(points: NDArray[np.float64], width: ArrayLike, height: float) -> list[int]:
    """Rows of `points` at which boxes fit side by side, with one width for all or one each. Earlier rows win."""
    widths = np.broadcast_to(width, len(points))
    _, candidates = np.unique(np.floor(points / (widths.min(), height) * 2), axis=0, return_index=True)
    chosen: list[int] = []
    for row in np.sort(candidates).tolist():
        across, up = np.abs(points[chosen] - points[row]).T
        if ((2 * across >= widths[chosen] + widths[row]) | (up >= height)).all():
            chosen.append(row)
    return chosen


def beside_the_points(points: NDArray[np.float64], cell: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each point, the centre of a box of the size `cell`. No box covers a point or another box.

    The lines from the points to their boxes are as short as can be in sum, so no two of them cross.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    scaled, reach = (points - points.min(axis=0)) / cell, 1
    while True:
        axes = [np.arange(-reach, math.ceil(extent) + reach + 1) for extent in scaled.max(axis=0)]
        centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        empty = centres[cdist(centres, scaled, "chebyshev").min(axis=1) > 0.52] * cell + points.min(axis=0)
        if len(empty) >= _SPARE_CELLS * len(points):
            return np.asarray(empty[linear_sum_assignment(cdist(points, empty))[1]])
        reach += 1

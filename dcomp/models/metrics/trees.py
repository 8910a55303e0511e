"""Measures of a tree: against answers, against similarities, and against a known hierarchy."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.hierarchy.kernels.ancestors import first_places
from dcomp.models.hierarchy.revenue import measure_tree
from dcomp.models.hierarchy.tree import Tree


def revenue(tree: Tree, answers: Comparisons) -> int:
    """The sum over votes of L(far pair) - L(near pair), where L counts the leaves under a pair's
    lowest common ancestor (Mandal et al., 2023). Higher is better.

    A most-central or odd-one-out answer counts as its two triplets.
    """
    return measure_tree(tree, answers).revenue


@plain_numbers
def tree_agreement(tree: Tree, answers: Comparisons, *, ties: float = 0.0) -> float:
    """The share of votes whose near pair joins in a smaller subtree than their far pair.

    Where the two are equally large, as when both options of a triplet join the anchor at one node,
    the vote earns `ties`. With 0.5, the result is the accuracy of guessing there, and chance is 0.5.
    """
    if not 0 <= ties <= 1:
        raise InputError(f"The credit for a tie must lie between 0 and 1, not {ties}.")
    result = measure_tree(tree, answers)
    if result.votes == 0:
        raise InputError("The table holds no answers for the tree to agree with.")
    return (result.agreed + ties * result.tied) / result.votes


def dasgupta_cost(tree: Tree, similarity: ArrayLike | pd.DataFrame) -> float:
    """The sum over pairs of items of their similarity times L (Dasgupta, 2016). Lower is better.

    `similarity` is a symmetric matrix in the order of `tree.items`, or a dataframe with ids on both axes.
    """
    matrix, n = np.asarray(similarity, np.float64), len(tree.items)
    if matrix.shape != (n, n):
        raise InputError(f"The tree has {n:,} items, but the similarities have the shape {matrix.shape}.")
    children, sizes = tree._children, tree._sizes
    places = first_places(children, sizes)
    rows = columns = np.argsort(places[:n])
    if isinstance(similarity, pd.DataFrame):
        rows, columns = (_positions(tree, axis, "similarities")[rows] for axis in similarity.axes)
    cost = 0.0
    for (first, middle), size in zip(places[children].tolist(), sizes.tolist(), strict=True):
        left, right = slice(first, middle), slice(middle, first + size)
        there, back = matrix[np.ix_(rows[left], columns[right])], matrix[np.ix_(rows[right], columns[left])]
        if not np.allclose(there, back.T):
            raise InputError("The similarities must be symmetric, with no missing values.")
        cost += size * float(there.sum())
    return cost


@plain_numbers
def aari(
    tree: Tree, truth: Tree | pd.DataFrame | pd.Series | ArrayLike, *, levels: int | None = None
) -> float:
    """The adjusted Rand index, averaged over the levels of a hierarchy (Ghoshdastidar et al., 2019).

    Args:
        tree: the tree to judge. It is cut into as many clusters as each level has.
        truth: a column of labels for each level, as from `make_planted`: a dataframe indexed by item, or
            an array in the order of `tree.items`. Or another tree, which is cut into 2, 4, ... clusters.
        levels: how many levels to use, from the top. Needed when `truth` is a tree.
    """
    from sklearn.metrics import adjusted_rand_score

    if isinstance(truth, Tree):
        if levels is None:
            raise InputError("To compare two trees, say how many levels: levels=3 cuts both into 2, 4 and 8.")
        truth = pd.DataFrame(
            {level: truth.cut(2**level) for level in range(1, levels + 1)}, index=truth.items
        )
    labels = pd.DataFrame(truth)
    if isinstance(truth, pd.DataFrame | pd.Series):
        labels = labels.iloc[_positions(tree, truth.index, "true labels")]
    if len(labels) != len(tree.items) or labels.isna().any(axis=None):
        raise InputError(f"Each of the tree's {len(tree.items):,} items needs a true label at every level.")
    if not 1 <= (labels.shape[1] if levels is None else levels) <= labels.shape[1]:
        raise InputError(f"The truth has {labels.shape[1]} levels, so levels={levels} cannot be used.")
    columns = [column for _, column in labels.items()][:levels]
    return float(np.mean([adjusted_rand_score(column, tree.cut(column.nunique())) for column in columns]))


def _positions(tree: Tree, ids: pd.Index, what: str) -> NDArray[np.intp]:
    """Where each of the tree's items stands among `ids`."""
    codes = codes_of(tree.items, ids)
    found = np.bincount(codes[codes >= 0], minlength=len(tree.items))
    if (found != 1).any():
        raise InputError(
            f"The {what} must name each item once, and do not for: {name_some(tree.items[found != 1])}."
        )
    return np.argsort(codes)[(codes < 0).sum() :]

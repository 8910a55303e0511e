"""The regrafted tree in which given groups are branches.

Revenue is a sum over pairs, and a pair within a branch meets within it. So the best such tree joins the best tree of
each group by the best tree over the groups, and each of those is found by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dcomp.models.hierarchy.gaps import Labels, Rows, members_of
from dcomp.models.hierarchy.kernels.merging import as_children, average_linkage
from dcomp.models.hierarchy.kernels.pairs import Ints, pair_count, row_starts
from dcomp.models.hierarchy.kernels.regraft import improve, node_sizes


def nested_merges(matrix: Ints, sizes: Ints, levels: Sequence[Labels]) -> Ints:
    """The children of each merge. Those between groups come last, so that a cut gives the groups.

    Args:
        matrix: the AddS matrix of the leaves.
        levels: each leaf's group, then each of those groups' own group, and so on.
    """
    if not levels or not levels[0].any():
        return _regrafted(matrix.copy, sizes, matrix)
    labels, members = levels[0], members_of(levels[0])
    inner = [_regrafted(lambda rows=rows: _among(matrix, len(sizes), rows), sizes[rows]) for rows in members]  # type: ignore[misc]
    top = nested_merges(_between(matrix, labels), np.bincount(labels, sizes).astype(np.int64), levels[1:])
    return in_order_of_size(joined(members, inner, top), sizes, len(top))


def joined(members: Sequence[Rows], inner: Sequence[Ints], top: Ints) -> Ints:
    """The merges within each set of leaves, and then those of `top`, whose leaves are the sets."""
    merges, roots, made = [], [], sum(map(len, members))
    for leaves, children in zip(members, inner, strict=True):
        nodes = np.concatenate([leaves, made + np.arange(len(leaves) - 1)])
        merges.append(nodes[children])
        roots.append(nodes[-1])
        made += len(leaves) - 1
    return np.concatenate([*merges, np.concatenate([roots, made + np.arange(len(top))])[top]])


def in_order_of_size(children: Ints, sizes: Ints, n_kept: int) -> Ints:
    """The last `n_kept` merges stay where they are."""
    n, keys = len(sizes), node_sizes(children, sizes)[len(sizes) :]
    keys[len(keys) - n_kept :] = sizes.sum()
    order = np.argsort(keys, kind="stable")
    renamed = np.arange(2 * n - 1)
    renamed[n + order] = np.arange(n, 2 * n - 1)
    return np.asarray(renamed[children[order]])


def _regrafted(make: Callable[[], Ints], sizes: Ints, matrix: Ints | None = None) -> Ints:
    """Average linkage uses up one matrix from `make`. The next is made after it, so that only one takes room."""
    if len(sizes) == 1:
        return np.zeros((0, 2), np.int64)
    children = as_children(average_linkage(make(), sizes))
    return improve(make() if matrix is None else matrix, children, sizes)[0]


def _among(matrix: Ints, n: int, rows: Rows) -> Ints:
    own, starts, own_starts = np.empty(pair_count(len(rows)), np.int64), row_starts(n), row_starts(len(rows))
    for at, row in enumerate(rows):
        own[own_starts[at] + at + 1 : own_starts[at] + len(rows)] = matrix[starts[row] + rows[at + 1 :]]
    return own


def _between(matrix: Ints, labels: Labels) -> Ints:
    n, count = len(labels), int(labels.max()) + 1
    sums = np.zeros((count, count), np.int64)
    for row, start in enumerate(row_starts(n)):
        np.add.at(sums[labels[row]], labels[row + 1 :], matrix[start + row + 1 : start + n])
    return np.asarray((sums + sums.T)[np.triu_indices(count, 1)])

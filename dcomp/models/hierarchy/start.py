"""The clusters that merging starts from: single items, or those that the user gives."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcomp.data.table.ids import canonical, codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.hierarchy.kernels.pairs import Codes, Ints
from dcomp.models.hierarchy.kernels.regraft import node_sizes
from dcomp.models.hierarchy.tree import Tree


class Start(NamedTuple):
    """Each item's cluster. Clusters are numbered in order of their smallest item."""

    items: pd.Index
    labels: Codes
    sizes: Ints

    @classmethod
    def of(cls, items: pd.Index, init: Any = None) -> Start:
        if len(items) < 2:
            raise InputError(f"A tree needs at least two items, and the source has {len(items)}.")
        groups = np.arange(len(items))
        if init is not None:
            codes, clusters = _memberships(items, init)
            groups[codes] = len(items) + clusters
        labels = pd.factorize(groups)[0].astype(np.int32)
        return cls(items, labels, np.bincount(labels))

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @property
    def firsts(self) -> Ints:
        """The code of each cluster's smallest item."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.labels), prepend=-1))

    def tree(self, children: Ints) -> Tree:
        """The tree over all items, given the children of each merge in a tree over the clusters.

        The items of an initial cluster are first paired off in id order, which keeps the tree shallow.
        """
        n = len(self.items)
        nodes = np.argsort(self.labels, kind="stable")
        owners, merges, made = self.labels[nodes], [], n
        while len(nodes) > self.n_clusters:
            rank = np.arange(len(nodes)) - np.searchsorted(owners, owners)
            right = np.flatnonzero(rank % 2)
            merges.append(np.column_stack([nodes[right - 1], nodes[right]]))
            nodes[right - 1] = made + np.arange(len(right))
            made += len(right)
            nodes, owners = np.delete(nodes, right), np.delete(owners, right)
        merges.append(np.concatenate([nodes, np.arange(made, 2 * n - 1)])[children])
        pairs = np.sort(np.concatenate(merges), axis=1)
        sizes = node_sizes(pairs, np.ones(n, np.int64))
        return Tree(np.column_stack([pairs, np.arange(1, n), sizes[n:]]), self.items)


def _memberships(items: pd.Index, init: Any) -> tuple[Codes, Ints]:
    """The code of each item named, and a number for its cluster."""
    if isinstance(init, Mapping | pd.Series):
        ids, names = (init.index, init) if isinstance(init, pd.Series) else (list(init), list(init.values()))
        if any(map(pd.api.types.is_list_like, names)):
            raise InputError("A mapping of initial clusters goes from each item to the name of one cluster.")
        # An item without a cluster starts alone.
        clusters = canonical(names).dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
    else:
        listed = isinstance(init, Iterable) and not isinstance(init, str | pd.DataFrame)
        groups: list[Any] = list(init) if listed else [None]
        if not all(map(pd.api.types.is_list_like, groups)):
            raise InputError(
                "Give initial clusters as lists of items, such as [[1, 2], [3, 4]], "
                "or as a Series or dict from item to cluster."
            )
        groups = [list(group) for group in groups]
        ids = [item for group in groups for item in group]
        clusters = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    codes = codes_of(items, ids)
    if (codes < 0).any():
        unknown = list(dict.fromkeys(str(ids[row]) for row in np.flatnonzero(codes < 0)))
        raise InputError(
            f"The initial clusters name items that the source does not have: {name_some(unknown)}. "
            f"Correct or remove them. The source's items look like this: {name_some(items, 3)}."
        )
    codes, clusters = codes[clusters >= 0], clusters[clusters >= 0]
    last = np.empty(len(items), np.int64)
    last[codes] = clusters
    if len(overlap := np.unique(codes[last[codes] != clusters])):
        raise InputError(
            f"The initial clusters overlap in these items: {name_some(items[overlap])}. "
            "Put each item in one cluster at most."
        )
    return codes, clusters

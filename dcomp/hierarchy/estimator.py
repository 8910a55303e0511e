"""The estimator for hierarchical clustering, and `regraft` for a given tree."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin

from dcomp.errors import InputError, name_some, warn
from dcomp.hierarchy.adds import adds_merges
from dcomp.hierarchy.limits import check_size
from dcomp.hierarchy.linkages import Asking, Merges, check_linkage
from dcomp.hierarchy.revenue import leaves_for, measure_tree
from dcomp.hierarchy.sources import as_quadruplets, budget_for, check_source, need_oracle
from dcomp.hierarchy.start import Start
from dcomp.hierarchy.tree import Tree, check_cluster_count
from dcomp.oracles.base import Oracle
from dcomp.table.comparisons import Comparisons
from dcomp.table.kinds import TRIPLE_KINDS

# How many times smaller than the mean the median cluster may be.
_LOPSIDED = 4


class Hierarchy(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A tree of items, from a table of answers of any kind or from an oracle.

    Args:
        linkage: "regraft" improves the AddS tree until no subtree has a better place. "adds" is from
            Perrot et al. (2020) and Mandal et al. (2023). "4al", "4kal", "4kal-active", "single" and
            "complete" are from Ghoshdastidar, Perrot and von Luxburg (2019); the last three choose
            their own questions.
        init: clusters to start from, which stay whole: lists of items, or a Series or dict from item
            to cluster. Items that it does not name start alone.
        n_clusters: also cut the tree into this many clusters, as `labels_`.
        n_landmarks, n_references: for "4kal-active". By default they follow from the budget.
        budget: for an oracle, the most questions to ask.
        random_state: the seed for choosing an oracle's questions. Nothing else is random.

    Attributes:
        tree_: the `Tree`.
        labels_: with `n_clusters`, each item's cluster, as a Series.
        revenue_: the tree's revenue on the answers used; None if the linkage chose its questions.
        n_rows_: the rows of the table; for an oracle, the questions put to it.
    """

    def __init__(
        self,
        linkage: str = "regraft",
        *,
        init: Any = None,
        n_clusters: int | None = None,
        n_landmarks: int | None = None,
        n_references: int | None = None,
        budget: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.linkage = linkage
        self.init = init
        self.n_clusters = n_clusters
        self.n_landmarks = n_landmarks
        self.n_references = n_references
        self.budget = budget
        self.random_state = random_state

    def fit(self, source: Comparisons | Oracle, y: None = None) -> Self:
        """Build the tree. `y` is ignored."""
        linkage = check_linkage(self.linkage)
        check_source(source)
        budget, start = budget_for(source, self.budget), Start.of(source.items, self.init)
        if self.n_clusters is not None:
            check_cluster_count(self.n_clusters, len(start.items))
        if self.linkage != "4kal-active" and (self.n_landmarks, self.n_references) != (None, None):
            raise InputError(f"Landmarks and references belong to 4kal-active, not to {self.linkage}.")
        self.revenue_: int | None = None
        if linkage.from_table and not (linkage.from_oracle and isinstance(source, Oracle)):
            check_size(start.n_clusters)
            self._fit_table(linkage.function(linkage.from_table), source, start, budget)
        else:
            check_size(start.n_clusters, here=True)
            asking = Asking(self.budget, self.n_landmarks, self.n_references, self.random_state)
            merges = linkage.function(str(linkage.from_oracle))(need_oracle(source), start, asking)
            self.tree_, self.n_rows_ = start.tree(merges.children), merges.rows
        self.__dict__.pop("labels_", None)
        if self.n_clusters is not None:
            self.labels_ = self.tree_.cut(self.n_clusters)
            if self.linkage == "regraft":
                _warn_if_lopsided(self.labels_)
        return self

    def fit_predict(self, source: Comparisons | Oracle, y: None = None) -> pd.Series:
        """Build the tree, and return each item's cluster."""
        if self.n_clusters is None:
            raise InputError("Set n_clusters to get labels, or call fit and then tree_.cut(k).")
        return self.fit(source).labels_

    def _fit_table(
        self, merges_of: Callable[..., Merges], source: Comparisons | Oracle, start: Start, budget: int | None
    ) -> None:
        quadruplets, asked = as_quadruplets(source, budget, self.random_state)
        children, rows, revenue = merges_of(quadruplets, start)
        self.tree_ = start.tree(children)
        # A linkage does not see the answers about pairs within an initial cluster.
        if revenue is None or start.n_clusters < len(start.items):
            fit = measure_tree(self.tree_, quadruplets)
            revenue, rows = fit.revenue, fit.rows
        self.revenue_, self.n_rows_ = revenue, asked
        if isinstance(source, Comparisons):
            # A filtered table would take another pass to count its own rows.
            self.n_rows_ = rows // 2 if source.kind in TRIPLE_KINDS else rows


def _warn_if_lopsided(labels: pd.Series) -> None:
    sizes = labels.value_counts()
    if sizes.median() * _LOPSIDED < sizes.mean():
        warn(
            f"Half of these clusters have at most {sizes.median():,.0f} of the {len(labels):,} items, because "
            "regraft splits outlying items off first. For even groups, try the linkage adds."
        )


def regraft(tree: Tree, answers: Comparisons) -> Tree:
    """Move subtrees until no move raises the tree's revenue on the answers. Revenue never falls.

    The result has its nodes in order of size. `Tree(linkage, items)` wraps a tree from SciPy.
    """
    leaves = leaves_for(tree, answers)
    if len(leaves) < len(tree.items):
        raise InputError(
            f"The tree has items that the answers do not: {name_some(tree.items.delete(leaves))}. "
            "Regrafting needs the same items in both."
        )
    start = Start.of(tree.items)
    check_size(start.n_clusters)
    given = np.ascontiguousarray(tree._children)
    return start.tree(adds_merges(answers.to_kind("quadruplet"), start, regraft=True, given=given).children)

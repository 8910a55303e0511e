"""The estimator for hierarchical clustering, and `regraft` for a given tree."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.hashing import seed_from
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import TRIPLE_KINDS
from dcomp.data.table.purposes import without_shared
from dcomp.errors import InputError, name_some, warn
from dcomp.migrations import Pickled
from dcomp.models.evidence.via import check_via
from dcomp.models.hierarchy.adds import adds_merges
from dcomp.models.hierarchy.building import Builder, Built
from dcomp.models.hierarchy.groups import Grouping, Groups, dimensions_for, is_lopsided, medoids
from dcomp.models.hierarchy.limits import check_resamples, check_size
from dcomp.models.hierarchy.linkages import Asking, Linkage, check_linkage
from dcomp.models.hierarchy.positions import contracted, no_positions, positions_in
from dcomp.models.hierarchy.revenue import leaves_for, measure_tree
from dcomp.models.hierarchy.sources import budget_for, check_source
from dcomp.models.hierarchy.start import Start
from dcomp.models.hierarchy.support import (
    Resampling,
    Support,
    check_resampling,
    support_by_answers,
    support_by_space,
)
from dcomp.models.hierarchy.tree import Tree, by_merge, check_cluster_count
from dcomp.models.space.estimator import Space, posterior_of
from dcomp.models.space.fitting import USUAL_PRIOR_WEIGHT

_ABOUT_GROUPS = ("labels_", "n_clusters_", "confidence_", "clusters_", "clusters_reason_")
# With `n_clusters="auto"`, the AddS matrix gives as many dimensions as this many groups use.
_GROUPS_EXPECTED = 30


class Hierarchy(Pickled, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A tree of items, and groups of them, from a table of answers of any kind, a `Space` or another oracle.

    Args:
        linkage: "regraft" improves the AddS tree until no subtree has a better place. "adds" is from
            Perrot et al. (2020) and Mandal et al. (2023). "4al", "4kal", "4kal-active", "single" and
            "complete" are from Ghoshdastidar, Perrot and von Luxburg (2019); the last three choose
            their own questions.
        init: clusters to start from, which stay whole: lists of items, or a Series or dict from item
            to cluster. Items that it does not name start alone.
        n_clusters: also find exactly this many groups, as `labels_`. "auto" chooses how many, which may be one.
        via: "answers" runs the linkage on the answers, and gives the tree's plain cut as groups. "space" fits
            a space, and runs on that. "auto" counts the answers of a dense table, and corrects a poor cut; it
            takes a sparse table through a space. The default is "auto" for "regraft", and otherwise "answers".
        n_resamples: how many bootstrap resamples measure the support of each branch. At most 10,000.
        resample_by: whether they draw "question"s or "rater"s.
        n_landmarks, n_references: for "4kal-active". By default they follow from the budget.
        budget: for an oracle, the most questions to ask.
        random_state: the seed for an oracle's questions, the space, the groups and the resamples.

    Attributes:
        tree_: the `Tree`.
        via_, via_reason_: the way that the fit went, "answers" or "space", and why.
        space_: the space that was given, or fitted for the tree. None if the answers were counted at once.
        labels_, n_clusters_: with `n_clusters`, each item's group as a Series, and the number of groups.
        confidence_: the probability of each item's own group. NaN if an oracle's questions were chosen.
        clusters_: each group's size, medoid and mean confidence.
        clusters_reason_: how the groups were found.
        support_: for each row of the linkage, how nearly the resamples' trees have that branch, from 0 to 1.
            None without resamples.
        strict_support_: the share of those trees that have exactly that branch.
        revenue_: the tree's revenue on the collected answers; None if the linkage chose its questions, or
            the source is a space.
        n_rows_: the rows of the table; for an oracle, the questions put to it; for a space, 0.
    """

    _public_name = "dcomp:Hierarchy"

    def __init__(
        self,
        linkage: str = "regraft",
        *,
        init: Any = None,
        n_clusters: int | str | None = None,
        via: str | None = None,
        n_resamples: int = 0,
        resample_by: str = "question",
        n_landmarks: int | None = None,
        n_references: int | None = None,
        budget: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.linkage = linkage
        self.init = init
        self.n_clusters = n_clusters
        self.via = via
        self.n_resamples = n_resamples
        self.resample_by = resample_by
        self.n_landmarks = n_landmarks
        self.n_references = n_references
        self.budget = budget
        self.random_state = random_state

    def fit(self, source: Comparisons | Oracle, y: None = None) -> Self:
        """Build the tree. `y` is ignored."""
        return self._fit(source, None)

    def _fit(self, source: Comparisons | Oracle, space: Space | None) -> Self:
        """`space` was fitted to the source already, and spares the fit of another."""
        linkage, seed = check_linkage(self.linkage), seed_from(self.random_state)
        check_source(source)
        source = without_shared(source) if isinstance(source, Comparisons) else source
        budget_for(source, self.budget)
        via, reason = self._via(source)
        start = Start.of(source.items, self.init)
        n_axes = self._check_clusters(len(start.items))
        if self.linkage != "4kal-active" and (self.n_landmarks, self.n_references) != (None, None):
            raise InputError(f"Landmarks and references belong to 4kal-active, not to {self.linkage}.")
        check_resamples(self.n_resamples)
        resampling = check_resampling(source, linkage, via, int(self.n_resamples), self.resample_by, seed)

        asking = Asking(self.budget, self.n_landmarks, self.n_references, self.random_state)
        # The libraries' threads would spin beside Dask's, and round their sums by their number.
        with threadpool_limits(1):
            built = Builder(linkage, start, asking, n_axes, seed, space).build(source, via, reason)
            tree = start.tree(built.merges.children)
            support = _support(built, start, linkage, resampling)
            for name in _ABOUT_GROUPS:
                self.__dict__.pop(name, None)
            labels = None if self.n_clusters is None else self._group(tree, built, start, via, seed, space)
        self.tree_ = tree._with(labels, support.forgiving if support else None)
        self.via_, self.via_reason_, self.space_ = *built.way, built.space
        self.support_ = self.tree_.support
        self.strict_support_ = by_merge(support.strict, "strict_support") if support else None
        self._measure(built, start, source)
        return self

    def fit_predict(self, source: Comparisons | Oracle, y: None = None) -> pd.Series:
        """Build the tree, and return each item's cluster."""
        if self.n_clusters is None:
            raise InputError("Set n_clusters to get labels, or call fit and then tree_.cut(k).")
        return self.fit(source).labels_

    def _via(self, source: Comparisons | Oracle) -> tuple[str, str]:
        if self.via is None:
            return (
                "auto" if self.linkage == "regraft" else "answers",
                f"{self.linkage} runs as it was published",
            )
        if check_via(self.via) == "answers" and isinstance(source, Space):
            raise InputError('A space holds no answers. Leave out `via="answers"`, or give the table.')
        return self.via, "that was asked for"

    def _check_clusters(self, n_items: int) -> int:
        """How many dimensions the groups will use."""
        if self.n_clusters is None:
            return 0
        if isinstance(self.n_clusters, str) and self.n_clusters == "auto":
            return dimensions_for(_GROUPS_EXPECTED)
        return dimensions_for(check_cluster_count(self.n_clusters, n_items))

    def _group(self, tree: Tree, built: Built, start: Start, via: str, seed: int, space: Space | None) -> Any:
        """Set the attributes about groups, and give each item's."""
        known, positions = built.positions is not None, built.positions or no_positions(start.n_clusters)
        grouping = Grouping(tree, start, positions, seed)
        count = self._count_groups(tree, built, start, seed, built.space or space)
        if via == "answers":
            groups = grouping.plain(count)
            if self.linkage == "regraft":
                _warn_if_lopsided(groups)
        else:
            groups = grouping.corrected(count, prefer_cut=built.way.name == "answers")

        labels, items = groups.labels, start.items
        confidence = grouping.confidence(labels) if known else np.full(len(items), np.nan)
        self.labels_ = pd.Series(labels, items, name="cluster", copy=True)
        self.confidence_ = pd.Series(confidence, items, name="confidence")
        self.n_clusters_, self.clusters_reason_ = count, groups.reason
        self.clusters_ = self.confidence_.groupby(self.labels_).agg(size="size", confidence="mean")
        by_item = positions_in(built.space) if built.space else positions.take(start.labels)
        self.clusters_.insert(1, "medoid", items[medoids(by_item, labels)] if by_item.n_components else None)
        return labels

    def _count_groups(self, tree: Tree, built: Built, start: Start, seed: int, space: Space | None) -> int:
        if self.n_clusters != "auto":
            return check_cluster_count(self.n_clusters, len(start.items))
        # The AddS matrix bends even one cloud into a curve, whose pieces would pass for groups.
        # Only the count comes from this space, so a search for its settings would not pay.
        if space is None and built.answers is not None:
            space = Space(similarity="distance", prior_weight=USUAL_PRIOR_WEIGHT, random_state=seed).fit(
                built.answers
            )
        if space is None:
            raise InputError(
                f"{self.linkage} asks too few questions to choose the number of groups. "
                'Give a number, or pass `via="space"`.'
            )
        return Grouping(tree, start, contracted(positions_in(space), start), seed).choose_count()

    def _measure(self, built: Built, start: Start, source: Comparisons | Oracle) -> None:
        _, rows, revenue = built.merges
        # A linkage does not see the answers about pairs within an initial cluster.
        if built.answers is not None and (revenue is None or start.n_clusters < len(start.items)):
            fit = measure_tree(self.tree_, built.answers)
            revenue, rows = fit.revenue, fit.rows
        self.revenue_, self.n_rows_ = None if built.answers is None else revenue, built.asked
        if isinstance(source, Comparisons):
            # A filtered table would take another pass to count its own rows.
            self.n_rows_ = rows // 2 if source.kind in TRIPLE_KINDS else rows


def _support(built: Built, start: Start, linkage: Linkage, resampling: Resampling) -> Support | None:
    """For the merges of the whole tree. Those inside initial clusters were imposed, and have none."""
    if not resampling.n_resamples or built.answers is None:
        return None
    children = built.merges.children
    if built.space is None:
        support = support_by_answers(children, built.answers, start, linkage, resampling)
    elif built.space.found_signal_:
        support = support_by_space(
            children, built.answers, posterior_of(built.space), start, linkage, resampling
        )
    else:
        support = Support.of_noise(len(children))
    imposed = len(start.items) - start.n_clusters
    return Support(*(np.pad(each, (imposed, 0), constant_values=np.nan) for each in support))


def _warn_if_lopsided(groups: Groups) -> None:
    if is_lopsided(groups.labels):
        warn(
            f"Half of these clusters have at most {np.median(np.bincount(groups.labels)):,.0f} of the "
            f"{len(groups.labels):,} items, because regraft splits outlying items off first. "
            'For better groups, leave out `via="answers"`.'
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

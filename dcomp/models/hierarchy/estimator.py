"""The estimator for hierarchical clustering, and `regraft` for a given tree."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from threadpoolctl import threadpool_limits

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.data.oracles.base import Oracle
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import triplets_per_answer
from dcomp.errors import InputError, name_some, warn
from dcomp.migrations import Pickled
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import Way, requested
from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.adds import adds_merges
from dcomp.models.hierarchy.building import Builder, Built
from dcomp.models.hierarchy.description import describe
from dcomp.models.hierarchy.groups import Request, is_lopsided
from dcomp.models.hierarchy.labelling import Previous, label_items
from dcomp.models.hierarchy.limits import check_resamples, check_size
from dcomp.models.hierarchy.linkages import Asking, Linkage, check_linkage
from dcomp.models.hierarchy.positions import contracted, dimensions_for, positions_in
from dcomp.models.hierarchy.revenue import leaves_for, measure_tree
from dcomp.models.hierarchy.sources import budget_for, checked_source
from dcomp.models.hierarchy.start import Start
from dcomp.models.hierarchy.support import (
    Resampling,
    Support,
    check_resampling,
    support_by_answers,
    support_by_space,
)
from dcomp.models.hierarchy.tree import Tree, by_merge, check_cluster_count
from dcomp.models.space.estimator import Space

_ABOUT_GROUPS = (
    "labels_",
    "n_clusters_",
    "confidence_",
    "clusters_",
    "clusters_reason_",
    "clusters_summary_",
    "moves_",
)


@plain_numbers
class Hierarchy(Pickled, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A tree of items, and groups of them, from a table of answers of any kind, a `Space` or another oracle.

    Args:
        linkage: "auto" finds groups of any shape, and then the tree that explains the answers best with each group
            as a branch. "regraft" improves the AddS tree until no subtree has a better place. "adds" is from
            Perrot et al. (2020) and Mandal et al. (2023). "4al", "4kal", "4kal-active", "single" and
            "complete" are from Ghoshdastidar, Perrot and von Luxburg (2019); the last three choose
            their own questions.
        init: clusters to start from, which stay whole: lists of items, or a Series or dict from item
            to cluster. Items that it does not name start alone.
        n_clusters: also give exactly this many groups, as `labels_`. "auto" gives as many as gaps part, which may
            be one.
        via: "answers" runs the linkage on the answers. "space" fits a space, and runs on that. "auto" counts the
            answers of a dense table, and takes a sparse one through a space. It is the default for the linkages
            "auto" and "regraft". The others go by the answers, and then give their tree's plain cut as groups.
        n_resamples: how many bootstrap resamples measure the support of each branch. At most 10,000.
        resample_by: whether they draw "question"s or "rater"s.
        n_landmarks, n_references: for "4kal-active". By default they follow from the budget.
        budget: for an oracle, the most questions to ask.
        random_state: the seed for an oracle's questions, the space, the groups and the resamples.

    Attributes:
        tree_: the `Tree`.
        via_, via_reason_: the way that the fit went, "answers" or "space", and why.
        space_: the space that the tree or the groups needed, given or fitted. None if counting was enough.
        labels_, n_clusters_: with `n_clusters`, each item's group as a Series, and the number of groups. An item
            that no answer connects to any group has -1.
        confidence_: the chance that each item stays with its group in another study like this one. NaN if an
            oracle's questions were chosen.
        clusters_: each group's size, medoid and mean confidence; `separate`, whether gaps part it from all others;
            and `nearest`, the group that it is least parted from.
        clusters_summary_, clusters_reason_: whether gaps part the groups, as a sentence, and how they were found.
        moves_: with `previous`, the items that changed group: previous, cluster and confidence. Otherwise None.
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
        linkage: str = defaults.LINKAGE,
        *,
        init: Any = None,
        n_clusters: int | str | None = None,
        via: str | None = None,
        n_resamples: int = 0,
        resample_by: str = defaults.RESAMPLE_BY,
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

    def fit(
        self,
        source: Comparisons | Evidence | Oracle,
        y: None = None,
        *,
        space: Space | None = None,
        previous: Hierarchy | Tree | Previous | None = None,
    ) -> Self:
        """Build the tree. `y` is ignored.

        Args:
            space: the table's fitted space, which serves wherever one would be fitted. It must have all the
                table's items. Revenue, support and warnings rest on the table, whatever the space was fitted to.
            previous: an earlier fit, or its tree. Its groups keep their numbers, and change only on clear
                evidence. A space that has to be fitted starts from the earlier one, and keeps its axes.
        """
        linkage, seed = check_linkage(self.linkage), seed_from(self.random_state)
        source = checked_source(source, space)
        budget_for(source, self.budget)
        asked = requested(self.via, published=None if self.linkage in ("auto", "regraft") else self.linkage)
        if self.via == "answers" and isinstance(source, Space):
            raise InputError('A space holds no answers. Leave out `via="answers"`, or give the table.')
        start = Start.of(source.items, self.init)
        count = (
            None
            if self.n_clusters is None or self._chooses_count
            else check_cluster_count(self.n_clusters, len(start.items))
        )
        earlier = _previous(previous)
        request = Request(count, seed, earlier and earlier.to_hold(start), firm_only=self.n_clusters is None)
        if (
            earlier
            and earlier.space
            and isinstance(source, Evidence)
            and not (source.has_space or source.earlier)
        ):
            source = Evidence(source.table, earlier=earlier.space)
        # Another linkage takes the number of groups from a space, and needs the matrix only to judge a plain cut.
        by_matrix = linkage.keeps_groups or count or (self._chooses_count and asked.name == "answers")
        n_axes, kept = dimensions_for(count) if by_matrix else 0, request if linkage.keeps_groups else None
        if self.linkage != "4kal-active" and (self.n_landmarks, self.n_references) != (None, None):
            raise InputError(f"Landmarks and references belong to 4kal-active, not to {self.linkage}.")
        check_resamples(self.n_resamples)
        resampling = check_resampling(
            source, linkage, asked.name, int(self.n_resamples), self.resample_by, seed
        )

        asking = Asking(self.budget, self.n_landmarks, self.n_references, self.random_state)
        # The libraries' threads would spin beside Dask's, and round their sums by their number.
        with threadpool_limits(1):
            built = Builder(linkage, start, asking, n_axes, seed, kept, self._chooses_count).build(
                source, asked
            )
            tree = start.tree(built.merges.children)
            support = _support(built, start, linkage, resampling, kept)
            for name in _ABOUT_GROUPS:
                self.__dict__.pop(name, None)
            labels = (
                None if self.n_clusters is None else self._group(tree, built, start, asked, request, earlier)
            )
        self.tree_ = tree._with(labels, support.forgiving if support else None)
        self.via_, self.via_reason_, self.space_ = *built.way, self._space_used(source, built, seed)
        self.support_ = self.tree_.support
        self.strict_support_ = by_merge(support.strict, "strict_support") if support else None
        self._measure(built, start, source)
        return self

    def fit_predict(
        self,
        source: Comparisons | Evidence | Oracle,
        y: None = None,
        *,
        space: Space | None = None,
        previous: Hierarchy | Tree | Previous | None = None,
    ) -> pd.Series:
        """Build the tree, and return each item's cluster."""
        if self.n_clusters is None:
            raise InputError("Set n_clusters to get labels, or call fit and then tree_.cut(k).")
        return self.fit(source, space=space, previous=previous).labels_

    @property
    def _chooses_count(self) -> bool:
        return isinstance(self.n_clusters, str) and self.n_clusters == "auto"

    def _space_used(self, source: Evidence | Oracle, built: Built, seed: int) -> Space | None:
        if isinstance(source, Space):
            return source
        if built.grouped_in is not None:
            return built.grouped_in.space(seed)
        needed = built.posterior is not None or (self._chooses_count and built.groups is None)
        return built.evidence.space(seed) if built.evidence and needed else None

    def _group(
        self, tree: Tree, built: Built, start: Start, asked: Way, request: Request, earlier: Previous | None
    ) -> Any:
        """Set the attributes about groups, and give each item's."""
        posterior, in_space = (
            built.grouped_in.posterior(request.seed) if built.grouped_in else built.posterior,
            None,
        )
        if request.count is None and built.groups is None:
            posterior = posterior or (built.evidence.posterior(request.seed) if built.evidence else None)
            if posterior is None:
                raise InputError(
                    f"{self.linkage} asks too few questions to choose the number of groups. "
                    'Give a number, or pass `via="space"`.'
                )
            in_space = contracted(positions_in(posterior), start)
        labels, reason, positions, routes = label_items(
            tree, built, start, request, in_space, asked.name == "answers"
        )
        if self.linkage == "regraft" and asked.name == "answers":
            _warn_if_lopsided(labels)
        labels = earlier.renumbered(labels, start.items) if earlier else labels
        by_item = positions_in(posterior) if posterior and start.n_clusters < len(start.items) else None
        # The AddS matrix's own positions have shallow gaps where the items have none.
        enough = 0.0 if posterior else tuning.NEW_GAP
        found = describe(positions, start, labels, request.seed, routes, by_item, enough)
        self.labels_ = pd.Series(labels, start.items, name="cluster", copy=True)
        self.confidence_ = pd.Series(found.confidence, start.items, name="confidence")
        self.clusters_, self.n_clusters_ = found.clusters, len(found.clusters)
        self.clusters_summary_, self.clusters_reason_ = found.summary, reason
        self.moves_ = earlier.moves(self.labels_, self.confidence_) if earlier else None
        return labels

    def _measure(self, built: Built, start: Start, source: Evidence | Oracle) -> None:
        _, rows, revenue = built.merges
        # A linkage does not see the answers about pairs within an initial cluster.
        if built.evidence is not None and (
            revenue is None or built.capped is not None or start.n_clusters < len(start.items)
        ):
            fit = measure_tree(self.tree_, built.evidence.answers)
            revenue, rows = fit.revenue, fit.rows
        self.revenue_, self.n_rows_ = None if built.evidence is None else revenue, built.asked
        if isinstance(source, Evidence):
            # A filtered table would take another pass to count its own rows.
            self.n_rows_ = rows // triplets_per_answer(source.answers.kind)


def _previous(given: Hierarchy | Tree | Previous | None) -> Previous | None:
    if given is None or isinstance(given, Previous):
        return given
    if isinstance(given, Tree):
        return Previous(given.labels)
    if not isinstance(given, Hierarchy):
        raise InputError(f"`previous=` is a fitted Hierarchy or its Tree, not {type(given).__name__}.")
    if not hasattr(given, "tree_"):
        raise InputError("The `previous=` Hierarchy is not fitted yet.")
    return Previous(getattr(given, "labels_", None), getattr(given, "space_", None))


def _support(
    built: Built, start: Start, linkage: Linkage, resampling: Resampling, request: Request | None
) -> Support | None:
    """For the merges of the whole tree. Those inside initial clusters were imposed, and have none."""
    if not resampling.n_resamples or built.evidence is None:
        return None
    children, answers = built.merges.children, built.evidence.answers
    # A resample is another study, which knows no earlier groups.
    request = request and built.groups and Request(request.count, request.seed, routes=built.groups.routes)
    if built.posterior is None:
        answers = answers if built.capped is None else built.capped
        support = support_by_answers(children, answers, start, linkage, resampling, request, built.grouped_in)
    elif built.posterior.found_signal:
        support = support_by_space(children, answers, built.posterior, start, linkage, resampling, request)
    else:
        support = Support.of_noise(len(children))
    imposed = len(start.items) - start.n_clusters
    return Support(*(np.pad(each, (imposed, 0), constant_values=np.nan) for each in support))


def _warn_if_lopsided(labels: Any) -> None:
    if is_lopsided(labels):
        warn(
            f"Half of these clusters have at most {np.median(np.bincount(labels)):,.0f} of the "
            f"{len(labels):,} items, because regraft splits outlying items off first. "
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
    quadruplets = Evidence(answers).answers.to_kind("quadruplet")
    return start.tree(adds_merges(quadruplets, start, regraft=True, given=given).children)

"""The page's tree and groups."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.fronts.reporting.request import Request
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import NothingFoundError
from dcomp.models.hierarchy.description import described, summary_of
from dcomp.models.hierarchy.estimator import Hierarchy
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import Space, posterior_of

# Up to so many items and rows, a report takes so many resamples. Each costs a fit and a tree.
_RESAMPLES = ((1000, 2**18, 20), (5000, 2**20, 10))


class ShownGroups(NamedTuple):
    """Each item's group (-1 for none) and its confidence, and each group's medoid. Without a space, only the first.

    Attributes:
        gaps: by group, whether it is `separate`, and the group that is `nearest`.
        summary: whether gaps part the groups, as a sentence.
    """

    labels: NDArray[np.int64]
    confidence: NDArray[np.float64]
    medoids: dict[int, int]
    gaps: pd.DataFrame | None = None
    summary: str = "Whether gaps part these groups was not tested."

    @property
    def sizes(self) -> pd.Series:
        """By label, from the largest group."""
        sizes = pd.Series(np.bincount(self.labels[self.labels >= 0]))
        return sizes[sizes > 0].sort_values(ascending=False, kind="stable")


class Structure(NamedTuple):
    """`via` is "answers" or "space", or None for the caller's own tree, whose resamples are not known."""

    tree: Tree
    via: str | None
    n_resamples: int
    groups: ShownGroups | None


def default_resamples(n_items: int, n_rows: int) -> int:
    return next((count for items, rows, count in _RESAMPLES if n_items <= items and n_rows <= rows), 0)


def find_structure(
    evidence: Evidence, request: Request, space: Space | None, has_signal: bool
) -> Structure | None:
    """`space` is the evidence's, if that found a signal."""
    if request.tree is not None:
        groups = _groups_beside(request.tree, evidence.items, space) if has_signal else None
        return Structure(request.tree, None, 0, groups)
    if not (has_signal and evidence.has_space):
        return None
    n_resamples = request.n_resamples
    if n_resamples is None:
        n_resamples = default_resamples(len(evidence.items), evidence.table.n_rows)
    logging.getLogger("dcomp").info("Building the tree.")
    try:
        model = Hierarchy(n_clusters="auto" if space else None, n_resamples=n_resamples).fit(evidence)
    except NothingFoundError:  # The answers were too few to count, too.
        return None
    return Structure(model.tree_, model.via_, n_resamples, space and _groups_of(model))


def _groups_of(model: Hierarchy) -> ShownGroups:
    return _shown(model.labels_.to_numpy(), model.confidence_.to_numpy(), model.clusters_, model.tree_.items)


def _shown(
    labels: NDArray[np.int64], confidence: NDArray[np.float64], clusters: pd.DataFrame, items: pd.Index
) -> ShownGroups:
    found = zip(clusters.index, items.get_indexer(clusters["medoid"]), strict=True)
    medoids = {int(label): int(code) for label, code in found if code >= 0}
    return ShownGroups(labels, confidence, medoids, clusters[["separate", "nearest"]], summary_of(clusters))


def _groups_beside(tree: Tree, items: pd.Index, space: Space | None) -> ShownGroups | None:
    """A given tree's own groups, or else those of the space."""
    if tree.labels is None:
        return space and _groups_of(Hierarchy(n_clusters="auto").fit(space))
    labels = tree.labels.reindex(items, fill_value=-1).to_numpy()
    if space is None or labels.max() < 0:
        return ShownGroups(labels, np.full(len(items), np.nan), {})
    return _shown(labels, *described(posterior_of(space), labels), items)

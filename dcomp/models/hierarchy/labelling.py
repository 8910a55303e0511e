"""From a tree and its positions to each item's group, and from earlier groups to their numbers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.hierarchy.building import Built
from dcomp.models.hierarchy.gaps import Labels, numbered
from dcomp.models.hierarchy.groups import Groups, Request, Routes, find_groups, is_lopsided, misses_groups
from dcomp.models.hierarchy.holding import renumbered
from dcomp.models.hierarchy.start import Start
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import Space
from dcomp.models.space.posterior import Posterior


class Previous(NamedTuple):
    """An earlier result's groups and space, if it has any. Without `holds`, the groups only lend their numbers."""

    labels: pd.Series | None
    space: Space | None = None
    holds: bool = True

    def to_hold(self, start: Start) -> Labels | None:
        """The earlier group of each initial cluster."""
        if self.labels is None or not self.holds:
            return None
        if (codes_of(self.labels.index, start.items) < 0).all():
            raise InputError(
                f"`previous=` has none of these items. Its own are {name_some(self.labels.index, 3)}, and these "
                f"are {name_some(start.items, 3)}."
            )
        return self._of(start.items)[start.firsts]

    def renumbered(self, labels: Labels, items: pd.Index) -> Labels:
        if self.labels is None:
            return labels
        return renumbered(labels, self._of(items), int(self.labels.max()) + 1)

    def moves(self, labels: pd.Series, confidence: pd.Series) -> pd.DataFrame | None:
        """A new item has not moved."""
        if self.labels is None:
            return None
        frame = pd.DataFrame(
            {"previous": self._of(labels.index), "cluster": labels, "confidence": confidence}
        )
        is_known = codes_of(self.labels.index, labels.index) >= 0
        return frame[is_known & (frame["previous"] != labels)].rename_axis("item")

    def _of(self, items: pd.Index) -> Labels:
        assert self.labels is not None
        return np.asarray(np.append(self.labels.to_numpy(), -1)[codes_of(self.labels.index, items)])


class Labelled(NamedTuple):
    """Each item's group, a clause on how they were found, and the positions and routes by which to judge them."""

    labels: Labels
    reason: str
    positions: Posterior | None
    routes: Routes | None = None


def label_items(
    tree: Tree, built: Built, start: Start, request: Request, in_space: Posterior | None, plain: bool
) -> Labelled:
    """The groups that the tree keeps. For another linkage, its cut if that is `plain` or good, and else fitted ones.

    Args:
        in_space: for such a linkage, the positions that choose the number of groups, if none is given.
    """
    positions, groups = in_space or built.positions, built.groups

    def cut(count: int) -> Labelled:
        return Labelled(tree.cut(count).to_numpy(), "they are the tree's cut", built.positions or positions)

    if groups is None and positions is not None and (request.count is None or not plain):
        given = (Shared(each, "positions").node() for each in (positions, start.sizes, request))
        groups = compute(task("find-groups", find_groups, *given), "Finding groups")
    if groups is None or not groups.fitted or (plain and built.groups is None):
        return cut(request.count or _count(groups))
    assert positions is not None
    counted = built.way.name == "answers" and not (in_space or built.grouped_in)
    reason = f"they were fitted to the items' {'similarities' if counted else 'coordinates'}"
    if groups.held:
        reason = "they go on from the earlier ones"
    elif groups.sliced and not groups.routes:
        reason = "they are the tree's cut"
    elif counted and built.groups is None and not np.ptp(groups.parts):
        kept = cut(_count(groups))
        if np.array_equal(own := numbered(kept.labels[start.firsts]), groups.labels):
            return kept._replace(routes=groups.routes)
        if is_lopsided(kept.labels):
            reason = f"the tree's cut is lopsided, so {reason}"
        elif misses_groups(positions, start.sizes, own, groups.labels):
            reason = f"the tree's cut misses clear groups, so {reason}"
        else:
            return kept
    return Labelled(groups.labels[start.labels], reason, positions, groups.routes)


def _count(groups: Groups | None) -> int:
    assert groups is not None
    return int(groups.labels.max()) + 1

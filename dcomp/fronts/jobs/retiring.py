"""Taking retired items out of results that were computed with them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import after
from dcomp.data.table.ids import canonical, positions_in
from dcomp.data.table.selection.filtering import with_items
from dcomp.data.table.selection.matching import Mask
from dcomp.errors import InputError

if TYPE_CHECKING:
    from dcomp.models.hierarchy.estimator import Hierarchy
    from dcomp.models.space.estimator import Space


def is_active(ids: Any, retired: Sequence[str]) -> Mask:
    if not (retired and len(ids)):
        return np.ones(len(ids), bool)
    return np.asarray(positions_in(canonical(list(retired)), canonical(pd.Index(ids))) < 0)


def active_rows(frame: pd.DataFrame, retired: Sequence[str]) -> pd.DataFrame:
    """The frame has "item" as a column, or in its index."""
    ids = frame["item"] if "item" in frame else frame.index.get_level_values("item")
    return frame[is_active(ids, retired)]


def without_items(table: Comparisons, retired: Sequence[str]) -> Comparisons:
    """The table without these items, and without the rows that have one."""
    active = is_active(table.items, retired)
    if active.all():
        return table
    return with_items(rows_among(table, active), active)


def rows_among(table: Comparisons, items: Mask) -> Comparisons:
    """The rows that have only these items."""
    return after(table, _among, inputs=[Shared(items, "ids")])


def _among(block: Block, active: Mask) -> Block:
    return block.take(np.logical_and.reduce([active[column] for column in block.codes]))


def active_neighbors(
    space: "Space", found: pd.DataFrame, retired: Sequence[str], top: int, min_answers: int | None
) -> pd.DataFrame:
    """`found` is from `Space.similar`. Items that had a retired neighbor get the next one in its place."""
    found = active_rows(found, retired)
    order, parts, asked = pd.Index(found["item"].unique()), [], top
    while True:
        active = found[is_active(found["neighbor"], retired)]
        sizes = found.groupby("item").size()
        short = sizes.index[
            (sizes == asked) & (active.groupby("item").size().reindex(sizes.index, fill_value=0) < top)
        ]
        parts.append(active[~active["item"].isin(short)])
        if not len(short):
            break
        asked *= 2
        found = space.similar(short, asked, min_answers=min_answers)
    result = ranked_again(pd.concat(parts), "item", top)
    return result.iloc[np.argsort(order.get_indexer(result["item"]), kind="stable")].reset_index(drop=True)


def ranked_again(frame: pd.DataFrame, by: str, top: int) -> pd.DataFrame:
    """The first `top` rows for each value of `by`, with ranks that have no gaps."""
    frame = frame.assign(rank=frame.groupby(by).cumcount().to_numpy() + 1)
    return frame[frame["rank"] <= top]


def prune(model: "Hierarchy", retired: Sequence[str]) -> None:
    """Take the items out of the tree and its groups. A group's surest member stands in for a retired medoid."""
    from dcomp.fronts.reporting.content import pruned
    from dcomp.models.hierarchy.description import summary_of

    tree, active = model.tree_, is_active(model.tree_.items, retired)
    if active.sum() < 2:
        raise InputError("A tree needs two items, and `retire=` leaves fewer.")
    smaller, labels = pruned(tree, active), None
    if model.strict_support_ is not None:
        model.strict_support_ = pruned(tree._with(None, model.strict_support_.to_numpy()), active).support
        model.strict_support_ = model.strict_support_.rename("strict_support")  # type: ignore[union-attr]
    if model.n_clusters is not None:
        model.labels_, model.confidence_ = model.labels_[active], model.confidence_[active]
        labels, grouped = model.labels_.to_numpy(), model.labels_[model.labels_ >= 0]
        left = model.confidence_.groupby(grouped).agg(size="size", confidence="mean")
        clusters = model.clusters_.loc[left.index.astype(int)].assign(
            size=left["size"], confidence=left["confidence"]
        )
        if clusters["medoid"].notna().all():
            surest = model.confidence_.fillna(0).groupby(grouped).idxmax()
            clusters["medoid"] = np.where(is_active(clusters["medoid"], retired), clusters["medoid"], surest)
        clusters["nearest"] = clusters["nearest"].where(clusters["nearest"].isin(clusters.index), -1)
        model.clusters_, model.n_clusters_, model.clusters_summary_ = (
            clusters,
            len(clusters),
            summary_of(clusters),
        )
        if model.moves_ is not None:
            model.moves_ = active_rows(model.moves_, retired)
    model.tree_ = smaller._with(labels, None if smaller.support is None else smaller.support.to_numpy())
    model.support_ = model.tree_.support

"""Items' scores as tables with the user's ids and labels, and which of their reasons were collected answers."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.ids import codes_of
from dcomp.data.table.questions import combined
from dcomp.models.boosting.prediction import TOP_LABEL, ItemScores, MergedClassifiers, ReasonsWanted
from dcomp.models.boosting.scores import top_labels


def _named(classes: pd.Index, columns: NDArray[np.intp]) -> pd.api.extensions.ExtensionArray:
    """The labels of these columns, missing for -1, in a type that keeps whole numbers whole."""
    if classes.inferred_type.startswith("mixed"):
        classes = classes.astype(str)  # a column of a file has one type
    return pd.Series(classes).convert_dtypes().array.take(columns, allow_fill=True)


def score_table(scored: ItemScores, items: pd.Index, classes: pd.Index) -> pd.DataFrame:
    scores = np.where(scored.n_voting[:, None] > 0, scored.scores, np.nan)
    return pd.DataFrame(scores, index=items, columns=classes)


def best_labels(scored: ItemScores, items: pd.Index, classes: pd.Index) -> pd.Series:
    columns = top_labels(scored.scores, 1)[:, 0]
    if (columns >= 0).all():
        return pd.Series(classes[columns], index=items, name="label")
    # With None, unlike with pandas' own missing value, `predicted == truth` counts an unknown as wrong.
    return pd.Series(np.array([*classes, None], object)[columns], index=items, name="label", dtype=object)


def positive_labels(scored: ItemScores, items: pd.Index, classes: pd.Index) -> pd.Series:
    names = np.array(classes.tolist(), object)
    ranked = top_labels(scored.scores, len(classes))
    chosen = [
        names[order[scores[order] > 0]].tolist() if order[0] >= 0 else None
        for scores, order in zip(scored.scores, ranked, strict=True)
    ]
    return pd.Series(chosen, index=items, name="label", dtype=object)


def ranking_table(
    scored: ItemScores,
    items: pd.Index,
    classes: pd.Index,
    top: int,
    probabilities: NDArray[np.float64] | None,
) -> pd.DataFrame:
    ranked = top_labels(scored.scores, top)
    row, position = np.nonzero((ranked >= 0) | (np.arange(ranked.shape[1]) == 0))
    column = ranked[row, position]
    frame = pd.DataFrame(
        {
            "item": items[row],
            "position": position + 1,
            "label": _named(classes, column),
            "score": np.where(column >= 0, scored.scores[row, column], np.nan),
            "votes": scored.n_voting[row],
        }
    )
    return frame if probabilities is None else frame.assign(probability=probabilities[row, column])


def reason_table(
    scored: ItemScores,
    items: pd.Index,
    classes: pd.Index,
    classifiers: MergedClassifiers,
    references: pd.Index,
    reasons: ReasonsWanted,
) -> pd.DataFrame:
    columns = np.full(len(items), reasons.label)
    if reasons.label == TOP_LABEL:
        columns = top_labels(scored.scores, 1)[:, 0]
    row, rank = np.nonzero((scored.weights != 0) & (columns >= 0)[:, None])
    sides = scored.sides[row, rank]
    return pd.DataFrame(
        {
            "item": items[row],
            "label": _named(classes, columns[row]),
            "near": references[classifiers.pairs.ravel()[sides]],
            "far": references[classifiers.pairs.ravel()[sides ^ 1]],
            "weight": scored.weights[row, rank],
        }
    )


def is_collected(answers: Comparisons, triplets: pd.DataFrame) -> NDArray[np.bool_]:
    """For rows of item, near and far: whether most votes of the table on that question say so."""
    item, near, far = (codes_of(answers.items, triplets[name]) for name in ("item", "near", "far"))
    if not len(item):
        return np.zeros(0, bool)
    wanted, rows = np.unique(_keys(item, near, far), return_inverse=True)
    parts = map_blocks(answers.to_kind("triplet"), "find-reasons", _leads, Shared(wanted, "wanted").node())
    leads = compute(tree_reduce("sum-reasons", sum, parts), "Looking for the comparisons")
    return np.asarray(np.sign(leads[rows]) == np.where(near < far, 1, -1))


def _keys(anchor: NDArray[np.int32], near: NDArray[np.int32], far: NDArray[np.int32]) -> NDArray[np.uint64]:
    return combined(np.zeros(len(anchor), np.uint64), anchor, np.minimum(near, far), np.maximum(near, far))


def _leads(block: Block, wanted: NDArray[np.uint64]) -> NDArray[np.float64]:
    """For each wanted question, the votes for the lower code less those for the higher."""
    anchor, near, far = block.codes
    at = pd.Index(wanted).get_indexer(pd.Index(_keys(anchor, near, far)))
    found = at >= 0
    signed = np.where(near < far, block.votes, -block.votes)
    return np.asarray(np.bincount(at[found], signed[found], len(wanted)), float)

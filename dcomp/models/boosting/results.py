"""Items' scores as tables with the user's ids and labels."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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

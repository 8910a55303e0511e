"""How well predicted labels match true ones.

Each measure is a mean over the predicted items that have a true label. An unknown item scores zero.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.errors import InputError, check_count, name_some
from dcomp.models.boosting.class_labels import Labels, one_per_row
from dcomp.models.boosting.scores import top_labels


def accuracy(truth: Labels, predicted: Labels) -> float:
    """The share of items whose predicted label is one of theirs, or whose predicted list is exactly theirs."""
    predicted = predicted if isinstance(predicted, pd.Series) else pd.Series(predicted, dtype=object)
    hits, n_true, n_guessed = _matches(truth, predicted.index, one_per_row(predicted))
    if any(pd.api.types.is_list_like(guess) for guess in predicted) or n_guessed.max() > 1:
        return float(np.mean((hits == n_true) & (hits == n_guessed)))
    return float(np.mean(hits))


@plain_numbers
def precision_at_k(truth: Labels, scores: pd.DataFrame, k: int = 1) -> float:
    """The mean share of an item's k top labels that are true.

    `scores` comes from `decision_function` or `predict_top`, or is the table that `dcomp predict` writes.
    """
    hits, _, _ = _matches(truth, *_top(scores, k))
    return float(np.mean(hits / k))


@plain_numbers
def recall_at_k(truth: Labels, scores: pd.DataFrame, k: int = 5) -> float:
    """The mean share of an item's true labels that are among its k top ones. `scores` as for `precision_at_k`."""
    hits, n_true, _ = _matches(truth, *_top(scores, k))
    return float(np.mean(hits / n_true))


def label_quality(
    truth: Labels, scores: pd.DataFrame, training: Labels, *, ranking: bool = False
) -> pd.DataFrame:
    """The usual measures of `decision_function`'s scores, beside always giving the commonest training labels.

    They are precision@1 and recall@5 with `ranking` or where an item has several labels, else accuracy.
    """
    rows = one_per_row(truth)
    commonest = one_per_row(training).value_counts().reindex(scores.columns, fill_value=0)
    guesses = {"model": scores, "commonest labels": pd.DataFrame(dict(commonest), index=scores.index)}
    measures = {"accuracy": precision_at_k}
    if ranking or rows.index.has_duplicates or one_per_row(training).index.has_duplicates:
        measures = {"precision@1": precision_at_k, "recall@5": recall_at_k}
    return pd.DataFrame(
        {
            who: {name: measure(rows, guess) for name, measure in measures.items()}
            for who, guess in guesses.items()
        }
    )


def _top(scores: pd.DataFrame, k: int) -> tuple[pd.Index, pd.Series]:
    """The scored items, and a row for each of their top labels."""
    check_count("k", k)
    if not isinstance(scores, pd.DataFrame):
        raise InputError(
            "Ranking labels takes their scores: pass the result of decision_function or predict_top."
        )
    if {"item", "position", "label"} <= set(scores.columns):
        if (depth := scores["position"].max()) < min(k, scores["label"].nunique()):
            raise InputError(
                f"The table holds {depth} labels for each item, not {k}. Predict with a top of {k}."
            )
        return pd.Index(scores["item"]), one_per_row(
            scores[scores["position"] <= k].set_index("item")["label"]
        )
    ranked = top_labels(scores.to_numpy(np.float64), k)
    row, position = np.nonzero(ranked >= 0)
    return scores.index, one_per_row(
        pd.Series(scores.columns[ranked[row, position]], index=scores.index[row])
    )


def _matches(truth: Labels, predicted: pd.Index, guesses: pd.Series) -> list[NDArray[np.intp]]:
    """For each predicted item with a true label: how many guesses are right, true labels, and guesses."""
    rows, items = one_per_row(truth), sorted_index(predicted)
    true, guessed = (
        # As text, because a file's labels are text as soon as one of them is.
        {
            (code, str(label))
            for code, label in zip(codes_of(items, side.index), side, strict=True)
            if code >= 0
        }
        for side in (rows, guesses)
    )
    if not true:
        raise InputError(
            f"None of the predicted items ({name_some(items)}) is among the labelled ones "
            f"({name_some(rows.index.unique())}). Use the same ids in both."
        )
    counts = [
        np.bincount([code for code, _ in side], minlength=len(items))
        for side in (true & guessed, true, guessed)
    ]
    return [count[counts[1] > 0] for count in counts]

import numpy as np
import pandas as pd
import pytest

from dcomp.errors import InputError
from dcomp.metrics import accuracy, precision_at_k, recall_at_k
from dcomp.models.metrics.classification import label_quality

TRUTH = {1: ["a", "b"], 2: "c", 3: "a", 4: ["b", "never seen"], 9: "a"}
SCORES = pd.DataFrame(
    [[3, 1, 2], [1, 3, 2], [np.nan] * 3, [1, 3, 2], [3, 2, 1]], index=[1, 2, 3, 4, 5], columns=["a", "b", "c"]
)


def test_by_hand():
    # Item 3 is unknown, 5 has no true label, and 9 was not predicted.
    assert precision_at_k(TRUTH, SCORES) == (1 + 0 + 0 + 1) / 4
    assert precision_at_k(TRUTH, SCORES, 2) == (0.5 + 0.5 + 0 + 0.5) / 4
    assert recall_at_k(TRUTH, SCORES, 1) == (0.5 + 0 + 0 + 0.5) / 4
    assert recall_at_k(TRUTH, SCORES) == (1 + 1 + 0 + 0.5) / 4
    assert accuracy(TRUTH, {1: "b", "2": "a", 3: None, 5: "a"}) == 1 / 3
    assert accuracy(TRUTH, {1: ["b", "a"], 2: ["c", "a"], 3: [], 4: ["b"]}) == 1 / 4


def test_a_table_of_predictions_counts_like_its_scores():
    table = pd.DataFrame(
        {"item": [1, 1, 2, 2, 3], "position": [1, 2, 1, 2, 1], "label": ["a", "c", "b", "c", None]}
    )
    for k in (1, 2):
        assert recall_at_k(TRUTH, table, k) == recall_at_k(TRUTH, SCORES[:3], k)
    with pytest.raises(InputError, match="holds 2 labels"):
        recall_at_k(TRUTH, table.assign(label=["a", "c", "b", "d", None]), 3)


def test_quality_beside_the_commonest_labels():
    quality = label_quality({1: "a", 2: "c", 4: "b"}, SCORES, {6: "c", 7: "c", 8: "a"})
    assert quality.to_dict() == {"model": {"accuracy": 2 / 3}, "commonest labels": {"accuracy": 1 / 3}}
    assert label_quality(TRUTH, SCORES, {6: "c"}).index.tolist() == ["precision@1", "recall@5"]


def test_bad_arguments():
    with pytest.raises(InputError, match="None of the predicted items"):
        accuracy({"x": "a"}, {1: "a"})
    with pytest.raises(InputError, match="k must be"):
        precision_at_k(TRUTH, SCORES, 0)
    with pytest.raises(InputError, match="decision_function"):
        recall_at_k(TRUTH, SCORES["a"])

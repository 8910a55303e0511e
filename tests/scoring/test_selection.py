import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.base.statistics.intervals import trials_behind, wilson
from dcomp.models.scoring.selection import score_columns


def scores_from(name, **items):
    """Each item has its votes won, its votes, and its distinct questions."""
    hits, votes, questions = np.array(list(items.values())).T
    return pd.DataFrame(score_columns(name, hits, votes, questions.astype(float)), index=list(items))


@pytest.fixture
def scores():
    return scores_from(
        "central",
        lucky=(1, 1, 1),
        repeated=(200, 200, 2),
        best=(80, 100, 100),
        close=(75, 100, 100),
        plain=(40, 100, 100),
        odd=(5, 100, 100),
        unlucky=(0, 1, 1),
        unseen=(0, 0, 0),
    )


def test_thin_evidence_makes_neither_a_medoid_nor_an_outlier(scores):
    assert dcomp.medoid(scores) == "best"
    assert list(dcomp.most_central(scores, 9).index) == ["best", "close", "plain", "odd"]
    assert list(dcomp.outliers(scores, 2).index) == ["odd", "plain"]
    assert dcomp.medoid(scores, min_evidence=0) == "repeated"


def test_ties_are_the_overlapping_intervals(scores):
    assert list(dcomp.medoid_ties(scores).index) == ["repeated", "lucky", "close", "unlucky"]


def test_a_low_outlier_score_is_central():
    scores = scores_from("outlier", a=(50, 100, 100), b=(10, 100, 100), c=(90, 100, 100))
    assert (dcomp.medoid(scores), dcomp.outliers(scores, 1).index[0]) == ("b", "c")


def test_an_interval_tells_its_number_of_trials():
    share, trials = np.array([0, 0.2, 0.5, 0.9, 1]), np.array([3, 1.5, 1e6, 40, 7])
    assert trials_behind(share, *wilson(share, trials)) == pytest.approx(trials)


def test_what_cannot_be_selected_is_refused(scores):
    with pytest.raises(dcomp.InputError, match="No item has enough evidence"):
        dcomp.medoid(scores.loc[["unseen"]])
    with pytest.raises(dcomp.InputError, match="no rank score"):
        dcomp.medoid(scores, score="rank")
    with pytest.raises(dcomp.InputError, match=r"dataframe of scores .* not Series"):
        dcomp.medoid(scores.central_score)
    with pytest.raises(dcomp.InputError, match="whole number"):
        dcomp.outliers(scores, 2.5)
    with pytest.raises(dcomp.InputError, match="by group"):
        dcomp.medoid(pd.concat({"a": scores}))


def test_concentration_bound():
    assert dcomp.concentration_bound(8000, 0.05) == pytest.approx(0.1)
    with pytest.raises(dcomp.InputError, match="delta"):
        dcomp.concentration_bound(10, 0)

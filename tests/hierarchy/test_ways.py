import logging

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from dcomp import Comparisons, Hierarchy, Space, pair_similarity
from dcomp.errors import DcompWarning, InputError
from dcomp.metrics import revenue
from dcomp.models.hierarchy import inferred, limits, tuning
from dcomp.models.hierarchy.start import Start
from dcomp.oracles import Points
from tests.hierarchy.cases import blobs, sparse_case
from tests.reference.trees import clusters_made


def test_a_sparse_table_goes_through_a_space():
    answers, truth, model = sparse_case()
    assert (model.via_, model.n_rows_) == ("space", 3000)
    assert "1.7 votes for each pair" in model.via_reason_
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.revenue_ == revenue(model.tree_, answers)
    fresh = Points(blobs([30, 20, 10], apart=7)[0]).sample("triplet", 20_000, random_state=1)
    assert revenue(model.tree_, fresh) > revenue(Hierarchy(via="answers").fit(answers).tree_, fresh)


def test_a_published_linkage_stays_on_the_answers_and_says_so(caplog):
    with caplog.at_level(logging.INFO, "dcomp"):
        model = Hierarchy("adds", n_clusters=3).fit(sparse_case()[0])
    assert (model.via_, model.space_) == ("answers", None)
    assert model.labels_.equals(model.tree_.cut(3))
    assert "By the answers: adds runs as it was published." in caplog.messages


def test_a_saved_space_gives_the_same_tree_and_no_evidence(tmp_path):
    _, _, fitted = sparse_case()
    fitted.space_.save(tmp_path / "three.space")
    space = Space.load(tmp_path / "three.space")
    model = Hierarchy(n_clusters="auto").fit(space)
    assert model.tree_ == fitted.tree_
    assert model.labels_.equals(fitted.labels_)
    assert (model.via_, model.revenue_, model.n_rows_, model.support_) == ("space", None, 0, None)
    with pytest.raises(InputError, match="alone gives no support"):
        Hierarchy(n_resamples=5).fit(space)
    with pytest.raises(InputError, match="holds no answers"):
        Hierarchy(via="answers").fit(space)


@pytest.mark.parametrize("linkage", ["regraft", "adds", "4al", "4kal-active", "complete"])
def test_linkages_run_on_a_space_and_keep_initial_clusters_whole(linkage):
    _, truth, fitted = sparse_case()
    budget = 20_000 if linkage == "4al" else None
    model = Hierarchy(linkage, init=[[0, 1, 59]], n_clusters=3, via="space", budget=budget).fit(fitted.space_)
    assert frozenset([0, 1, 59]) in clusters_made(model.tree_.linkage)
    assert model.labels_[[0, 1, 59]].nunique() == 1
    assert adjusted_rand_score(truth[2:59], model.labels_.iloc[2:59]) == 1


def test_inferred_votes_are_those_of_all_triplets():
    points = np.random.default_rng(0).normal(size=(14, 3))
    counted = pair_similarity(Points(points).sample("triplet", share=1)).to_numpy()
    np.testing.assert_array_equal(
        squareform(inferred.inferred_votes(points, np.ones(14, int), False)), counted
    )


@pytest.mark.parametrize("regraft", [True, False])
@pytest.mark.parametrize("scale", [1, 0])
def test_many_items_are_pooled_into_a_valid_tree(monkeypatch, regraft, scale):
    for name, value in {"MOST_UNPOOLED": 20, "CELLS": 8, "LARGEST_CELL": 25}.items():
        monkeypatch.setattr(tuning, name, value)
    points, truth = blobs([100, 100, 100], apart=20)
    children = inferred.inferred_merges(
        inferred.Leaves(scale * points, np.ones(300, int)), 300, dot=False, regraft=regraft, seed=0
    )
    tree = Start.of(pd.RangeIndex(300)).tree(children)
    assert is_valid_linkage(tree.linkage)
    assert is_monotonic(tree.linkage)
    if scale:
        assert adjusted_rand_score(truth, tree.cut(3)) == 1


def test_repeats_do_not_make_a_table_dense_and_noise_has_no_support():
    rows = np.random.default_rng(0).random((150, 40)).argsort(axis=1)[:, :3]
    answers = Comparisons.from_array(rows, "triplet", counts=np.full(150, 50))
    with pytest.warns(DcompWarning, match="found nothing"):
        model = Hierarchy(n_clusters="auto", n_resamples=3).fit(answers)
    assert (model.via_, model.n_clusters_) == ("answers", 1)
    assert "found nothing" in model.via_reason_
    assert (model.support_.iloc[:-1] == 0).all()
    with pytest.raises(InputError, match="would mean nothing"):
        Hierarchy(n_clusters=4).fit(model.space_)
    with pytest.warns(DcompWarning, match="found nothing"), pytest.raises(InputError, match="mean nothing"):
        Hierarchy().fit(answers, space=model.space_)


@pytest.mark.filterwarnings("error::dcomp.DcompWarning")
def test_auto_counts_a_much_repeated_question_scaled_down():
    rows = Points(blobs([5, 5], apart=9)[0]).sample("triplet", share=1).to_array()
    answers = Comparisons.from_array(np.vstack([rows, [[0, 9, 1]] * 2000]), "triplet")
    model = Hierarchy(n_clusters=2, n_resamples=3).fit(answers)
    assert model.labels_.tolist() == [0] * 5 + [1] * 5
    assert model.via_reason_.endswith("with 1 much repeated question scaled down to 4 votes")
    assert (model.revenue_, model.n_rows_) == (revenue(model.tree_, answers), answers.n_rows)
    assert model.support_.equals(Hierarchy(n_clusters=2, n_resamples=3).fit(answers.cap_repeats(4)).support_)
    with pytest.warns(DcompWarning, match="cap_repeats"):
        swayed = Hierarchy("regraft", via="answers").fit(answers).tree_
    assert swayed.cut(2).tolist() != model.labels_.tolist()


@pytest.mark.parametrize("via", ["answers", "space"])
def test_both_ways_name_a_much_repeated_question(via):
    _, _, fitted = sparse_case()
    rows = sparse_case()[0].to_frame().compute()[["anchor", "near", "far"]].to_numpy()
    answers = Comparisons.from_array(np.vstack([rows, [[0, 59, 1]] * 146]), "triplet")
    with pytest.warns(DcompWarning, match="whether 0 is more like .*cap_repeats="):
        Hierarchy(via=via).fit(answers, space=fitted.space_)


@pytest.mark.slow
def test_a_small_budget_is_spent_on_the_oracle_and_not_on_the_space():
    model = Hierarchy(budget=3000).fit(Points(blobs([30, 20, 10], apart=7)[0]))
    assert (model.via_, model.n_rows_) == ("space", 3000)
    assert model.tree_ == Hierarchy().fit(model.space_).tree_


def test_the_memory_check_counts_the_process(monkeypatch):
    monkeypatch.setattr(limits, "worker_size", lambda: 2**30)
    answers = Comparisons.from_array([[0, 1, 2]], "triplet", items=range(10_000))
    with pytest.raises(InputError, match=r'process itself leaves 0\.4.*via="space"'):
        Hierarchy(via="answers").fit(answers)
    assert limits.matrix_fits(7000)


@pytest.mark.slow
def test_without_room_for_the_matrix_a_dense_table_goes_through_a_space(monkeypatch):
    monkeypatch.setattr(limits, "MOST_CLUSTERS", 10)
    points, truth = blobs([8, 8], apart=9)
    model = Hierarchy(n_clusters=2).fit(Points(points).sample("triplet", share=1))
    assert "no room" in model.via_reason_
    assert adjusted_rand_score(truth, model.labels_) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"via": "Space"}, "one of answers, space, auto"),
        ({"n_clusters": "many"}, "whole number"),
        ({"n_resamples": -1}, "at least 0"),
        ({"n_resamples": 2, "resample_by": "day"}, "question or rater"),
        ({"n_resamples": 2, "resample_by": "rater"}, "at least two"),
        ({"n_resamples": 2, "linkage": "single"}, "Support needs"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Hierarchy(**options).fit(Comparisons.from_array([[0, 1, 2]], "triplet"))

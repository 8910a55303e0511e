import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from pandas.testing import assert_frame_equal

import dcomp
from dcomp.data.table import first_pass, tally
from dcomp.oracles import Points
from tests.reference import scoring as naive
from tests.table.strategies import answers

COUNTED = {"triplet": "rank", "most-central": "central", "odd-one-out": "outlier"}


def cloud(n, seed=0):
    return Points(np.random.default_rng(seed).normal(size=(n, 2)))


def check_counted(scores, kind, rows, counts):
    expected, name = naive.counted(kind, rows, counts), COUNTED[kind]
    assert set(scores.index[scores[f"{name}_n"] > 0]) == set(expected)
    for item, found in scores.filter(like=name).iterrows():
        if item in expected:
            share, votes, questions = expected[item]
            assert list(found) == pytest.approx([share, *naive.wilson(share, questions), votes])
        else:
            assert found.iloc[:3].isna().all()


def check_triangles(scores, rows, counts):
    found = scores[["central_score", "outlier_score", "central_n"]].dropna()
    expected = naive.from_triangles(rows, counts)
    assert set(found.index) == set(expected)
    for item, values in found.iterrows():
        assert list(values) == pytest.approx(expected[item])


@given(answers(tuple(COUNTED), most_items=12))
def test_counted_scores_equal_the_definition(drawn):
    check_counted(dcomp.centrality(drawn.table(), via="answers"), drawn.kind, drawn.rows, drawn.counts)


@given(answers(("triplet",), most_items=4))
def test_triangle_scores_equal_the_definition(drawn):
    check_triangles(
        dcomp.centrality(drawn.table(), "central,outlier", via="answers"), drawn.rows, drawn.counts
    )


@given(answers(tuple(COUNTED), most_items=5))
def test_each_group_is_scored_on_its_own(drawn):
    names = ["rank", "central", "outlier"] if drawn.kind == "triplet" else None
    scores = dcomp.centrality(drawn.table(), names, by="rater", via="answers")
    assert scores.index.names == ["rater", "item"]
    assert list(scores.index.unique("rater")) == sorted(set(drawn.groups))
    for group in set(drawn.groups):
        check_counted(scores.loc[group], drawn.kind, *drawn.of_group(group))
        if drawn.kind == "triplet":
            check_triangles(scores.loc[group], *drawn.of_group(group))


def test_rows_without_a_group_form_their_own():
    frame = pd.DataFrame({"odd": [1, 2], "other1": [2, 1], "other2": [3, 3], "site": [7, None]})
    scores = dcomp.centrality(
        dcomp.Comparisons.from_frame(frame, "odd-one-out", keep="site"), by="site", via="answers"
    )
    assert list(scores.outlier_score) == [1, 0, 0, 0, 1, 0]
    assert list(scores.index.get_level_values("site").isna()) == [False] * 3 + [True] * 3


@pytest.mark.parametrize("kind", COUNTED)
def test_all_questions_give_the_exact_scores(kind):
    names = "rank,central,outlier" if kind == "triplet" else COUNTED[kind]
    sampled = dcomp.centrality(cloud(12).sample(kind, share=1), names, via="answers")
    assert_frame_equal(
        sampled.filter(like="_score"), dcomp.centrality(cloud(12), names).filter(like="_score")
    )


@pytest.mark.parametrize("kind", COUNTED)
@pytest.mark.parametrize("converted", ["triplet", "quadruplet"])
def test_a_conversion_changes_no_score(kind, converted):
    table = cloud(9).sample(kind, 200, flip=0.2)
    assert_frame_equal(
        dcomp.centrality(table.to_kind(converted), via="answers"), dcomp.centrality(table, via="answers")
    )


@pytest.mark.parametrize(
    ("kind", "score"),
    [("most-central", "rank"), ("most-central", "outlier"), ("odd-one-out", "central"), ("quadruplet", None)],
)
def test_a_score_that_the_question_cannot_identify_is_refused(kind, score):
    table = cloud(5).sample(kind, 10)
    for candidate in (table, table.to_kind("triplet")):
        with pytest.raises(dcomp.InputError, match=f"{kind} questions cannot identify"):
            dcomp.centrality(candidate, score, via="answers")


def test_choices_get_a_warning_and_no_interval():
    table = dcomp.Comparisons.from_array([[1, 2, 3], [1, 2, 4]], "triplet")
    table.asked = "choices"
    with pytest.warns(dcomp.DcompWarning, match="ranking aid"):
        scores = dcomp.centrality(table, via="answers")
    assert list(scores.rank_score[1:]) == [1, 0, 0]
    assert scores[["rank_low", "rank_high"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (cloud(5), {"scores": "depth"}, 'Unknown score "depth"'),
        (cloud(5), {"by": "site"}, "need a table"),
        (cloud(5).sample("triplet", 5), {"by": "site"}, 'no column "site"'),
        (cloud(5).sample("triplet", 5), {"new": [[0, 0]]}, "not against a table"),
        (np.eye(3), {}, "Cannot score a ndarray"),
    ],
)
def test_wrong_arguments_are_named(source, options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.centrality(source, **options)


def test_nothing_runs_until_asked():
    def refuse(*_, **__):
        raise AssertionError("computed too early")

    table = dcomp.Comparisons.from_frame(
        cloud(9).sample("triplet", 99).to_frame().assign(rater="a"), "triplet"
    )
    with dask.config.set(scheduler=refuse):
        lazy = dcomp.centrality(
            table.filter("rater", "a"), "rank,central", by="rater", compute=False, via="answers"
        )
    assert_frame_equal(lazy.compute().loc["a"], dcomp.centrality(table, "rank,central", via="answers"))


@pytest.mark.parametrize("kind", ["triplet", "odd-one-out"])
@pytest.mark.parametrize("sampled", [False, True])
def test_intervals_cover_the_truth_when_questions_repeat(kind, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(first_pass, "MOST_ROWS_TO_SEARCH", 1000)
        monkeypatch.setattr(first_pass, "SAMPLE_ROWS", 10_000)
    name, oracle = COUNTED[kind], cloud(500)
    truth = dcomp.centrality(oracle, name)[f"{name}_score"]
    scores = dcomp.centrality(oracle.sample(kind, 10_000, repeats=20, npartitions=3), via="answers")
    assert 0.92 < truth.between(scores[f"{name}_low"], scores[f"{name}_high"]).mean() < 0.98
    by_votes = np.array([naive.wilson(p, n) for p, n in scores[[f"{name}_score", f"{name}_n"]].to_numpy()])
    assert truth.between(*by_votes.T).mean() < 0.5


@pytest.mark.parametrize("kind", COUNTED)
def test_estimated_intervals_ignore_order_and_partitioning(kind, monkeypatch):
    frame = (
        cloud(60)
        .sample(kind, 5000, repeats=3, flip=0.3)
        .to_frame()
        .compute()
        .sample(frac=0.7, random_state=0)
    )
    table = dcomp.Comparisons.from_frame(frame, kind, npartitions=5)
    exact = dcomp.centrality(table, via="answers")
    monkeypatch.setattr(first_pass, "MOST_ROWS_TO_SEARCH", 1000)
    monkeypatch.setattr(first_pass, "SAMPLE_ROWS", 2000)
    estimated = dcomp.centrality(table, via="answers")
    assert_frame_equal(
        dcomp.centrality(dcomp.Comparisons.from_frame(frame[::-1], kind), via="answers"),
        estimated,
        check_exact=True,
    )
    assert not estimated.equals(exact)
    assert_frame_equal(estimated, exact, atol=0.01)
    assert_frame_equal(dcomp.centrality(table, exact_intervals=True, via="answers"), exact)


def test_worker_processes_give_the_same_scores(client, monkeypatch):
    frame = cloud(30).sample("triplet", 20_000, flip=0.1).to_frame().compute()
    table = dcomp.Comparisons.from_frame(
        frame.assign(rater=np.arange(len(frame)) % 3), "triplet", npartitions=5
    )
    with dask.config.set(scheduler="sync"):
        expected = dcomp.centrality(table, "rank,central,outlier", by="rater", via="answers")
    monkeypatch.setattr(tally, "ROWS_TO_TALLY_AT_ONCE", 5000)
    assert_frame_equal(
        dcomp.centrality(table, "rank,central,outlier", by="rater", exact_intervals=True, via="answers"),
        expected,
    )


def test_the_shuffle_on_threads_gives_the_same_scores():
    one, many = (cloud(15).sample("triplet", 2000, flip=0.1, npartitions=parts) for parts in (1, 4))
    assert_frame_equal(
        dcomp.centrality(many, "central,outlier", via="answers"),
        dcomp.centrality(one, "central,outlier", via="answers"),
    )


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_graph_of_many_partitions_gives_the_same_scores(on_cluster, request):
    if on_cluster:
        request.getfixturevalue("client")
    one, many = (cloud(15).sample("triplet", 2000, flip=0.1, npartitions=parts) for parts in (1, 65))
    assert many.frame.compute().to_numpy().tolist() == one.frame.compute().to_numpy().tolist()
    assert many.n_rows == 2000
    assert_frame_equal(
        dcomp.centrality(many, "rank,central", via="answers"),
        dcomp.centrality(one, "rank,central", via="answers"),
    )

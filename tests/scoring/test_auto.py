"""The way that scores take by default. All answers are simulated."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dcomp
from dcomp.data.table import first_pass
from dcomp.models.evidence import via
from dcomp.models.scoring import tuning
from dcomp.oracles import Points

CLOUD = np.random.default_rng(0).normal(size=(18, 2))
EXACT = dcomp.centrality(Points(CLOUD), "rank").rank_score


@pytest.fixture
def fits(monkeypatch):
    """The rows of each fit. They are spared the search for settings."""
    found, fit = [], dcomp.Space.fit

    def quickly(space, answers, *arguments):
        found.append(answers.n_rows)
        return fit(space.set_params(n_components=2, similarity="distance", prior_weight=0.8), answers)

    monkeypatch.setattr(dcomp.Space, "fit", quickly)
    monkeypatch.setattr(tuning, "MOST_DRAWS", 16)
    return found


@pytest.fixture
def large(monkeypatch):
    """Every table is too large for a fit."""
    monkeypatch.setattr(via, "LIMITS", dataclasses.replace(via.LIMITS, most_fitted_rows=10))


def random_table(kind="triplet", n_questions=1000, **options):
    return Points(CLOUD).sample(kind, n_questions, **options).persist()


def uneven_table(n_questions=2000, flip=0.0):
    weights, random = np.exp(1.5 * CLOUD[:, 0]) + 0.3, np.random.default_rng(0)
    questions = random.choice(18, (n_questions, 3), p=weights / weights.sum())
    anchor, left, right = questions[(np.diff(np.sort(questions)) > 0).all(axis=1)].T
    nearer = (Points(CLOUD).compare(anchor, left, anchor, right) > 0) != (random.random(len(left)) < flip)
    return dcomp.Comparisons.from_array(np.column_stack([anchor, left, right]), "triplet", responses=nearer)


def in_groups(table, n_groups):
    return table.map_partitions(lambda rows: rows.assign(site=np.arange(len(rows)) % n_groups)).persist()


def error(scores):
    return np.sqrt(np.square(scores.rank_score - EXACT).mean())


@pytest.mark.parametrize(("flip", "way"), [(0.1, "space"), (0, "answers")])
def test_a_dense_table_goes_the_more_exact_way(fits, caplog, flip, way):
    table = Points(CLOUD).sample("triplet", share=1, flip=flip).persist()
    with caplog.at_level("INFO", "dcomp"):
        scores = dcomp.centrality(table)
    assert "Through a space" in caplog.messages[0]
    assert "should take about" in caplog.messages[0]
    assert scores.attrs["via"] == way
    assert scores.attrs["via_reason"] in caplog.messages[-1]
    assert error(scores) <= error(dcomp.centrality(table, via="answers")) / 2 + 1e-12


@pytest.mark.parametrize("limit", ["rows", "items", "groups"])
def test_random_questions_are_counted_beyond_each_limit(fits, monkeypatch, limit):
    monkeypatch.setattr(via, "LIMITS", dataclasses.replace(via.LIMITS, **{f"most_fitted_{limit}": 1}))
    table = in_groups(random_table(), 2)
    scores = dcomp.centrality(table, by="site")
    assert (fits, scores.attrs["via"]) == ([], "answers")
    assert f"over 1 {limit}" in scores.attrs["via_reason"]
    assert_frame_equal(scores, dcomp.centrality(table, by="site", via="answers"))


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
@pytest.mark.parametrize(("flip", "way"), [(0.1, "space"), (0.5, "answers")])
def test_all_of_a_few_groups_go_the_same_way(fits, flip, way):
    tables = random_table(flip=0.1), random_table(flip=flip, random_state=1)
    table = dcomp.concat(
        [each.map_partitions(pd.DataFrame.assign, site=at, day=None) for at, each in enumerate(tables)]
    )
    scores, counted = (dcomp.centrality(table, by=["site", "day"], via=each) for each in (None, "answers"))
    assert (scores.attrs["via"], len(scores), scores.equals(counted)) == (way, 36, way == "answers")
    assert error(scores.head(18).set_axis(EXACT.index)) < (0.04 if way == "space" else 0.08)


def test_uneven_questions_go_through_a_space_at_any_size(fits, large):
    table = uneven_table()
    with warnings.catch_warnings(action="error"):
        scores = dcomp.centrality(table)
    with pytest.warns(dcomp.DcompWarning, match="far more often"):
        assert error(scores) < error(dcomp.centrality(table, via="answers", exact_intervals=True)) / 2


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
def test_where_a_space_finds_nothing_only_random_questions_are_counted(fits):
    assert dcomp.centrality(random_table(flip=0.5)).attrs["via_reason"] == via.NO_SIGNAL.reason
    missing = dcomp.centrality(uneven_table(flip=0.5))
    assert missing.rank_score.isna().all()
    assert "found nothing" in missing.attrs["via_reason"]


def test_lazy_scores_are_counted_unless_that_is_biased(fits):
    lazy = dcomp.centrality(random_table(), compute=False).compute()
    assert (fits, lazy.attrs["via"]) == ([], "answers")
    assert_frame_equal(lazy, dcomp.centrality(random_table(), via="answers"))
    biased = dcomp.centrality(uneven_table(), compute=False)
    with pytest.raises(dcomp.InputError, match="would be biased"):
        biased.compute()


def test_many_groups_are_refused_if_uneven_and_counted_if_each_has_its_own_items(fits):
    with pytest.raises(dcomp.InputError, match="limited to 100 groups"):
        dcomp.centrality(in_groups(uneven_table(), 101), by="site")
    rows = random_table(n_questions=200).to_frame().compute()
    frame = pd.concat((rows + 18 * site).assign(site=site) for site in range(101))
    table = dcomp.Comparisons.from_frame(frame, "triplet", keep="site")
    assert (dcomp.centrality(table, by="site").attrs["via"], fits) == ("answers", [])


def test_a_given_space_is_scored_by_the_function_and_the_command(fits, large, cli, tmp_path):
    table = random_table(flip=0.1)
    (space := dcomp.Space().fit(table)).save(tmp_path / "a.space")
    table.to_frame().compute().to_csv(tmp_path / "a.csv", index=False)
    expected = dcomp.centrality(space, "rank")
    assert_frame_equal(dcomp.centrality(table, space=space), expected)
    shown = cli("score", tmp_path / "a.csv", "--space", tmp_path / "a.space", "--out", tmp_path / "s.csv")
    assert "Through a space: one was given.\n" in shown.stderr
    assert_frame_equal(pd.read_csv(tmp_path / "s.csv", index_col="item").sort_index(), expected)
    assert len(fits) == 1


def with_votes(table, row, votes):
    other = [row[0], row[2], row[1]] if table.kind == "triplet" else row[::-1]
    extra = dcomp.Comparisons.from_array([row, other], table.kind, counts=[3 * votes // 4, votes // 4])
    return dcomp.concat([table, extra]).persist()


@pytest.mark.parametrize("is_large", [False, True])
def test_one_questions_votes_do_not_make_the_oddest_item_typical(fits, request, is_large):
    if is_large:
        request.getfixturevalue("large")
    oddest, second, third = EXACT.sort_values().index[[0, -1, -2]]
    table = with_votes(random_table(), [second, oddest, third], 2000)
    with warnings.catch_warnings(action="error"):
        assert dcomp.outliers(dcomp.centrality(table), 1).index[0] == oddest
    with pytest.warns(dcomp.DcompWarning, match="has 2,00"):
        assert dcomp.centrality(table, via="answers").rank_score[oddest] > 0.7


@pytest.mark.parametrize("search", ["whole", "sampled", "exact"])
@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("kind", ["triplet", "odd-one-out"])
def test_capped_counts_are_those_of_a_table_with_that_many_votes(large, monkeypatch, kind, by, search):
    others = Points(np.random.default_rng(0).normal(size=(40, 2))).sample(kind, 1000)
    heavy, light = (
        with_votes(others, [3, 5, 9], votes).map_partitions(pd.DataFrame.assign, site=1)
        for votes in (2000, 4)
    )
    if search != "whole":
        monkeypatch.setattr(first_pass, "MOST_ROWS_TO_SEARCH", 100)
        monkeypatch.setattr(first_pass, "SAMPLE_ROWS", 500)
    expected = dcomp.centrality(light, by=by, via="answers", exact_intervals=True)
    for compute in (True, False):
        found = dcomp.centrality(heavy, by=by, exact_intervals=search == "exact", compute=compute)
        found = found if compute else found.compute()
        assert_frame_equal(found, expected)
        assert "1 much repeated question scaled down to 4 votes" in found.attrs["via_reason"]


def test_worker_processes_score_a_space_alike(fits, client):
    space = dcomp.Space().fit(random_table())
    lazy = dcomp.centrality(space, compute=False)
    assert_frame_equal(lazy.compute(), dcomp.centrality(space, compute=False).compute(scheduler="sync"))


def test_an_unknown_way_is_refused():
    with pytest.raises(dcomp.InputError, match="`via=` is one of"):
        dcomp.centrality(random_table(), via="model")

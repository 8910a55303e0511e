"""The same rows, settings and seed give the same result by every route, from one fit."""

import warnings

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp import Comparisons, Hierarchy, Space, TripletBoost
from dcomp.errors import InputError
from dcomp.models.evidence import facts, via
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import NO_SIGNAL, Way
from dcomp.oracles import Points
from tests.boosting.simulated import assert_same_model
from tests.hierarchy.cases import blobs, sparse_case

POINTS, TRUTH = blobs([30, 20, 10], apart=7)
LABELS = pd.Series(TRUTH)[::2]
METHODS = {
    "scores": lambda source, **given: dcomp.centrality(source, **given),
    "tree": lambda source, **given: Hierarchy(n_clusters="auto").fit(source, **given),
    "classifier": lambda source, **given: TripletBoost(100, random_state=0).fit(source, LABELS, **given),
}


@pytest.fixture(scope="module")
def answers():
    return sparse_case()[0]


@pytest.fixture(scope="module")
def space():
    return sparse_case()[2].space_


@pytest.fixture
def searches(monkeypatch):
    """The seeds of the fits that had to choose their dimensions."""
    seeds, fit = [], Space.fit

    def counted(self, *args, **options):
        seeds.extend([self.random_state] * (self.n_components is None))
        return fit(self, *args, **options)

    monkeypatch.setattr(Space, "fit", counted)
    return seeds


def assert_same_groups(one, other):
    for name in ("labels_", "confidence_", "clusters_"):
        assert getattr(one, name).equals(getattr(other, name)), name


def test_methods_share_one_fit_and_agree_with_a_given_space_and_with_it_alone(answers, space, searches):
    evidence = Evidence(answers)
    scores, tree, classifier = (
        [method(evidence), method(answers, space=space), method(space)] for method in METHODS.values()
    )
    assert searches == [0]
    pd.testing.assert_frame_equal(scores[0], scores[1], check_exact=True)
    assert scores[0].rank_score.equals(scores[2].rank_score)
    for route in (1, 2):
        assert tree[0].tree_ == tree[route].tree_
        assert_same_groups(tree[0], tree[route])
        assert_same_model(classifier[0], classifier[route])
    assert (tree[1].revenue_, tree[1].via_reason_) == (tree[0].revenue_, tree[0].via_reason_)
    assert tree[1].space_ is space


def test_a_given_space_gives_the_same_support_without_a_search(answers, space, searches):
    model = Hierarchy(n_clusters=3, n_resamples=6).fit(answers, space=space)
    assert model.support_.equals(sparse_case()[2].support_)
    assert searches == []


def test_a_dense_table_is_counted_and_only_its_groups_take_its_space(space, searches):
    dense = Points(POINTS).sample("triplet", 20_000, flip=0.05)
    plain, chosen = (Hierarchy(n_clusters=k).fit(dense, space=space) for k in (3, "auto"))
    assert (plain.via_, plain.space_, chosen.via_, chosen.space_) == ("answers", space, "answers", space)
    assert plain.tree_ == chosen.tree_ == Hierarchy().fit(dense, space=space).tree_
    assert_same_groups(plain, Hierarchy(n_clusters=3).fit(space))
    regrafted = Hierarchy("regraft", n_clusters=3).fit(dense, space=space)
    assert (regrafted.space_, regrafted.tree_) == (None, Hierarchy("regraft").fit(dense).tree_)
    assert_same_groups(chosen, Hierarchy(n_clusters="auto").fit(space))
    published = Hierarchy("adds", n_clusters="auto").fit(dense, space=space)
    assert published.labels_.equals(published.tree_.cut(3))
    pd.testing.assert_frame_equal(
        dcomp.centrality(dense, space=space, via="answers"), dcomp.centrality(dense, via="answers")
    )
    assert searches == []


def test_a_space_of_other_rows_and_more_items_is_taken_as_it_is(answers, space, searches):
    fewer = Points(POINTS[:50]).sample("triplet", 1500, random_state=1)
    assert Evidence(answers, space).space_is_of_these_questions
    assert not Evidence(fewer, space).space_is_of_these_questions
    model = Hierarchy(n_clusters=2).fit(fewer, space=space)
    pd.testing.assert_frame_equal(model.space_.embedding_, space.embedding_.head(50))
    assert model.labels_.tolist() == TRUTH[:50].tolist()
    assert (model.revenue_, model.n_rows_) == (dcomp.metrics.revenue(model.tree_, fewer), 1500)
    scores = dcomp.centrality(fewer, via="space", space=space)
    pd.testing.assert_frame_equal(scores, dcomp.centrality(model.space_, "rank"))
    assert searches == []


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_space_that_cannot_serve_is_refused(method, answers, space):
    more = Comparisons.from_array([[0, 1, 60], [2, 30, 58]], "triplet")
    for source, given, message in [
        (answers, Space(), "not fitted yet"),
        (answers, "cars.space", "needs a fitted Space, not str"),
        (more, space, "lacks items that the answers have: .*60"),
        (Points(POINTS), space, "goes with a table of answers, and the source is a Points"),
    ]:
        with pytest.raises(InputError, match=message):
            method(source, space=given)


def test_guesses_are_not_vouched_for_by_a_space_of_other_answers(searches):
    ring = np.exp(2j * np.pi * np.arange(20) / 20)
    sound = Points(np.column_stack([ring.real, ring.imag])).sample("triplet", 1500)
    rows = sound.to_array()
    guesses = Comparisons.from_array(
        rows, "triplet", responses=np.random.default_rng(0).random(len(rows)) < 0.5
    )
    of_sound = Space(2, similarity="distance", prior_weight=0.8).fit(sound)
    assert (Evidence(sound, of_sound).cautions(), searches) == ([], [])
    assert "guesses" in Evidence(guesses, of_sound).cautions()[0]


def test_a_table_too_small_for_a_space_is_counted_under_auto(searches):
    tiny = Points(POINTS[:4]).sample("triplet", share=1)
    scores = dcomp.centrality(tiny)
    assert (searches, scores.attrs["via"]) == ([], "answers")
    pd.testing.assert_frame_equal(scores, dcomp.centrality(tiny, via="answers"))


def test_questions_that_every_rater_got_count_in_no_tree_or_matrix(answers):
    frame = answers.to_frame().compute().assign(purpose="random")
    wrong = frame.head(300).rename(columns={"near": "far", "far": "near"}).assign(purpose="shared")
    table = Comparisons.from_frame(pd.concat([frame, *[wrong] * 5]), "triplet")
    assert dcomp.pair_similarity(table).equals(dcomp.pair_similarity(answers))
    start = Hierarchy("adds").fit(table).tree_
    assert dcomp.regraft(start, table) == Hierarchy(via="answers").fit(answers).tree_


def test_facts_are_found_once_for_a_table(monkeypatch):
    rows = np.array([[0, 1, 2], [3, 4, 5], [2, 6, 1], *[[7, 8, 9]] * 40])
    table = Comparisons.from_array(rows, "triplet", items=range(11), npartitions=3)
    with warnings.catch_warnings(action="ignore"):
        dcomp.centrality(table)
    monkeypatch.setattr(facts, "much_repeated", None)
    assert Evidence(table).repeats.votes == 40
    parts = Evidence(table).parts
    assert Evidence(table).parts is parts
    assert parts.roots.tolist() == [0, 0, 0, 3, 3, 3, 0, 7, 7, 7, 10]
    linked = parts.contracted(np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 5, 9], np.int32))
    assert linked.roots.tolist() == [0, 0, 0, 3, 3, 3, 0, 3, 3, 9]


@pytest.mark.parametrize(
    ("asked", "obstacle", "dense", "signal", "expected"),
    [
        ("answers", "too large", None, None, "answers"),
        ("space", None, None, None, "space"),
        ("auto", "too large", None, None, "space"),
        ("auto", None, "answers", None, "answers"),
        ("auto", None, "space", True, "space"),
        ("auto", None, "space", False, NO_SIGNAL.name),
    ],
)
def test_the_policy_measures_and_fits_only_what_it_must(asked, obstacle, dense, signal, expected):
    way = via.choose(
        Way(asked, ""),
        obstacle=obstacle,
        by_density=lambda: pytest.fail("measured") if dense is None else Way(dense, ""),
        space_finds_signal=lambda: pytest.fail("fitted") if signal is None else signal,
    )
    assert way.name == expected

"""What is read from a fitted space."""

import dask
import numpy as np
import pandas as pd
import pytest

import dcomp
from tests.reference import space as reference
from tests.space.studies import questions, quick, table, triplets


def test_probabilities_are_lazy_and_in_row_order(space, fresh):
    rows = fresh.to_array()
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = space.predict_proba(fresh)
    right = lazy.compute().to_numpy()
    wrong = space.predict_proba(table(rows[::-1][:, [0, 2, 1]], npartitions=3)).compute().to_numpy()
    assert right + wrong[::-1] == pytest.approx(1)


def test_items_are_matched_by_id(space):
    rows = np.array([["7", "9", "30"], ["7", "stranger", "9"]])
    with pytest.warns(dcomp.DcompWarning, match="does not know.*stranger"):
        found = space.predict_proba(table(rows)).compute()
    assert found[0] == space.predict_proba(table(np.array([[7, 9, 30]]))).compute()[0]
    assert np.isnan(found[1])
    with pytest.raises(dcomp.InputError, match="knows none of these items"):
        space.predict_proba(table(np.array([["a", "b", "c"]])))


def test_probabilities_are_calibrated(space, truth):
    own = space.predict_proba(truth.sample("triplet", 200_000, flip=0.1, random_state=2)).compute()
    claimed = np.maximum(own, 1 - own)
    bins = pd.DataFrame({"claimed": claimed, "right": own > 0.5}).groupby(
        pd.cut(claimed, [0.5, 0.8, 0.88, 1])
    )
    assert bins.size().min() > 5000
    assert (bins["claimed"].mean() - bins["right"].mean()).abs().max() < 0.02


@pytest.mark.parametrize("dot", [False, True])
def test_similar_items_and_the_oracle_follow_the_posterior(space, answers, dot):
    space = quick(similarity="dot").fit(answers) if dot else space
    places = space.embedding_.to_numpy(), space.deviations_.to_numpy()
    expected = reference.expected_similarities(*places, dot=False)
    found = space.similar(top=4)
    assert found["item"].tolist() == np.arange(60).repeat(4).tolist()
    assert found["rank"].tolist() == [1, 2, 3, 4] * 60
    assert found["neighbor"].tolist() == np.argsort(-expected)[:, :4].ravel().tolist()
    assert found["similarity"].to_numpy() == pytest.approx(expected[found["item"], found["neighbor"]])
    assert (
        space.similar([9, "3"], 4)["neighbor"].tolist() == np.argsort(-expected)[[9, 3], :4].ravel().tolist()
    )
    assert len(space.similar(9, top=1000)) == 59

    expected, apart = reference.expected_similarities(*places, dot), ~np.eye(60, dtype=bool)
    assert space.similarity_matrix().to_numpy()[apart] == pytest.approx(expected[apart], abs=1e-6)
    a, b, c = questions(60, 500).T
    assert np.array_equal(space.compare(a, b, a, c), np.sign(expected[a, b] - expected[a, c]))
    matrix = space.distances(np.arange(60), np.arange(60))
    assert np.array_equal(matrix, matrix.T)
    assert np.array_equal(matrix > 0, ~np.eye(60, dtype=bool))


def test_bad_questions_to_a_space_are_refused(space):
    with pytest.raises(dcomp.InputError, match="does not know these items: 60"):
        space.similar([1, 60])
    with pytest.raises(dcomp.InputError, match="`top` must be"):
        space.similar(top=0)
    with pytest.raises(dcomp.InputError, match="position among the 60 items"):
        space.distances(np.array([60]), np.array([0]))


@pytest.mark.slow
def test_the_methods_take_a_space_as_an_oracle(space, truth, points):
    scores, true = dcomp.centrality(space), dcomp.centrality(truth)
    assert scores["rank_score"].corr(true["rank_score"]) > 0.98
    assert len(dcomp.Hierarchy(n_clusters=3).fit(space).labels_) == 60
    labels = pd.Series(points[:, 0] > 0)
    model = dcomp.TripletBoost(300, random_state=0).fit(space, labels[:45])
    assert (model.predict(space) == labels[45:]).mean() >= 0.8


def test_draws_vary_by_the_posterior(space):
    points = np.array([draw.means for draw in space.draws(400)])
    assert points.mean(axis=0) == pytest.approx(space.embedding_.to_numpy(), abs=0.02)
    assert points.std(axis=0) == pytest.approx(space.deviations_.to_numpy(), rel=0.2)


def test_items_with_five_answers_become_neither_the_medoid_nor_neighbours_nor_a_group():
    points, rare = np.random.default_rng(0).normal(size=(115, 6)), np.arange(100, 115)
    rows = np.vstack([questions(100, 30_000), questions(100, 75, anchors=rare)])
    space = quick().fit(table(triplets(points, rows, flip=0.1)))
    assert space.well_answered_.tolist() == [True] * 100 + [False] * 15
    # Their means alone would be all three.
    means = dcomp.oracles.Points(space.embedding_)
    assert len(set(dcomp.most_central(dcomp.centrality(means), 10).index) & set(rare)) >= 4

    scores = dcomp.centrality(space)
    assert not set(dcomp.most_central(scores, 10).index) & set(rare)
    mean_distances = space.distances(np.arange(115), np.arange(115)).mean(axis=1)
    assert not set(np.argsort(mean_distances)[:5]) & set(rare)
    assert not space.similar()["neighbor"].isin(rare).any()
    assert not space.top_items()["item"].isin(rare).any()
    lenient = space.similar(top=5, min_answers=0)
    assert lenient["neighbor"].isin(rare).mean() < 15 / 115
    assert not lenient[lenient["item"].isin(rare)]["neighbor"].isin(rare).any()
    among, others = (space.distances(rare, some) for some in (rare, np.arange(100)))
    assert among[among > 0].mean() > 0.9 * others.mean()


def test_a_space_without_features_cannot_place_by_them(space):
    with pytest.raises(dcomp.InputError, match="fitted without features"):
        space.transform(features=np.ones((70, 2)))


def test_stability_is_lower_where_another_study_would_differ():
    random = np.random.default_rng(0)
    points, found = random.gamma(0.4, size=(40, 3)), []
    for n_rows in (1500, 10_000):
        a, b, c = (rows := questions(40, n_rows)).T
        swap = 4 * (points[a] * (points[b] - points[c])).sum(axis=1) < random.logistic(size=n_rows)
        answers = table(np.where(swap[:, None], rows[:, [0, 2, 1]], rows))
        found.append(dcomp.Space(3, nonnegative=True, prior_weight=0.7).fit(answers).dimensions_["stability"])
    assert found[0].mean() < found[1].mean() - 0.03
    assert found[1].min() > 0.9

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics import adjusted_rand_score

from dcomp import Comparisons, Hierarchy
from dcomp.errors import DcompWarning, InputError
from dcomp.metrics import revenue
from dcomp.models.hierarchy.description import described
from dcomp.models.hierarchy.kernels.pairs import row_starts
from dcomp.models.hierarchy.kernels.spectrum import multiply
from dcomp.models.space.posterior import Posterior
from dcomp.oracles import Points
from tests.hierarchy.cases import blobs, car_answers, cases


def exactly(points):
    return Posterior.of(points, np.zeros_like(points))


@pytest.fixture(scope="module")
def ten_groups():
    generator = np.random.default_rng(0)
    truth = generator.integers(10, size=600)
    points = 4 * np.eye(10)[truth] + generator.normal(size=(600, 10))
    return Points(points).sample("triplet", 2_000_000, flip=0.1).persist(), truth


def test_a_lopsided_cut_is_corrected_and_the_tree_is_not(ten_groups):
    answers, truth = ten_groups
    model = Hierarchy("regraft", n_clusters=10).fit(answers)
    assert "lopsided" in model.clusters_reason_
    with pytest.warns(DcompWarning, match='leave out `via="answers"`'):
        plain = Hierarchy("regraft", n_clusters=10, via="answers").fit(answers)
    assert (model.via_, model.tree_, model.space_) == ("answers", plain.tree_, None)
    assert plain.labels_.equals(model.tree_.cut(10))
    assert adjusted_rand_score(truth, plain.labels_) < 0.7 < 0.93 < adjusted_rand_score(truth, model.labels_)
    assert model.labels_.equals(model.tree_.labels)
    assert model.labels_[model.clusters_["medoid"]].tolist() == list(range(10))
    assert model.clusters_["size"].tolist() == np.bincount(model.labels_).tolist()


@pytest.mark.parametrize(("sizes", "apart", "kept"), [([20] * 10, 4, False), ([20] * 3, 8, True)])
def test_an_even_cut_stays_unless_it_misses_clear_groups(sizes, apart, kept):
    points, truth = blobs(sizes, apart)
    model = Hierarchy("regraft", n_clusters=len(sizes)).fit(
        Points(points).sample("triplet", 200_000, flip=0.1)
    )
    assert model.labels_.equals(model.tree_.cut(len(sizes))) == kept
    assert adjusted_rand_score(truth, model.labels_) > 0.85


def test_a_published_linkage_keeps_its_cut(ten_groups):
    answers, truth = ten_groups
    plain, corrected = (Hierarchy("adds", n_clusters=10, via=via).fit(answers) for via in (None, "auto"))
    assert plain.labels_.equals(plain.tree_.cut(10))
    assert adjusted_rand_score(truth, corrected.labels_) >= adjusted_rand_score(truth, plain.labels_)
    misplaced = truth != pd.Series(truth).groupby(plain.labels_).transform(lambda group: group.mode()[0])
    assert plain.confidence_[misplaced].mean() < 0.5 < 0.9 < plain.confidence_[~misplaced].mean()


@pytest.mark.slow
def test_the_number_of_groups_is_found_in_a_dense_table(ten_groups):
    model = Hierarchy(n_clusters="auto").fit(ten_groups[0])
    assert (model.via_, model.n_clusters_) == ("answers", 10)
    assert model.labels_.equals(model.tree_.cut(10))
    assert model.revenue_ == revenue(model.tree_, ten_groups[0])
    assert model.space_.n_answers_.sum() < 3 * 300_000
    square = Points(np.random.default_rng(0).random((200, 2))).sample("triplet", 200_000, flip=0.1)
    assert Hierarchy(n_clusters="auto").fit(square).n_clusters_ == 1


def test_the_cars_keep_their_groups(shared):
    classes = pd.read_csv(shared / "data" / "car" / "classes.csv")["label"]
    model = Hierarchy(n_clusters=4).fit(car_answers(shared))
    assert round(adjusted_rand_score(classes, model.labels_), 2) >= 0.67


@pytest.mark.usefixtures("untested_for_noise")
@pytest.mark.filterwarnings("ignore::dcomp.errors.DcompWarning")
@settings(max_examples=15)
@given(case=cases(most_items=10), share=st.floats(0, 1))
def test_there_are_k_groups_which_keep_initial_clusters_whole(case, share):
    count = 1 + int(share * (case.n - 1 - sum(len(cluster) - 1 for cluster in case.init)))
    model = Hierarchy(init=case.init, n_clusters=count).fit(case.table())
    grouped = model.labels_ >= 0
    assert model.labels_[grouped].unique().tolist() == list(range(count))
    assert model.labels_.equals(model.tree_.cut(count))
    assert all(model.labels_[cluster].nunique() == 1 for cluster in case.init)
    assert model.confidence_[grouped].between(0, 1).all()


def test_guesses_are_one_group_and_give_no_confidence():
    rows = np.random.default_rng(0).random((6000, 30)).argsort(axis=1)[:, :3]
    answers = Comparisons.from_array(rows, "triplet")
    with pytest.warns(DcompWarning, match="guesses"):
        chosen = Hierarchy(n_clusters="auto").fit(answers)
    with pytest.warns(DcompWarning, match="guesses"):
        forced = Hierarchy(n_clusters=4, via="answers").fit(answers, space=chosen.space_)
    with pytest.warns(DcompWarning, match="found nothing"), pytest.raises(InputError, match="from guesses"):
        Hierarchy(n_clusters=4).fit(answers, space=chosen.space_)
    assert chosen.n_clusters_ == 1
    assert (forced.confidence_ == 0.25).all()
    assert forced.clusters_["medoid"].isna().all()


def test_a_medoid_has_the_least_summed_distance_and_enough_answers():
    points, labels = blobs([30, 20])
    sums = (cdist(points, points) * (labels[:, None] == labels)).sum(axis=1)
    ranked = [np.flatnonzero(labels == group)[np.argsort(sums[labels == group])] for group in (0, 1)]
    positions = exactly(points)
    assert described(positions, labels).clusters["medoid"].tolist() == [ranked[0][0], ranked[1][0]]
    positions.well_answered[ranked[1][0]] = False
    assert described(positions, labels).clusters["medoid"].tolist() == [ranked[0][0], ranked[1][1]]


def test_the_product_with_the_condensed_matrix():
    generator = np.random.default_rng(0)
    matrix, columns = generator.integers(-9, 9, 700 * 699 // 2), generator.normal(size=(700, 3))
    np.testing.assert_allclose(multiply(matrix, row_starts(700), columns), squareform(matrix) @ columns)


def test_a_linkage_that_chooses_its_questions_gives_no_confidence():
    oracle = Points(blobs([5, 5])[0])
    assert Hierarchy("single", n_clusters=2).fit(oracle).confidence_.isna().all()
    with pytest.raises(InputError, match="number of groups"):
        Hierarchy("single", n_clusters="auto").fit(oracle)

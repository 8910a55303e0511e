import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering

from dcomp import Comparisons, Hierarchy, pair_similarity
from dcomp.datasets import make_planted
from dcomp.errors import DcompWarning, InputError
from dcomp.metrics import aari
from dcomp.models.hierarchy import limits
from dcomp.models.hierarchy.passive import gram
from dcomp.models.hierarchy.start import Start
from dcomp.oracles import Points
from tests.hierarchy.cases import car_answers, cases, random_case
from tests.reference import trees as naive

PASSIVE = ["regraft", "adds", "4al", "4kal"]
pytestmark = pytest.mark.filterwarnings("ignore::dcomp.errors.DcompWarning")


@pytest.mark.usefixtures("untested_for_noise")
@pytest.mark.parametrize("linkage", ["adds", "4al", "4kal"])
@settings(max_examples=15)
@given(case=cases())
def test_merges_follow_the_definition(linkage, case):
    score = {
        "adds": lambda: naive.average_score(naive.adds_matrix(case.rows, case.n)),
        "4kal": lambda: naive.average_score(naive.passive_kernel(case.rows, case.n)),
        "4al": lambda: naive.four_al_score(case.rows),
    }[linkage]()
    model = Hierarchy(linkage, init=case.init).fit(case.table(npartitions=2))
    assert case.merges_after_init(model.tree_) == naive.agglomerate(score, case.n, case.init)
    assert model.revenue_ == naive.revenue(naive.clusters_made(model.tree_.linkage), case.rows)
    assert is_valid_linkage(model.tree_.linkage)
    assert is_monotonic(model.tree_.linkage)


@given(case=cases())
def test_similarities_follow_the_definition(case):
    table = case.table(npartitions=3)
    assert np.array_equal(pair_similarity(table), naive.adds_matrix(case.rows, case.n))
    assert np.array_equal(pair_similarity(table, "4kal"), naive.passive_kernel(case.rows, case.n))


@pytest.mark.parametrize("rows", [150, 500, 3000])
def test_passive_kernel_with_short_lists_long_ones_and_both(rows):
    case = random_case(3, 12, rows)
    assert np.array_equal(pair_similarity(case.table(), "4kal"), naive.passive_kernel(case.rows, 12))


def test_passive_kernel_is_the_same_after_a_shuffle():
    case = random_case(0, 9, 400)
    table = case.table(npartitions=3)
    kernel = gram(table, Start.of(table.items), table.n_rows, block_rows=200).compute()
    assert np.array_equal(kernel.matrix, naive.passive_kernel(case.rows, 9)[np.triu_indices(9, 1)])


def test_passive_kernel_with_more_items_than_sixteen_bits_hold():
    case, spread = random_case(1, 7, 200), 10_999
    rows = np.array(case.rows)
    table = Comparisons.from_array(rows[:, :4] * spread, "quadruplet", counts=rows[:, 4], items=range(70_000))
    start = Start.of(table.items, pd.Series(np.arange(70_000) // spread))
    kernel = gram(table, start, table.n_rows).compute()
    assert np.array_equal(kernel.matrix, naive.passive_kernel(case.rows, 7)[np.triu_indices(7, 1)])


def test_cars_match_the_authors_code(shared):
    answers = car_answers(shared, "T_ALL_REDUCED.csv")
    merges = pd.read_csv(shared / "expected" / "car_4al_merges.csv")
    linkage = Hierarchy("4al").fit(answers).tree_.linkage
    assert np.array_equal(linkage[:, :2], np.sort(merges[["left", "right"]]))
    assert np.array_equal(linkage[:, 3], merges["size"])

    kernel, apart = pair_similarity(answers, "4kal").to_numpy(), ~np.eye(60, dtype=bool)
    expected = np.loadtxt(shared / "expected" / "car_4kal_kernel.csv", delimiter=",")
    assert np.array_equal(kernel[apart], expected[apart])


@pytest.mark.usefixtures("untested_for_noise")
@pytest.mark.parametrize("linkage", PASSIVE)
def test_row_order_partitions_and_counts_do_not_matter(linkage):
    case = random_case(2, 30, 300)
    rows = np.array(case.rows)
    one_vote_each = np.random.default_rng(0).permutation(np.repeat(rows[:, :4], rows[:, 4], axis=0))
    other = Comparisons.from_array(one_vote_each, kind="quadruplet", npartitions=19)
    model = Hierarchy(linkage, via="answers")
    assert model.fit(other).tree_ == model.fit(case.table()).tree_


@pytest.mark.usefixtures("untested_for_noise")
@pytest.mark.parametrize("kind", ["triplet", "quadruplet", "most-central", "odd-one-out"])
def test_every_kind_finds_clear_clusters(kind):
    oracle, truth = make_planted(levels=1, cluster_size=10, delta=1.0)
    answers = oracle.sample(kind, share=1)
    model = Hierarchy(n_clusters=2).fit(answers)
    assert model.n_rows_ == Hierarchy("4al").fit(answers).n_rows_ == answers.n_rows
    assert aari(model.tree_, truth) == 1
    assert model.labels_.value_counts().tolist() == [10, 10]


@pytest.mark.parametrize("linkage", [*PASSIVE, "4kal-active", "single", "complete"])
def test_every_linkage_takes_points(linkage):
    points = Points([[0, 0], [0, 1], [1, 0.1], [9, 9], [9, 8], [8, 9.1]], ids=list("fedcba"))
    labels = Hierarchy(linkage, n_clusters=2).fit_predict(points)
    assert labels.to_dict() == {"a": 0, "b": 0, "c": 0, "d": 1, "e": 1, "f": 1}
    whole = Hierarchy(linkage, init=[list("abcdef")]).fit(points).tree_
    assert whole.linkage[:, 3].tolist() == [2, 2, 2, 4, 6]


def test_distances_suit_scikit_learn():
    oracle, truth = make_planted(levels=1, cluster_size=8, delta=1.0)
    distances = pair_similarity(oracle.sample("quadruplet", 2000), distance=True)
    found = AgglomerativeClustering(2, metric="precomputed", linkage="average").fit_predict(distances)
    assert len(set(zip(found, truth["level_1"], strict=True))) == 2
    assert distances.min(axis=None) == np.trace(distances) == 0


def test_estimator_clones_pickles_and_leaves_its_arguments_alone():
    table, init = random_case(3, 8, 60).table(), pd.Series({0: "a", 5: "a", 2: None, 3: None})
    model = Hierarchy("4al", init=init, n_clusters=7).fit(table)
    assert model.labels_[0] == model.labels_[5]
    assert clone(model).fit(table).tree_ == pickle.loads(pickle.dumps(model)).tree_
    assert model.tree_ == Hierarchy("4al", init={"5": 1, 0.0: 1}).fit(table).tree_
    assert model.tree_ == Hierarchy("4al", init=[{5, 0}, [], [1, 1]]).fit(table).tree_
    assert model.get_params()["init"] is init
    assert not hasattr(model.set_params(n_clusters=None).fit(table), "labels_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": [[0, 1], [1, 2], [3, 2]]}, "overlap in these items: 1, 2"),
        ({"init": pd.Series(["a", "b"], index=[4, 4])}, "overlap in these items: 4"),
        ({"init": [[0, "ghost"], [99]]}, "does not have: ghost, 99"),
        ({"init": [0, 0, 1, 1]}, "lists of items"),
        ({"init": "clusters.csv"}, "lists of items"),
        ({"init": {"a": [0, 1]}}, "from each item"),
        ({"linkage": "ward"}, "regraft, adds"),
        ({"linkage": "4kal-active"}, "chooses its own questions"),
        ({"n_clusters": 9}, "from 1 to 8"),
        ({"n_landmarks": 3}, "belong to 4kal-active"),
        ({"budget": 10}, "a table is used whole"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Hierarchy(**options).fit(random_case(3, 8, 60).table())


def test_an_array_is_no_source():
    with pytest.raises(InputError, match="from_array"):
        Hierarchy().fit(np.array([[0, 1, 2]]))


@pytest.mark.parametrize("linkage", PASSIVE)
def test_unconnected_items_are_placed_and_reported(linkage):
    rows, counts = [[0, 1, 2], [1, 2, 3], [5, 6, 7], [3, 4, 5]], [1, 1, 1, 0]
    table = Comparisons.from_array(rows, "triplet", counts=counts, items=list("abcdefgh"), npartitions=3)
    with pytest.warns(DcompWarning, match="4 of the 8 items to the rest: e, f, g, h"):
        assert list(Hierarchy(linkage).fit(table).tree_.items) == list("abcdefgh")
    with pytest.warns(DcompWarning, match="1 of the 8 items to the rest: e"):
        Hierarchy(linkage, init=[["a", "h"]]).fit(table)


@pytest.mark.filterwarnings("error::dcomp.errors.DcompWarning")
def test_only_a_sparse_table_makes_the_passive_kernel_warn():
    oracle, _ = make_planted(levels=2, cluster_size=10)
    Hierarchy("4kal").fit(oracle.sample("quadruplet", 30_000))
    with pytest.warns(DcompWarning, match="too sparse"):
        Hierarchy("4kal").fit(oracle.sample("quadruplet", 400))


def test_too_many_items_are_refused_before_the_table_is_read(monkeypatch):
    table = Comparisons.from_array([[0, 1, 2]], "triplet", items=range(100_000))
    monkeypatch.setattr(table, "partitions", None)
    with pytest.raises(InputError, match=r"74\.5 GiB.*30,000.*`init=`"):
        Hierarchy(via="answers").fit(table)
    monkeypatch.setattr(limits, "worker_size", lambda: 2**31)
    with pytest.raises(InputError, match=r"3\.0 GiB.*there is 2\.0 GiB.*`init=`"):
        Hierarchy(init=[range(80_001)], via="answers").fit(table)


def test_initial_clusters_lift_the_limit():
    table = Comparisons.from_array([[0, 1, 2], [1, 0, 3]], "triplet", items=range(40_000))
    labels = Hierarchy(init=pd.Series(np.arange(40_000) % 4), n_clusters=3).fit_predict(table)
    assert np.array_equal(labels, np.tile([0, 0, 1, 2], 10_000))


@pytest.mark.parametrize(
    ("linkage", "votes", "message"),
    [("adds", 2 * 10**9, "exact sums allow"), ("4kal", 10**8, "too large for exact sums")],
)
def test_votes_that_cannot_be_summed_are_refused(linkage, votes, message):
    table = Comparisons.from_array([[0, 1, 2]] * 100, "triplet", counts=[votes] * 100)
    with pytest.raises(InputError, match=message):
        Hierarchy(linkage).fit(table)


@pytest.mark.parametrize("linkage", PASSIVE)
def test_a_table_without_answers_is_refused(linkage):
    frame = pd.DataFrame({"anchor": [0], "near": [1], "far": [2], "round": ["first"]})
    nothing = Comparisons.from_frame(frame, "triplet", keep=["round"]).exclude("round", "first")
    with pytest.raises(InputError, match="no answers"):
        Hierarchy(linkage).fit(nothing)
